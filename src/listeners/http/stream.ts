import type { Socket } from "node:net";
import type { Caller } from "../../read/configured/caller.ts";
import type { Holder, Lent } from "../../read/configured/copies.ts";
import { type ReadRequest, requestByName } from "../../read/configured/request.ts";
import { disclose, ReadError } from "../../read/read-error.ts";
import type { Log } from "../../runtime/log.ts";
import { BYTES, bytesOf } from "../../store/body.ts";
import { MAX_REQUEST_BYTES } from "../listen.ts";
import { type LongReply, writeLongReply } from "../long-reply.ts";
import { ReadBatch } from "../read-batch.ts";
import { type LoadLimits, type ReadService, remembering } from "../read-service.ts";
import { PIECE_BYTES, UNCOUNTED_BYTES } from "../reply-budget.ts";
import { problemOf, toBytes } from "./reply.ts";

/** Past either of these, no more is read from the client until it has taken its answers. */
const MAX_UNANSWERED = 5000;
const MAX_UNSENT_BYTES = PIECE_BYTES;
/** A client for which this much waits beside large values is not reading, and is disconnected. */
const MAX_QUEUED_BYTES = 32 << 20;
/** Reads that arrive together ask MySQL a few at a time, as those of a batch do, in groups of this many. */
const READS_PER_BATCH = 200;
const LINE = /^(\d{1,15}) (bounded|kept|strong|ping) ?/;

/** What all streams of a listener share. */
export interface StreamParts {
  readonly service: ReadService;
  readonly requestAt: (label: string) => ReadRequest;
  readonly load: LoadLimits;
  readonly log: Log;
}

export function streamPartsOf(service: ReadService, load: LoadLimits, log: Log): StreamParts {
  const isText = (given: unknown): given is string => typeof given === "string";
  const requestAt = remembering(service, (plan, label) => {
    const [cache, ...params] = parseLabel(label);
    const areTexts = params.every((param) => isText(param) || (Array.isArray(param) && param.every(isText)));
    if (isText(cache) && areTexts) return requestByName(plan, cache, params as string[]);
    throw new ReadError("bad-request", 'A read is a JSON array of texts, as in ["shop","1"].');
  });
  return { service, requestAt, load, log };
}

function parseLabel(label: string): unknown[] {
  try {
    const parsed: unknown = JSON.parse(Buffer.from(label, BYTES).toString());
    return Array.isArray(parsed) ? parsed : [];
  } catch {
    return [];
  }
}

/** One connection of `cachetail/client`, in the protocol of runtime/stream-protocol.ts. */
export class Stream implements Holder {
  readonly #socket: Socket;
  readonly #parts: StreamParts;
  #input = "";
  #unanswered = 0;
  /** What is to be written, in order. */
  readonly #output: (string | LongReply)[] = [];
  #queuedBytes = 0;
  #isWritingLong = false;
  #isReading = false;
  #isFlushDue = false;
  #isFinishing = false;

  constructor(socket: Socket, parts: StreamParts) {
    this.#socket = socket;
    this.#parts = parts;
    parts.load.copies.admit(this);
    socket.on("data", (chunk: Buffer) => {
      if (!this.#isFinishing) this.#input += chunk.toString(BYTES);
      this.#read();
    });
    socket.on("drain", () => this.#read());
    socket.on("end", () => this.finish());
    // The close follows, and concerns nobody else.
    socket.on("error", () => {});
    socket.on("timeout", () => socket.destroy());
    socket.on("close", () => {
      parts.load.copies.forget(this);
      for (const part of this.#output.splice(0)) if (typeof part !== "string") part.claim.release();
    });
  }

  /** Answers the reads that have begun, and closes. The client sends the others again. */
  finish(): void {
    [this.#isFinishing, this.#input] = [true, ""];
    this.#flush();
  }

  drop(label: string): void {
    this.#send(`0 drop 0 ${label.length}\n${label}`);
  }

  /** Each copy has been dropped by its label. */
  dropAll(): void {}

  #read(): void {
    const socket = this.#socket;
    let [at, count] = [0, 0];
    let caller: Caller = this.#parts.load.budget;
    const hasRoom = (): boolean =>
      this.#unanswered < MAX_UNANSWERED && this.#queuedBytes < MAX_UNSENT_BYTES && !socket.writableNeedDrain;
    this.#isReading = true;
    for (let end = this.#input.indexOf("\n"); end >= 0 && !socket.destroyed; end = this.#input.indexOf("\n", at)) {
      if (!hasRoom()) this.#flush();
      if (!hasRoom()) break;
      if (++count % READS_PER_BATCH === 2) caller = new ReadBatch(this.#parts.load, "no-values");
      this.#run(this.#input.slice(at, end), caller);
      at = end + 1;
    }
    this.#isReading = false;
    this.#input = this.#input.slice(at);
    this.#flush();
    if (!hasRoom()) socket.pause();
    else if (this.#input.length > MAX_REQUEST_BYTES) socket.destroy();
    else if (socket.isPaused()) socket.resume();
  }

  #run(line: string, caller: Caller): void {
    const { requestAt, load } = this.#parts;
    const [head, id = "", kind] = LINE.exec(line) ?? [];
    if (!head) return void this.#socket.destroy();
    if (kind === "ping") return this.#send(`${id} trust ${Math.floor(load.copies.trustMs)} 0\n`);
    const label = line.slice(head.length);
    this.#unanswered++;
    try {
      const request = requestAt(label);
      const answering = load.pacer.run(request.definition.cache.name, 1, () =>
        this.#answer(id, kind, label, request, caller),
      );
      answering?.catch((error: unknown) => this.#refuse(id, error));
    } catch (error) {
      this.#refuse(id, error);
    }
  }

  #answer(
    id: string,
    kind: string | undefined,
    label: string,
    request: ReadRequest,
    caller: Caller,
  ): void | Promise<void> {
    const { service, load } = this.#parts;
    const read = (): ReturnType<ReadService["read"]> => service.read(request, kind === "strong", caller);
    // The answer must be queued in the same turn as it is lent, or a drop could get ahead of it.
    const take = (lent: Lent): void => this.#sendValue(id, lent);
    if (kind === "kept") return load.copies.lend(this, Buffer.from(label, BYTES).toString(BYTES), request, read, take);
    const answer = read();
    return answer instanceof Promise
      ? answer.then((found) => take({ answer: found, keepMs: 0 }))
      : take({ answer, keepMs: 0 });
  }

  #sendValue(id: string, { answer: { outcome, body }, keepMs }: Lent): void {
    const head = `${id} ${outcome} ${Math.floor(keepMs)} ${bytesOf(body).length}\n`;
    if (body.length <= UNCOUNTED_BYTES || this.#socket.destroyed) this.#send(head + bytesOf(body));
    else {
      const claim = this.#parts.load.budget.claim(this.#socket, "next");
      this.#send({ parts: [head, bytesOf(claim.hold(body))], claim });
    }
    this.#unanswered--;
  }

  #refuse(id: string, thrown: unknown): void {
    const json = toBytes(JSON.stringify(problemOf(disclose(thrown, this.#parts.log))));
    this.#send(`${id} error 0 ${json.length}\n${json}`);
    this.#unanswered--;
  }

  #send(part: string | LongReply): void {
    if (this.#socket.destroyed) return;
    const last = this.#output.at(-1);
    if (typeof part === "string" && typeof last === "string") this.#output[this.#output.length - 1] = last + part;
    else this.#output.push(part);
    if (typeof part === "string") this.#queuedBytes += part.length;
    if (this.#queuedBytes > MAX_QUEUED_BYTES) return void this.#socket.destroy();
    if (this.#isReading || this.#isFlushDue) return;
    this.#isFlushDue = true;
    this.#parts.load.clock.soon(() => {
      this.#isFlushDue = false;
      this.#read();
    });
  }

  #flush(): void {
    const socket = this.#socket;
    while (this.#output.length > 0 && !this.#isWritingLong && !socket.writableNeedDrain && socket.writable) {
      const part = this.#output.shift() as string | LongReply;
      if (typeof part === "string") {
        this.#queuedBytes -= part.length;
        socket.write(part, BYTES);
        continue;
      }
      this.#isWritingLong = true;
      void writeLongReply(part, socket, socket).then(() => {
        this.#isWritingLong = false;
        this.#read();
      });
    }
    const isDone = this.#unanswered === 0 && this.#output.length === 0 && !this.#isWritingLong;
    if (this.#isFinishing && isDone) socket.destroySoon();
  }
}
