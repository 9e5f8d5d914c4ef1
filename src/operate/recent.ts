import type { CacheConfig } from "../config/config.ts";
import { invalidationLine } from "../mapping/record.ts";
import type { Gap, Invalidation, Recent } from "../runtime/api-types.ts";
import { isGap, isInvalidation, type Journal } from "../store/journal.ts";

const RECENT_ITEMS = 50;
/** So many caches have their last flush listed, however many keys have been invalidated since. */
const KEPT_FLUSHES = 20;

/** The end of the journal. */
export async function recentItems(journal: Journal, lastFlushes: Iterable<Invalidation>): Promise<Recent> {
  const items = (await journal.latest(RECENT_ITEMS)).map(([, item]) => item);
  return { invalidations: withFlushes(items.filter(isInvalidation), [...lastFlushes]), gaps: items.filter(isGap) };
}

/**
 * The last invalidations whose cache or line holds the text, in any case. With them comes the last gap of each cache that
 * could hide another such line.
 */
export async function searchItems(journal: Journal, text: string, caches: readonly CacheConfig[]): Promise<Recent> {
  const wanted = text.trim().toLowerCase();
  const matches = (item: Invalidation): boolean =>
    `${item.cache} ${invalidationLine(item)}`.toLowerCase().includes(wanted);
  const found: Invalidation[] = [];
  const gaps = new Map<string | undefined, Gap>();
  for await (const page of journal.pages()) {
    for (const item of page) {
      if (found.length === RECENT_ITEMS) break;
      if (isGap(item)) gaps.set(item.cache, gaps.get(item.cache) ?? item);
      else if (matches(item)) found.push(item);
    }
    if (found.length === RECENT_ITEMS) break;
  }
  const flushes = [...(await journal.lastFlushes()).values()].filter(matches);
  const mayHaveKey = ({ key }: CacheConfig): boolean => {
    const [start = ""] = key.text.toLowerCase().split("{");
    return start.includes(wanted) || wanted.startsWith(start);
  };
  const concerned = new Set([...found.map(({ cache }) => cache), ...caches.filter(mayHaveKey).map(({ name }) => name)]);
  const mayHideMatch = ({ cache, operation, table, transaction }: Gap): boolean =>
    cache === undefined ||
    concerned.has(cache) ||
    [cache, operation, table, transaction].join(" ").toLowerCase().includes(wanted);
  return {
    invalidations: withFlushes(found, flushes),
    gaps: [...gaps.values()].filter(mayHideMatch).slice(0, RECENT_ITEMS),
  };
}

function withFlushes(items: readonly Invalidation[], flushes: readonly Invalidation[]): Invalidation[] {
  const newestFirst = (a: Invalidation, b: Invalidation): number => b.at - a.at;
  const isListed = ({ cache, at }: Invalidation): boolean =>
    items.some((item) => item.flush && item.cache === cache && item.at === at);
  const missing = flushes
    .toSorted(newestFirst)
    .slice(0, KEPT_FLUSHES)
    .filter((flush) => !isListed(flush));
  return [...items, ...missing].sort(newestFirst);
}
