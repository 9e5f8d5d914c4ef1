import { LRUCache } from "lru-cache";
import { MultiMap } from "../runtime/multi-map.ts";
import type { EntryKey } from "../store/entries.ts";
import type { Moment } from "./change-log.ts";
import type { Answer } from "./read.ts";

/** What an item costs beside its texts, in objects and in the indexes, as a heap snapshot shows it. */
const ITEM_BYTES = 520;
const GUARD_BYTES = 200;
/** One value may take no more than this share, or it would push out too many. */
const MAX_SHARE = 1 / 16;
/** The share that is safe from new values. The rest gives a new value the time to be read again. */
const PROVEN_SHARE = 0.8;

export interface Item {
  readonly id: string;
  readonly answer: Answer;
  readonly until: number;
  readonly keptAt: Moment;
  readonly bucket: number;
  /** The generations under which it was read. An item of older ones is never answered, so a flush need not look for it. */
  readonly stamp: string;
  /** The entry and the guards whose delete removes it. */
  readonly names: readonly string[];
  readonly bytes: number;
}

/**
 * Values in this process's memory, which broadcasts keep as fresh as Redis. A value is *proven* once it has been read
 * again, and room is made among the unproven ones first. So a scan does not push out what is hot.
 */
export class NearCache {
  readonly maxItemBytes: number;
  readonly #maxBytes: number;
  readonly #proven: LRUCache<string, Item>;
  readonly #unproven: LRUCache<string, Item>;
  /** The ids of the items that depend on each entry or guard. */
  readonly #dependents = new MultiMap();

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
    this.maxItemBytes = Math.ceil(maxBytes * MAX_SHARE);
    // Neither list ever reaches its own limit, since this class makes the room.
    const options = { maxSize: 2 * maxBytes, sizeCalculation: ({ bytes }: Item): number => bytes };
    this.#proven = new LRUCache(options);
    this.#unproven = new LRUCache(options);
  }

  get bytes(): number {
    return this.#proven.calculatedSize + this.#unproven.calculatedSize;
  }

  get(id: string): Item | undefined {
    return this.#proven.get(id) ?? this.#prove(id);
  }

  set(id: string, { entry, guards, bucket }: EntryKey, stamp: string, { body, until }: Answer, keptAt: Moment): void {
    const bytes = ITEM_BYTES + body.length + entry.length + id.length * 2 + guards.length * GUARD_BYTES;
    if (until === undefined || bytes > this.maxItemBytes) return;
    this.#remove(id);
    const names = [entry, ...guards];
    this.#unproven.set(id, { id, answer: { outcome: "hit", body, until }, until, keptAt, bucket, stamp, names, bytes });
    for (const name of names) this.#dependents.add(name, id);
    while (this.bytes > this.#maxBytes) this.#unindex(this.#unproven.pop() as Item);
  }

  /** Takes the name of an entry or of a guard. */
  drop(name: string): void {
    for (const id of this.#dependents.get(name)) this.#remove(id);
  }

  clear(): void {
    for (const each of [this.#proven, this.#unproven, this.#dependents]) each.clear();
  }

  #prove(id: string): Item | undefined {
    const item = this.#unproven.peek(id);
    if (!item) return undefined;
    this.#unproven.delete(id);
    this.#proven.set(id, item);
    while (this.#proven.calculatedSize > this.#maxBytes * PROVEN_SHARE) {
      const oldest = this.#proven.pop() as Item;
      this.#unproven.set(oldest.id, oldest);
    }
    return item;
  }

  #remove(id: string): void {
    const item = this.#proven.peek(id) ?? this.#unproven.peek(id);
    if (!item) return;
    if (!this.#proven.delete(id)) this.#unproven.delete(id);
    this.#unindex(item);
  }

  #unindex({ id, names }: Item): void {
    for (const name of names) this.#dependents.delete(name, id);
  }
}
