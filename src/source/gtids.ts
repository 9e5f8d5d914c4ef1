type Range = [first: number, last: number];

/** A set of MySQL transactions, as `gtid_executed` prints it. A source is a server's UUID, with a tag or without. */
export class Gtids {
  readonly #ranges = new Map<string, Range[]>();

  constructor(text: string) {
    for (const part of text.toLowerCase().split(",")) {
      const [uuid = "", ...items] = part.trim().split(":");
      let source = uuid;
      for (const item of items) {
        const [first, last = first] = item.split("-");
        if (/^\d/.test(item)) this.add(source, Number(first), Number(last));
        else source = `${uuid}:${item}`;
      }
    }
  }

  add(source: string, first: number, last = first): void {
    const ranges = this.#ranges.get(source) ?? [];
    const newest = ranges.at(-1);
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
