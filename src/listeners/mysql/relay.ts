import { type Deferred, deferred } from "../../runtime/async.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/problem.ts";
import { Allowance, type AllowanceParts } from "./allowance.ts";
import { canGoOnAfter, refusalOf } from "./commands.ts";
import type { Channel, Conversation, Login, RelayOptions, Reply } from "./conversation.ts";
import type { Departure } from "./departure.ts";
import { Exchange, type Request } from "./exchange.ts";
import type { Leg } from "./leg.ts";
import { frame, packetCount } from "./packets.ts";
import { Com, FULL_PAYLOAD_BYTES, HEADER_BYTES } from "./protocol.ts";
import { Refusal } from "./refusal.ts";
import { ReplyScanner } from "./reply-scanner.ts";

const MAX_ASKED_REPLY_BYTES = 1 << 20;
const QUIT = frame(Buffer.of(Com.quit), 0);

export type RelayEnd = { readonly kind: "closed" } | { readonly kind: "change-user"; readonly payload: Buffer };

/** Carries the commands of one login to its conversation, one at a time, and does what that decides. */
export class Relay implements Channel {
  readonly #client: Leg;
  readonly #mysql: Leg;
  readonly #login: Login;
  readonly #log: Log;
  readonly #allowance: Allowance;
  readonly #end: Deferred<RelayEnd> = deferred();
  /** The first is under way, and the others wait for it. */
  readonly #exchanges: Exchange[] = [];
  #conversation: Conversation | undefined;
  #state: "open" | "ended" = "open";
  /** Set once the listener is stopping. */
  #departure: Departure | undefined;
  /** The first packet of the command in hand, until it is relayed or answered. */
  #unanswered: Buffer | undefined;
  /** Whether the conversation is at work, on a command or in an idle moment. */
  #isWorking = false;
  #isAdvancing = false;
  /** Undefined after an error, which has no flags and may have left a transaction open. */
  #status: number | undefined;
  /** The size of the last answer from the cache, until the connection has paid for it by waiting its turn. */
  #answeredBytes = 0;
  /** Set while a reply has arrived, but may not be passed on yet. */
  #heldReply: Promise<void> | undefined;

  constructor(client: Leg, mysql: Leg, login: Login, parts: AllowanceParts & { readonly log: Log }) {
    this.#client = client;
    this.#mysql = mysql;
    this.#login = login;
    this.#log = parts.log;
    this.#allowance = new Allowance(parts, this.#advance);
    this.#status = login.status;
  }

  /** Resolves once the legs are closed, or are free for a change of user. */
  run(begin: (login: Login, channel: Channel) => Conversation): Promise<RelayEnd> {
    this.#client.onChange = this.#advance;
    this.#mysql.onChange = this.#advance;
    this.#conversation = begin(this.#login, this);
    this.#advance();
    return this.#end.promise;
  }

  /** Closes once the departure is due. Call this again as time passes. */
  leave(departure: Departure): void {
    this.#departure = departure;
    const askForStatus = async (): Promise<void> => {
      this.#status = (await this.ask(Buffer.of(Com.ping))).status;
    };
    if (this.#status === undefined) this.ifIdle(askForStatus);
    this.#advance();
  }

  relay(options?: RelayOptions): Promise<Reply> {
    if (this.#state === "ended") return Promise.reject(endedError());
    const packet = this.#takeUnanswered();
    const isWhole = packet.length < HEADER_BYTES + FULL_PAYLOAD_BYTES;
    const beforeReply = options?.beforeReply;
    const replacement = isWhole ? options?.payload : undefined;
    // A replacement may take more packets than the client sent, and MySQL numbers its reply on from the last of them.
    const shift = replacement ? 1 - packetCount(replacement) : 0;
    return this.#send({
      packets: replacement ? frame(replacement, 0) : packet,
      isWhole,
      scanner: new ReplyScanner(replacement ?? packet.subarray(HEADER_BYTES), this.#login.capabilities, shift),
      client: this.#client,
      keepBytes: options?.keepBytes ?? 0,
      onUnkept: options?.onUnkept,
      mayReply: beforeReply && (() => this.#mayReply(beforeReply)),
      rewrite: options?.rewrite,
      canAbandon: options?.canAbandon ?? false,
      isPipelined: isWhole && options?.isPipelined === true,
      isQueued: false,
    });
  }

  hold(bytes: number): boolean {
    return this.#state === "ended" || this.#allowance.hold(bytes);
  }

  answer(packets: string | Buffer, status = this.#status): void {
    if (this.#state === "ended") return;
    this.#takeUnanswered();
    if (packets.length > 0) this.#client.write(packets);
    this.#status = status;
    this.#answeredBytes = packets.length;
    this.#advance();
  }

  ask(payload: Buffer, isPipelined = false): Promise<Reply> {
    if (this.#state === "ended") return Promise.reject(endedError());
    return this.#send(this.#ownRequest(payload, isPipelined, false));
  }

  queue(payload: Buffer): void {
    if (this.#state === "ended") return;
    this.#exchanges.push(new Exchange(this.#ownRequest(payload, true, true), this.#mysql, this.#allowance));
  }

  ifIdle(work: () => void | Promise<unknown>): void {
    if (this.#state !== "ended" && this.#isIdle) this.#work(work);
  }

  get #isIdle(): boolean {
    return !this.#isWorking && !this.#unanswered && this.#hasOnlyQueued;
  }

  get #isDueToLeave(): boolean {
    const status = this.#status;
    if (!this.#departure || status === undefined) return false;
    const { hasJustEndedTransaction, hasHadWrongFlag } = this.#conversation?.hints ?? {};
    const nextCommand = this.#client.bytes[HEADER_BYTES];
    return this.#departure.isDue({ status, hasJustEndedTransaction, hasHadWrongFlag, nextCommand });
  }

  get #hasOnlyQueued(): boolean {
    return this.#exchanges.every(({ request }) => request.isQueued);
  }

  #ownRequest(payload: Buffer, isPipelined: boolean, isQueued: boolean): Request {
    return {
      packets: frame(payload, 0),
      isWhole: true,
      scanner: new ReplyScanner(payload, this.#login.capabilities),
      client: undefined,
      keepBytes: isQueued ? 0 : MAX_ASKED_REPLY_BYTES,
      onUnkept: undefined,
      mayReply: undefined,
      canAbandon: false,
      isPipelined,
      isQueued,
    };
  }

  #takeUnanswered(): Buffer {
    const packet = this.#unanswered;
    if (!packet) throw new Error("No command is waiting for an answer.");
    this.#unanswered = undefined;
    return packet;
  }

  #mayReply(beforeReply: () => Promise<void> | undefined): boolean {
    this.#heldReply ??= beforeReply()?.then(() => {
      this.#heldReply = undefined;
      this.#advance();
    });
    return this.#heldReply === undefined;
  }

  #send(request: Request): Promise<Reply> {
    const exchange = new Exchange(request, this.#mysql, this.#allowance);
    this.#exchanges.push(exchange);
    this.#advance();
    return exchange.result.promise;
  }

  #work(work: () => void | Promise<unknown>): void {
    this.#isWorking = true;
    try {
      const working = work();
      if (working) working.then(this.#worked, this.#fail);
      else this.#worked();
    } catch (error) {
      this.#fail(error);
    }
  }

  readonly #worked = (): void => {
    this.#isWorking = false;
    this.#advance();
  };

  /** Does all that can be done now. A step may cause a call of this, which the running loop makes up for. */
  readonly #advance = (): void => {
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    try {
      while (this.#state !== "ended" && this.#step());
    } catch (error) {
      this.#fail(error);
    } finally {
      this.#isAdvancing = false;
    }
  };

  /** Gives false if the next step has to wait. */
  #step(): boolean {
    const exchange = this.#exchanges[0];
    if (exchange && this.#advanceExchange(exchange)) return true;
    if (!exchange && (this.#mysql.bytes.length > 0 || this.#mysql.hasEnded)) {
      // MySQL speaks unasked only to say why it is closing, as after its idle timeout.
      this.#client.write(this.#mysql.take(this.#mysql.bytes.length));
      this.#close();
      return false;
    }
    // A conversation may use an idle moment while it is still being made.
    return this.#state !== "ended" && this.#isIdle && this.#conversation !== undefined && this.#beginCommand();
  }

  /** Sends the first command, and those that need not wait for its reply, in one write. */
  #sendCommands(): void {
    let unsent: Buffer | undefined;
    for (const [index, exchange] of this.#exchanges.entries()) {
      if (index > 0 && !exchange.request.isPipelined) break;
      const packets = exchange.takeUnsent();
      if (packets) unsent = unsent ? Buffer.concat([unsent, packets]) : packets;
    }
    if (unsent) this.#mysql.write(unsent);
  }

  #advanceExchange(exchange: Exchange): boolean {
    this.#sendCommands();
    const reply = exchange.advance();
    if (!reply) {
      if (this.#heldReply) return false;
      if (!this.#mysql.hasEnded) {
        if (this.#client.hasEnded && !this.#hasOnlyQueued) this.#passOnClientsEnd(exchange);
        return false;
      }
      // After long data, which has no reply, these bytes say why MySQL closed.
      if (exchange.isUploading) this.#client.write(this.#mysql.bytes);
      this.#close();
      return false;
    }
    this.#exchanges.shift();
    // The client has been told that it succeeded, and its next statement may rely on that.
    if (reply.failed && exchange.request.isQueued)
      throw new Error("MySQL refused a statement that had been held back.");
    if (exchange.request.client) this.#status = reply.failed ? undefined : (reply.status ?? this.#status);
    exchange.result.resolve(reply);
    if (exchange.isUploading) this.#close();
    return true;
  }

  /**
   * Lets MySQL see that the client has stopped sending, so that MySQL cuts short a SLEEP or a wait for a lock, and rolls
   * back, as for a direct client. The connection is only half closed, since its end would come too early:
   *   A      sends an UPDATE, and leaves
   *   relay  closes the connection, which ends the UPDATE's mark
   *   MySQL  commits the UPDATE
   *   B      sees the new row under a lock, and then hits the old one
   */
  #passOnClientsEnd(exchange: Exchange): void {
    const client = this.#client;
    if (client.isClosed && exchange.request.canAbandon) {
      // MySQL stops sending a long result only when a write fails.
      this.#mysql.destroy();
      this.#close();
      return;
    }
    // A client that has only half closed still gets the replies to all that it has sent.
    const hasMoreForMysql = client.bytes.length > 0 || this.#unanswered !== undefined || this.#exchanges.length > 1;
    if (client.isClosed || !hasMoreForMysql) this.#mysql.endWriting();
  }

  #beginCommand(): boolean {
    const client = this.#client;
    // Hits and long data wait for no reply of MySQL's, so nothing else would hold back a client that sends many.
    if (client.isCongested || this.#mysql.isCongested) return false;
    this.#allowance.release();
    if (!this.#allowance.mayMove(this.#answeredBytes)) return false;
    this.#answeredBytes = 0;
    if (client.isClosed || this.#isDueToLeave) return this.#quit();
    // A change of user takes the connections over.
    if (this.#exchanges.length > 0 && client.bytes[HEADER_BYTES] === Com.changeUser) return false;
    const packet = client.takePacket();
    if (!packet) {
      if (client.hasEnded) {
        // A client that has only half closed gets the error with which MySQL answers that.
        this.#mysql.endWriting();
        this.#mysql.linger();
      }
      return false;
    }
    const refusal = refusalOf(packet);
    if (refusal) {
      client.write(frame(refusal.payload(), packet.readUInt8(HEADER_BYTES - 1) + 1));
      return canGoOnAfter(packet, refusal) || this.#quit();
    }
    const payload = packet.subarray(HEADER_BYTES);
    if (payload[0] === Com.quit) return this.#quit();
    if (payload[0] === Com.changeUser) {
      this.#finish({ kind: "change-user", payload });
      return false;
    }
    this.#departure?.noteCommand();
    this.#unanswered = packet;
    this.#work(() => this.#conversation?.handle({ payload, isWhole: payload.length < FULL_PAYLOAD_BYTES }));
    return true;
  }

  /** Says goodbye for the client, so that MySQL does not count and log an aborted connection. */
  #quit(): false {
    this.#mysql.write(QUIT);
    this.#close();
    return false;
  }

  readonly #fail = (error: unknown): void => {
    // The end of the connection rejects all that was waiting for MySQL, which is no fault.
    if (this.#state === "ended") return;
    this.#log.error("a connection to the MySQL listener failed, and is closed", { error: messageOf(error) });
    const refusal = new Refusal("internal", "The statement was not run. cachetail's log says why.");
    if (this.#unanswered) this.#client.write(frame(refusal.payload(), 1));
    this.#close();
  };

  #close(): void {
    this.#finish({ kind: "closed" });
    this.#client.close();
    this.#mysql.close();
  }

  #finish(end: RelayEnd): void {
    this.#state = "ended";
    this.#allowance.release();
    for (const exchange of this.#exchanges.splice(0)) exchange.fail(endedError());
    this.#end.resolve(end);
    this.#conversation?.end();
  }
}

function endedError(): Error {
  return new Error("The connection to MySQL has ended.");
}
