import { type Deferred, deferred } from "../../runtime/async.ts";
import type { Allowance } from "./allowance.ts";
import type { Reply } from "./conversation.ts";
import type { Leg } from "./leg.ts";
import { MalformedPacket } from "./payload.ts";
import type { ReplyScanner } from "./reply-scanner.ts";
import { Upload } from "./upload.ts";

export interface Request {
  /** The command, with its header. */
  readonly packets: Buffer;
  /** False if the client has yet to send more packets of it. */
  readonly isWhole: boolean;
  readonly scanner: ReplyScanner;
  /** Who gets the reply. Undefined for a command of cachetail's own. */
  readonly client: Leg | undefined;
  /** The longest reply whose packets are kept. */
  readonly keepBytes: number;
  readonly onUnkept: (() => void) | undefined;
  /** Says whether the reply may be passed on now. If not, the exchange is advanced again when it may. */
  readonly mayReply: (() => boolean) | undefined;
  readonly rewrite?: (reply: Buffer) => Buffer;
  /** Whether the command may be left to run unwatched, once its client has gone. */
  readonly canAbandon: boolean;
  /** Whether it may be sent before the earlier commands have had their replies. */
  readonly isPipelined: boolean;
  /** Set for a command that nobody waits for. */
  readonly isQueued: boolean;
}

/** One command on its way to MySQL, and its reply on the way back. Bytes move only while their receiver takes them. */
export class Exchange {
  readonly result: Deferred<Reply> = deferred();
  readonly request: Request;
  readonly #mysql: Leg;
  readonly #allowance: Allowance;
  #isSent = false;
  #upload: Upload | undefined;
  /** Undefined if none are wanted, or once there are too many. */
  #kept: Buffer[] | undefined;
  #replyBytes = 0;

  constructor(request: Request, mysql: Leg, allowance: Allowance) {
    this.#allowance = allowance;
    this.request = request;
    this.#mysql = mysql;
    this.#upload = request.isWhole ? undefined : new Upload("rest-of-command");
    this.#kept = request.keepBytes > 0 ? [] : undefined;
  }

  /** True when the client is in the middle of sending something, so that its next bytes are no command. */
  get isUploading(): boolean {
    return this.#upload !== undefined;
  }

  /** Gives the command's packets, the first time that it is called. */
  takeUnsent(): Buffer | undefined {
    if (this.#isSent) return undefined;
    this.#isSent = true;
    return this.request.packets;
  }

  /** Moves what can be moved now, and gives the reply if it has ended. Throws if MySQL breaks the protocol. */
  advance(): Reply | undefined {
    const { scanner } = this.request;
    if (this.#mysql.bytes.length > 0) this.#passReply();
    if (this.#upload) this.#passUpload(this.#upload);
    // Long data has no reply, and ends with its upload. A reply that cuts an upload short is an error.
    if (!scanner.isDone || (this.#upload && this.#replyBytes === 0)) return undefined;
    return scanner.reply(this.#kept && Buffer.concat(this.#kept), this.#replyBytes);
  }

  fail(error: Error): void {
    // Nobody need be waiting for the reply.
    this.result.promise.catch(() => {});
    this.result.reject(error);
  }

  #passReply(): void {
    const { scanner, client, keepBytes, rewrite } = this.request;
    // Once MySQL has closed, all that is left is in memory already. Others may be waiting for a reply that is kept.
    if (client && !this.#mysql.hasEnded) {
      if (client.isCongested && !this.#kept) return;
      if (!this.#allowance.mayMove(this.#mysql.bytes.length)) return;
    }
    if (this.request.mayReply?.() === false) return;
    const count = scanner.scan(this.#mysql.bytes);
    if (count === 0) return;
    const taken = this.#mysql.take(count);
    const bytes = rewrite && scanner.isDone && this.#replyBytes === 0 ? rewrite(taken) : taken;
    client?.write(bytes);
    this.#replyBytes += count;
    if (this.#kept && (this.#replyBytes > keepBytes || (client && !this.#allowance.hold(this.#replyBytes)))) {
      this.#kept = undefined;
      this.request.onUnkept?.();
    }
    this.#kept?.push(bytes);
    if (!scanner.wantsFile) return;
    if (!client) throw new MalformedPacket("MySQL asked for a file, in reply to a command that names none.");
    scanner.wantsFile = false;
    this.#upload = new Upload("file");
  }

  #passUpload(upload: Upload): void {
    const { client } = this.request;
    if (!client || this.#mysql.isCongested) return;
    const count = upload.scan(client.bytes);
    if (count > 0) this.#mysql.write(client.take(count));
    if (upload.isDone) this.#upload = undefined;
    // MySQL must see the upload break off, and fail the statement. An empty packet would commit half a file.
    else if (client.hasEnded) this.#mysql.endWriting();
  }
}
