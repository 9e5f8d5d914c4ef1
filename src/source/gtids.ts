type Range = [first: number, last: number];

/**
 * A set of MySQL transactions, written as `gtid_executed` prints it: `uuid:1-5:8:tag:1-2,other-uuid:1`. Transactions
 * are numbered for each source, which is a server's UUID, or a UUID and a tag as `uuid:tag`.
 */
export class Gtids {
  /** The ranges of each source are sorted, and neither overlap nor touch. `contains` relies on that. */
  readonly #ranges = new Map<string, Range[]>();

  constructor(text: string) {
    for (const part of text.toLowerCase().split(",")) {
      const [uuid = "", ...items] = part.trim().split(":");
      let source = uuid;
      for (const item of items) {
        const isRange = /^\d/.test(item);
        if (isRange) {
          const [first, last = first] = item.split("-");
          this.add(source, Number(first), Number(last));
        } else {
          // A tag applies to all the ranges after it, up to the next tag.
          source = `${uuid}:${item}`;
        }
      }
    }
  }

  add(source: string, first: number, last = first): void {
    const ranges = this.#ranges.get(source) ?? [];
    const newest = ranges.at(-1);
    // Transactions nearly always arrive in order, and then only extend the last range.
    if (newest?.[1] === first - 1) {
      newest[1] = last;
      return;
    }
    const merged: Range[] = [];
    for (const range of [...ranges, [first, last] as Range].sort((a, b) => a[0] - b[0])) {
      const previous = merged.at(-1);
      if (previous && range[0] <= previous[1] + 1) previous[1] = Math.max(previous[1], range[1]);
      else merged.push(range);
    }
    this.#ranges.set(source, merged);
  }

  contains(other: Gtids): boolean {
    for (const [source, ranges] of other.#ranges) {
      const own = this.#ranges.get(source) ?? [];
      if (!ranges.every(([first, last]) => own.some((range) => range[0] <= first && last <= range[1]))) return false;
    }
    return true;
  }

  toString(): string {
    const text = ([first, last]: Range): string => (first === last ? `${first}` : `${first}-${last}`);
    return [...this.#ranges].map(([source, ranges]) => `${source}:${ranges.map(text).join(":")}`).join(",");
  }
}

/** In `gtid_owned` each GTID is followed by the thread that owns it, as in `uuid:17#33`. */
export function withoutOwners(gtids: string): string {
  return gtids.replaceAll(/#\d+|\n/g, "");
}
