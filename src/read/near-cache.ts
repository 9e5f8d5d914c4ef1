import { LRUCache } from "lru-cache";
import { MultiMap } from "../runtime/multi-map.ts";
import type { EntryKey } from "../store/entries.ts";
import type { Answer, ReadRequest } from "./configured/request.ts";
import type { Gate } from "./gate.ts";

/** What an item costs beside its texts, in objects and in the indexes, as a heap snapshot shows it. */
const ITEM_BYTES = 520;
const GUARD_BYTES = 200;
/** One value may take no more than this share, or it would push out too many. */
const MAX_SHARE = 1 / 16;

interface Item {
  readonly answer: Answer;
  readonly until: number;
  readonly key: EntryKey;
  /** An item of an older generation is never answered, so a flush need not look for it. */
  readonly generation: string;
}

/** Values in this process's memory, which broadcasts keep as fresh as Redis. */
export class NearCache {
  readonly #items: LRUCache<string, Item>;
  /** The ids of the requests that depend on each entry or guard. */
  readonly #dependents = new MultiMap();

  constructor(maxBytes: number) {
    this.#items = new LRUCache({
      maxSize: maxBytes,
      maxEntrySize: Math.ceil(maxBytes * MAX_SHARE),
      sizeCalculation: ({ answer, key }, id) =>
        ITEM_BYTES + answer.body.length + key.entry.length + id.length * 2 + key.guards.length * GUARD_BYTES,
      dispose: ({ key }, id) => {
        for (const name of [key.entry, ...key.guards]) this.#dependents.delete(name, id);
      },
    });
  }

  get bytes(): number {
    return this.#items.calculatedSize;
  }

  get(
    { id, definition }: Pick<ReadRequest, "id" | "definition">,
    gate: Pick<Gate, "trustedGeneration">,
    now: number,
  ): Answer | undefined {
    const item = this.#items.get(id);
    return item && item.until > now && item.generation === gate.trustedGeneration(definition, item.key.bucket, now)
      ? item.answer
      : undefined;
  }

  set({ id }: Pick<ReadRequest, "id">, key: EntryKey, generation: string, { body, until }: Answer): void {
    if (until === undefined) return;
    this.#items.set(id, {
      answer: { outcome: "hit", body },
      until,
      key,
      generation,
    });
    // A value that is too large was not taken.
    if (!this.#items.has(id)) return;
    for (const name of [key.entry, ...key.guards]) this.#dependents.add(name, id);
  }

  /** Takes the name of an entry or of a guard. */
  drop(name: string): void {
    for (const id of this.#dependents.get(name)) this.#items.delete(id);
  }

  clear(): void {
    this.#items.clear();
  }
}
