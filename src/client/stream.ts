import type { Socket } from "node:net";
import type { Clock, Timer } from "../runtime/clock.ts";
import { parseExactly } from "../runtime/json.ts";
import type { ReadKind } from "../runtime/stream-protocol.ts";
import type { Memory } from "./memory.ts";
import { CachetailError, type Pending, type Problem, type Result, unreachable } from "./results.ts";

/** The next ping is sent once this share of the trust from the last has run out, within these limits. */
const PING_SHARE = 1 / 4;
const LEAST_PING_GAP_MS = 20;
const MOST_PING_GAP_MS = 5000;
const TIMEOUT_LOOKS = 10;
const MOST_LOOK_GAP_MS = 1000;
/** A stream that has had no read for this long is closed, unless it keeps copies that have had a hit within the longer time. */
const IDLE_MS = 4000;
const IDLE_WITH_COPIES_MS = 300_000;
const NEWLINE = 10;

export interface StreamOptions {
  readonly url: string;
  readonly timeoutMs: number;
  /** Undefined if the client keeps no copies. */
  readonly memory: Memory | undefined;
  readonly clock: Clock;
  /** Gets the reads that have had no answer. */
  readonly onClose: (unanswered: Pending[]) => void;
}

/** The client's side of one connection, in the protocol of runtime/stream-protocol.ts. */
export class Stream {
  readonly #socket: Socket;
  readonly #options: StreamOptions;
  /** Oldest first. */
  readonly #pending = new Map<number, Pending>();
  readonly #timeouts: Timer;
  #lastId = 0;
  #output = "";
  #input: Buffer[] = [];
  #inputBytes = 0;
  /** No message is whole before this many bytes have come. */
  #awaitedBytes = 0;
  #heardAt: number;
  #sentAt: number;
  /** When the ping was sent that has had no answer, or else the timer for the next. Undefined while memory is empty. */
  #ping: number | Timer | undefined;

  constructor(socket: Socket, options: StreamOptions) {
    const { timeoutMs, clock } = options;
    this.#socket = socket;
    this.#options = options;
    this.#heardAt = clock.now();
    this.#sentAt = clock.now();
    this.#timeouts = clock.every(Math.min(timeoutMs / TIMEOUT_LOOKS, MOST_LOOK_GAP_MS), () => this.#timeOut(), {
      background: true,
    });
    socket.on("data", (chunk: Buffer) => this.#receive(chunk));
    // The close follows, and the reads are then sent again.
    socket.on("error", () => {});
    socket.on("end", () => socket.destroy());
    socket.on("close", () => this.#close());
    socket.unref();
  }

  send(read: Pending): void {
    const { memory } = this.#options;
    const kind: ReadKind = read.strong ? "strong" : memory ? "kept" : "bounded";
    // Only a read that waits keeps the application's process alive.
    if (this.#pending.size === 0) this.#socket.ref();
    if (kind === "kept" && this.#ping === undefined) this.#sendPing();
    this.#sentAt = read.at;
    this.#pending.set(++this.#lastId, read);
    this.#write(`${this.#lastId} ${kind} ${read.label}\n`);
  }

  /** The reads that are asked for together leave in one write. */
  #write(line: string): void {
    if (this.#output === "") {
      queueMicrotask(() => {
        this.#socket.write(this.#output);
        this.#output = "";
      });
    }
    this.#output += line;
  }

  #sendPing(): void {
    this.#ping = this.#options.clock.now();
    this.#write("0 ping\n");
  }

  #receive(chunk: Buffer): void {
    this.#heardAt = this.#options.clock.now();
    this.#input.push(chunk);
    this.#inputBytes += chunk.length;
    if (this.#inputBytes < this.#awaitedBytes) return;
    const bytes = this.#input.length === 1 ? chunk : Buffer.concat(this.#input);
    let at = 0;
    this.#awaitedBytes = 0;
    for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, at)) {
      const [id, word, ms, length] = bytes.toString("latin1", at, end).split(" ");
      const next = end + 1 + Number(length);
      if (Number.isNaN(next)) return void this.#socket.destroy();
      this.#awaitedBytes = next > bytes.length ? next - at : 0;
      if (next > bytes.length) break;
      this.#take(Number(id), word ?? "", Number(ms), bytes.toString("utf8", end + 1, next));
      at = next;
    }
    this.#input = at === bytes.length ? [] : [bytes.subarray(at)];
    this.#inputBytes = bytes.length - at;
  }

  #take(id: number, word: string, ms: number, text: string): void {
    const { memory } = this.#options;
    if (word === "drop") return memory?.drop(text);
    if (word === "trust") return this.#trust(ms);
    const read = this.#pending.get(id);
    if (!read) return;
    this.#forget(id);
    try {
      if (word === "error") throw new CachetailError(JSON.parse(text) as Problem);
      const value = text === "" ? null : parseExactly(text);
      if (ms > 0) memory?.set(read.label, value, text.length, read.at + ms);
      // The caller has seen this value, so an older copy must not come after it.
      else memory?.drop(read.label);
      read.resolve({ value, outcome: word } as Result<never>);
    } catch (error) {
      read.reject(error);
    }
  }

  /**
   * The trust counts from before the ping was sent. Otherwise:
   *   proxy   answers the ping, and is then cut off
   *   client  is paused, wakes, reads the answer, and trusts its copies for the whole time again
   */
  #trust(ms: number): void {
    const { memory, clock } = this.#options;
    if (!memory || typeof this.#ping !== "number") return;
    memory.trustedUntil = this.#ping + ms;
    const again = (): void => {
      if (memory.isEmpty && this.#pending.size === 0) this.#ping = undefined;
      else this.#sendPing();
    };
    const gapMs = Math.min(Math.max(ms * PING_SHARE, LEAST_PING_GAP_MS), MOST_PING_GAP_MS);
    this.#ping = clock.after(gapMs, again, { background: true });
  }

  #forget(id: number): void {
    this.#pending.delete(id);
    if (this.#pending.size === 0) this.#socket.unref();
  }

  /** A connection on which nothing at all has come for that long is taken for cut. */
  #timeOut(): void {
    const { url, timeoutMs, memory, clock } = this.#options;
    const overdueAt = clock.now() - timeoutMs;
    let isOwed = typeof this.#ping === "number" && this.#ping <= overdueAt;
    for (const [id, read] of this.#pending) {
      if (read.at > overdueAt) break;
      isOwed = true;
      this.#forget(id);
      read.reject(unreachable(url));
    }
    const usedUntil =
      !memory || memory.isEmpty ? this.#sentAt + IDLE_MS : Math.max(this.#sentAt, memory.hitAt) + IDLE_WITH_COPIES_MS;
    const isIdle = this.#pending.size === 0 && clock.now() > usedUntil;
    if (isIdle || (isOwed && this.#heardAt <= overdueAt)) this.#socket.destroy();
  }

  #close(): void {
    const { memory, onClose } = this.#options;
    this.#timeouts.cancel();
    if (typeof this.#ping === "object") this.#ping.cancel();
    // The proxy has forgotten them, so nothing would drop them.
    memory?.clear();
    onClose([...this.#pending.values()]);
  }
}
