import { LRUCache } from "lru-cache";
import type { Clock } from "../runtime/clock.ts";
import { SuspensionWatch } from "../runtime/suspension.ts";

/** About what a copy costs beside its texts. A parsed value takes up to twice as much as its JSON. */
const COPY_BYTES = 200;

interface Copy {
  readonly value: unknown;
  readonly until: number;
}

/** The client's near cache. It is trusted only for as long as the proxy has said, by the client's own clock. */
export class Memory {
  trustedUntil = Number.NEGATIVE_INFINITY;
  hitAt = Number.NEGATIVE_INFINITY;
  readonly #copies: LRUCache<string, Copy>;
  readonly #suspension: SuspensionWatch;

  constructor(maxBytes: number, clock: Clock) {
    this.#suspension = new SuspensionWatch(clock);
    this.#copies = new LRUCache({ maxSize: maxBytes });
  }

  get isEmpty(): boolean {
    return this.#copies.size === 0;
  }

  /** Gives undefined if it has no value to trust. Each caller gets a value of its own. */
  get(label: string, now: number): unknown {
    if (this.#suspension.hasWoken(now)) this.clear();
    const copy = now < this.trustedUntil ? this.#copies.get(label) : undefined;
    if (!copy || now >= copy.until) return undefined;
    this.hitAt = now;
    return copyOf(copy.value);
  }

  set(label: string, value: unknown, jsonBytes: number, until: number): void {
    this.#copies.set(label, { value: copyOf(value), until }, { size: COPY_BYTES + 2 * (label.length + jsonBytes) });
  }

  drop(label: string): void {
    this.#copies.delete(label);
  }

  clear(): void {
    this.#copies.clear();
    this.trustedUntil = Number.NEGATIVE_INFINITY;
  }
}

/** For parsed JSON. `structuredClone` takes longer than the rest of a hit does. */
function copyOf(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf);
  const copy: Record<string, unknown> = { ...value };
  for (const name in copy) if (typeof copy[name] === "object") copy[name] = copyOf(copy[name]);
  return copy;
}
