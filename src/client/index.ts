import bytes from "bytes";
import { Doubling } from "../runtime/backoff.ts";
import { systemClock } from "../runtime/clock.ts";
import { Batches, type BatchOptions } from "./batches.ts";
import { Memory } from "./memory.ts";
import { CachetailError, type Pending, type Result } from "./results.ts";
import { Stream } from "./stream.ts";
import { upgrade } from "./upgrade.ts";

export { CachetailError, type Result };

export type Param = string | number | bigint;

/** A read's parameters in the key's order. A single one needs no array, and one of the cache's `lists` is an array inside it. */
export type Params = Param | readonly (Param | readonly Param[])[];

export interface ClientOptions {
  /** The proxy's address. The default is http://127.0.0.1:7480. */
  readonly url?: string;
  readonly token?: string;
  /** How long one read may take. The default is 30 s. */
  readonly timeoutMs?: number;
  /** Keeps values in this process's memory, within `maxStaleness`. Give true for 32 MB, or a size in bytes or as "64MB". */
  readonly nearCache?: boolean | number | string;
}

export interface ReadOptions {
  /** Asks for a strong read, which reflects every commit that was acknowledged before this call. */
  readonly strong?: boolean;
}

const DEFAULT_URL = "http://127.0.0.1:7480";
const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_NEAR_CACHE = "32MB";
/** After an upgrade has failed, reads go by plain HTTP for a time that doubles with each failure. */
const FIRST_PAUSE_MS = 1000;
const LAST_PAUSE_MS = 60_000;
/** The proxy would end the stream at a longer read. Plain HTTP gives the error that says why. */
const MAX_LABEL_LENGTH = 200_000;

/** Reads through a cachetail proxy, over one connection that is kept open. `Caches` gives the type of each cache's value. */
export class Client<Caches = Record<string, unknown>> {
  readonly #options: BatchOptions;
  readonly #memory: Memory | undefined;
  readonly #batches: Batches;
  readonly #pauses = new Doubling(FIRST_PAUSE_MS, LAST_PAUSE_MS);
  #stream: Stream | undefined;
  /** The reads that wait for an upgrade, while one is under way. */
  #awaitingStream: Pending[] | undefined;
  #upgradeAt = Number.NEGATIVE_INFINITY;

  constructor({ url = DEFAULT_URL, token, timeoutMs = DEFAULT_TIMEOUT_MS, nearCache = false }: ClientOptions = {}) {
    const headers: BatchOptions["headers"] = token === undefined ? {} : { authorization: `Bearer ${token}` };
    this.#options = { url: new URL(url).href.replace(/\/$/, ""), headers, timeoutMs };
    this.#batches = new Batches(this.#options);
    this.#memory = memoryOf(nearCache);
  }

  /** Reads a value, or null if there is no such row. */
  async get<Name extends keyof Caches & string>(
    cache: Name,
    params: Params = [],
    options?: ReadOptions,
  ): Promise<Caches[Name] | null> {
    const result = this.#read(cache, params, options?.strong ?? false);
    return (result instanceof Promise ? await result : result).value;
  }

  /** Like `get`, but also tells whether the value came from the cache. */
  async read<Name extends keyof Caches & string>(
    cache: Name,
    params: Params = [],
    options?: ReadOptions,
  ): Promise<Result<Caches[Name]>> {
    return this.#read(cache, params, options?.strong ?? false);
  }

  #read(cache: string, params: Params, strong: boolean): Result<never> | Promise<Result<never>> {
    const label = labelOf(cache, params);
    const at = systemClock.now();
    const value = strong ? undefined : this.#memory?.get(label, at);
    if (value !== undefined) return { value: value as never, outcome: "hit" };
    return new Promise((resolve, reject) => this.#send({ label, strong, at, resolve, reject }));
  }

  #send(read: Pending): void {
    if (read.label.length > MAX_LABEL_LENGTH) this.#batches.send(read);
    else if (this.#stream) this.#stream.send(read);
    else if (this.#awaitingStream) this.#awaitingStream.push(read);
    else if (read.at < this.#upgradeAt) this.#batches.send(read);
    else void this.#connect([read]);
  }

  async #connect(waiting: Pending[]): Promise<void> {
    this.#awaitingStream = waiting;
    // A token that cannot be sent as a header throws here, and again by plain HTTP.
    const socket = await upgrade(this.#options).catch(() => undefined);
    const onClose = (unanswered: Pending[]): void => {
      this.#stream = undefined;
      for (const read of unanswered) this.#batches.send(read);
    };
    this.#stream =
      socket && new Stream(socket, { ...this.#options, memory: this.#memory, clock: systemClock, onClose });
    this.#upgradeAt = socket ? Number.NEGATIVE_INFINITY : systemClock.now() + this.#pauses.next();
    if (socket) this.#pauses.reset();
    this.#awaitingStream = undefined;
    for (const read of waiting) this.#send(read);
  }
}

function memoryOf(nearCache: boolean | number | string): Memory | undefined {
  if (nearCache === false || nearCache === 0) return undefined;
  const size = nearCache === true ? DEFAULT_NEAR_CACHE : nearCache;
  const maxBytes = typeof size === "number" || /^[\d.]+ *[kmg]?b$/i.test(size) ? bytes.parse(size) : null;
  if (maxBytes !== null && maxBytes >= 1 && Number.isFinite(maxBytes))
    return new Memory(Math.floor(maxBytes), systemClock);
  throw new TypeError(`nearCache is ${String(nearCache)}. Give true, a count of bytes, or a size such as "64MB".`);
}

function labelOf(cache: string, params: Params): string {
  if (typeof params !== "object") return `[${JSON.stringify(cache)},${JSON.stringify(textOf(params))}]`;
  return JSON.stringify([
    cache,
    ...params.map((param) => (typeof param === "object" ? param.map(textOf) : textOf(param))),
  ]);
}

function textOf(param: Param): string {
  if (typeof param === "number" && !(Math.abs(param) <= Number.MAX_SAFE_INTEGER)) {
    throw new CachetailError({
      code: "bad-parameter",
      detail: `${param} is not exact as a number. Pass a bigint or a string.`,
    });
  }
  return String(param);
}
