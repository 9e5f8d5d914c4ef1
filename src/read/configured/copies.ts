// Clients may keep copies of what they read. This is the record of those, through which the same broadcasts that keep the
// near cache right reach each client.

import type { ServedDefinition } from "../../plan/definition.ts";
import type { Clock, Timer } from "../../runtime/clock.ts";
import type { EntryKey } from "../../store/entries.ts";
import type { Gate } from "../gate.ts";
import type { Answer } from "../read.ts";
import type { ReadRequest } from "./request.ts";

/** Lifetimes and verification are looked at this often, and copies are dropped up to twice that much early. */
const TICK_MS = 25;
/** Past this much, the oldest copies are dropped. */
const MAX_BYTES = 64 << 20;
/** About what a copy costs beside its texts, and what each of its names adds. */
const COPY_BYTES = 250;
const NAME_BYTES = 60;

/** A client that keeps copies. */
export interface Holder {
  /** `readAt` is when the client last asked for it, or infinite while it still waits for the answer. */
  drop(label: string, readAt: number): void;
  /** Comes after a flush or a lapse. `drop` has been called for each copy before. */
  dropAll(): void;
}

export interface Lent {
  readonly answer: Answer;
  /** How long the client may keep it. With 0 it must not, and no `drop` need come for it. */
  readonly keepMs: number;
}

interface Copy {
  readonly holder: Holder;
  /** The client's own name for it. */
  readonly label: string;
  readonly definition: ServedDefinition;
  /** The request's id, its entry and its guards. */
  readonly names: readonly string[];
  until: number;
  readAt: number;
  readsUnderWay: number;
}

export interface CopiesParts {
  readonly gate: Gate;
  readonly keyOf: (request: ReadRequest) => EntryKey | Promise<EntryKey> | undefined;
  readonly maxStalenessMs: number;
  readonly clock: Clock;
  readonly maxBytes?: number;
}

/** Sets of copies by some key. */
class Groups<Key> extends Map<Key, Set<Copy>> {
  join(key: Key, copy: Copy): void {
    const group = this.get(key);
    if (group) group.add(copy);
    else this.set(key, new Set([copy]));
  }

  leave(key: Key, copy: Copy): void {
    const group = this.get(key);
    if (group?.delete(copy) && group.size === 0) this.delete(key);
  }
}

export class Copies {
  readonly #parts: CopiesParts;
  /** Oldest first. */
  readonly #all = new Set<Copy>();
  readonly #byHolder = new Map<Holder, Map<string, Copy>>();
  readonly #byName = new Groups<string>();
  readonly #byDefinition = new Groups<ServedDefinition>();
  readonly #byTick = new Groups<number>();
  #bytes = 0;
  #timer: Timer | undefined;
  /** The first tick whose copies have not been dropped. */
  #nextTick = 0;

  constructor(parts: CopiesParts) {
    this.#parts = parts;
  }

  get count(): number {
    return this.#all.size;
  }

  /** Call this before the holder's first read, and `forget` when it has gone. */
  admit(holder: Holder): void {
    if (!this.#byHolder.has(holder)) this.#byHolder.set(holder, new Map());
  }

  forget(holder: Holder): void {
    for (const copy of this.#byHolder.get(holder)?.values() ?? []) this.#remove(copy);
    this.#byHolder.delete(holder);
  }

  /**
   * Runs a read whose answer the holder would keep. The copy is recorded before the read, as a flight is. Otherwise:
   *   proxy   reads price 10
   *   tailer  sees price 12, and its broadcast finds no copy
   *   client  keeps 10
   * `take` gets the answer, with no await between that and the last look at the copy.
   */
  lend<T>(
    holder: Holder,
    label: string,
    request: ReadRequest,
    read: () => Answer | Promise<Answer>,
    take: (lent: Lent) => T,
  ): T | Promise<T> {
    const lendUnder = (key: EntryKey | undefined): T | Promise<T> => {
      const copy = this.#record(holder, label, request, key);
      const reading = read();
      if (!(reading instanceof Promise)) return take(this.#settle(copy, reading));
      if (copy) copy.readsUnderWay++;
      return reading.then(
        (answer) => {
          if (copy) copy.readsUnderWay--;
          return take(this.#settle(copy, answer));
        },
        (error: unknown) => {
          if (copy && --copy.readsUnderWay === 0) this.#removeIfUnused(copy);
          throw error;
        },
      );
    };
    const key = this.#parts.keyOf(request);
    // The read meets the same failure, and reports it.
    return key instanceof Promise ? key.catch(() => undefined).then(lendUnder) : lendUnder(key);
  }

  /** For how long all copies that have not been dropped are certain to be within their bounds, whatever happens next. */
  get trustMs(): number {
    const { gate, maxStalenessMs, clock } = this.#parts;
    let until = gate.verifiedAt + maxStalenessMs;
    for (const definition of this.#byDefinition.keys()) until = Math.min(until, this.#trustedUntil(definition));
    return Math.max(0, until - clock.now());
  }

  /** Takes the name of an entry or of a guard, or a request's id. */
  drop(name: string): void {
    for (const copy of this.#byName.get(name) ?? []) this.#drop(copy);
  }

  /** Without a name, it flushes all caches. */
  flush(cache?: string): void {
    this.#flush((definition) => cache === undefined || definition.cache.name === cache);
  }

  flushHolder(holder: Holder): void {
    for (const copy of this.#byHolder.get(holder)?.values() ?? []) this.#drop(copy);
    holder.dropAll();
  }

  close(): void {
    this.#timer?.cancel();
  }

  #record(holder: Holder, label: string, request: ReadRequest, key: EntryKey | undefined): Copy | undefined {
    const { gate, clock, maxBytes = MAX_BYTES } = this.#parts;
    const { definition, id } = request;
    const held = this.#byHolder.get(holder);
    // The names are those of another space if the cache was covered anew while they were being worked out.
    if (!held || !key || gate.coverage(key.bucket).of(definition)?.space !== key.space) return undefined;
    // A copy of a cache that is stuck would have all the holder's other copies flushed with it.
    if (this.#trustedUntil(definition) < clock.now() + 2 * TICK_MS) return undefined;
    const known = held.get(label);
    if (known?.names[0] === id) return known;
    if (known) this.#drop(known);

    const names = [id, key.entry, ...key.guards];
    const copy = { holder, label, definition, names, until: Number.POSITIVE_INFINITY, readAt: 0, readsUnderWay: 0 };
    held.set(label, copy);
    this.#all.add(copy);
    this.#byDefinition.join(definition, copy);
    for (const name of names) this.#byName.join(name, copy);
    this.#bytes += bytesOf(copy);
    for (const oldest of this.#bytes > maxBytes ? this.#all : []) {
      if (this.#bytes <= maxBytes) break;
      this.#drop(oldest);
    }
    if (!this.#timer) {
      this.#nextTick = tickOf(clock.now());
      this.#timer = clock.every(TICK_MS, () => this.#tick(), { background: true });
    }
    return copy;
  }

  #settle(copy: Copy | undefined, answer: Answer): Lent {
    const now = this.#parts.clock.now();
    if (!copy || !this.#all.has(copy)) return { answer, keepMs: 0 };
    copy.readAt = now;
    // An answer that was not stored may come from another server, or from a query that began before the copy was recorded.
    const until = Math.min(answer.until ?? now, copy.until);
    const trustedUntil = this.#trustedUntil(copy.definition);
    if (Math.min(until, trustedUntil) < now + 2 * TICK_MS) {
      this.#removeIfUnused(copy);
      return { answer, keepMs: 0 };
    }
    this.#byTick.leave(tickOf(copy.until), copy);
    this.#byTick.join(tickOf(until), copy);
    copy.until = until;
    // The client may have been told to trust its copies for longer than a cache that is pending allows.
    const isPending = trustedUntil < this.#parts.gate.verifiedAt + this.#parts.maxStalenessMs;
    return { answer, keepMs: (isPending ? Math.min(until, trustedUntil) : until) - now };
  }

  #trustedUntil(definition: ServedDefinition): number {
    const { gate, maxStalenessMs } = this.#parts;
    let until = gate.verifiedAt;
    for (let bucket = 0; bucket < gate.views.length; bucket++)
      until = Math.min(until, gate.verifiedAsOf(definition, bucket) + definition.cache.invalidateEveryMs);
    return until + maxStalenessMs;
  }

  #tick(): void {
    const soon = this.#parts.clock.now() + TICK_MS;
    for (; this.#nextTick <= tickOf(soon); this.#nextTick++)
      for (const copy of this.#byTick.get(this.#nextTick) ?? []) this.#drop(copy);
    this.#flush((definition) => this.#trustedUntil(definition) < soon);
    if (this.#all.size > 0) return;
    this.#timer?.cancel();
    this.#timer = undefined;
  }

  #flush(concerns: (definition: ServedDefinition) => boolean): void {
    const holders = new Set<Holder>();
    for (const [definition, copies] of this.#byDefinition)
      if (concerns(definition)) for (const { holder } of copies) holders.add(holder);
    for (const holder of holders) this.flushHolder(holder);
  }

  #drop(copy: Copy): void {
    this.#remove(copy);
    copy.holder.drop(copy.label, copy.readsUnderWay > 0 ? Number.POSITIVE_INFINITY : copy.readAt);
  }

  #removeIfUnused(copy: Copy): void {
    if (copy.readsUnderWay === 0 && copy.until === Number.POSITIVE_INFINITY) this.#remove(copy);
  }

  #remove(copy: Copy): void {
    if (!this.#all.delete(copy)) return;
    this.#byHolder.get(copy.holder)?.delete(copy.label);
    this.#byDefinition.leave(copy.definition, copy);
    this.#byTick.leave(tickOf(copy.until), copy);
    for (const name of copy.names) this.#byName.leave(name, copy);
    this.#bytes -= bytesOf(copy);
  }
}

function tickOf(time: number): number {
  return Math.floor(time / TICK_MS);
}

function bytesOf({ label, names }: Copy): number {
  return names.reduce((bytes, name) => bytes + NAME_BYTES + name.length, COPY_BYTES + label.length);
}
