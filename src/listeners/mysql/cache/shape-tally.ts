import type { Advice, BypassCount, ShapeCounts } from "../../../runtime/api-types.ts";

/** What has become of a shape's reads, for operators. */
export class ShapeTally implements ShapeCounts {
  reads = 0;
  hits = 0;
  misses = 0;
  refills = 0;
  unchangedRefills = 0;
  audited = 0;
  stale = 0;
  /** By cause. A shape meets few of them. */
  readonly #bypasses = new Map<string, BypassCount & { count: number }>();

  get bypasses(): BypassCount[] {
    return [...this.#bypasses.values()].map((each) => ({ ...each })).sort((one, other) => other.count - one.count);
  }

  noteBypass(reason: string, { why, fix }: Advice): void {
    const known = this.#bypasses.get(why);
    if (known) known.count++;
    else this.#bypasses.set(why, { reason, why, fix, count: 1 });
  }
}
