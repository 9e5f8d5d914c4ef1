const NONE: readonly string[] = [];

/** Maps each key to a set of values. Most keys have one value, which is then kept without a set around it. */
export class MultiMap {
  readonly #values = new Map<string, string | Set<string>>();

  add(key: string, value: string): void {
    const known = this.#values.get(key);
    if (typeof known === "object") known.add(value);
    else if (known !== value) this.#values.set(key, known === undefined ? value : new Set([known, value]));
  }

  delete(key: string, value: string): void {
    const known = this.#values.get(key);
    if (typeof known === "object") known.delete(value);
    if (known === value || (typeof known === "object" && known.size === 0)) this.#values.delete(key);
  }

  /** A copy, so the map may be changed while it is gone through. */
  get(key: string): readonly string[] {
    const known = this.#values.get(key);
    if (known === undefined) return NONE;
    return typeof known === "string" ? [known] : [...known];
  }

  clear(): void {
    this.#values.clear();
  }
}
