import type { CacheConfig } from "../../config/config.ts";
import { parseExactly } from "../../runtime/json.ts";
import { keyword, tokenize } from "../../sql/tokens.ts";

export const MAX_FIELDS = 20;
const TIME = /^\d{4}-\d\d-\d\d[ T]\d\d:/;

type Fields = Readonly<Record<string, unknown>>;

function isObject(value: unknown): value is Fields {
  return typeof value === "object" && value !== null;
}

function textOf(value: unknown): string {
  return JSON.stringify(value ?? null, (_, item: unknown) => (typeof item === "bigint" ? `${item}n` : item));
}

/** The same for `user_id` and `userId`. */
export function foldName(name: string): string {
  return name.replaceAll("_", "").toLowerCase();
}

export interface Comparison {
  /**
   * Set for a value that an application wrote. Names and scalars then match despite differences of spelling, such as
   * `userId` for `user_id`, and fields that the database's value lacks are ignored.
   */
  readonly loosely: boolean;
  /**
   * Set if a column must hold the same even so. "1.10" may be a version and no number, and a further member of a JSON column
   * may be one that the row has lost.
   */
  readonly exactColumns?: boolean;
  /** Whether the order of a list's rows is specified. */
  readonly ordered: boolean;
}

export function comparisonFor({ owner, query }: CacheConfig): Comparison {
  return {
    loosely: owner === "app",
    ordered: query === undefined || [...tokenize(query)].some((token) => keyword(token) === "ORDER"),
  };
}

export interface Cached {
  /** Undefined for "no such row". */
  readonly value: unknown;
  /** Changes when the value is written again. */
  readonly stamp: string;
}

/** One place at which a cached value differs from its source. */
export interface Difference {
  readonly field: string;
  /** The same at a later look only if Redis still holds what differed. */
  readonly stamp: string;
  readonly isBeyondRepair?: true;
}

/** Parses a value for comparison. Undefined stays undefined, "no such row". */
export function parseValue(json: string | undefined): unknown {
  return json === undefined ? undefined : parseExactly(json);
}

export function valueDifferences({ value, stamp }: Cached, truth: unknown, how: Comparison): Difference[] {
  return differences(value, truth, how).map((field) => ({ field, stamp }));
}

/** Lists the paths at which a cached value differs from the database's. Null or undefined stands for "no such row". */
export function differences(cached: unknown, truth: unknown, how: Comparison): string[] {
  const cachedIsEmpty = cached === undefined || cached === null;
  const truthIsEmpty = truth === undefined || truth === null;
  if (cachedIsEmpty && truthIsEmpty) return [];
  if (cachedIsEmpty || truthIsEmpty) return ["(row)"];
  if (!how.ordered && Array.isArray(cached) && Array.isArray(truth) && sameRows(cached, truth, how)) return [];
  return [...differingPaths(cached, truth, "", how)].slice(0, MAX_FIELDS);
}

/** Whether the two lists hold the same rows, in any order. */
function sameRows(cached: readonly unknown[], truth: readonly unknown[], how: Comparison): boolean {
  if (cached.length !== truth.length) return false;
  const sought = withoutPartners(truth, cached);
  if (sought.length === 0) return true;
  if (!how.loosely) return false;
  const unmatched = withoutPartners(cached, truth);
  // Both lists are gone through from the end, so rows that are in the same order are found and taken out at once.
  return sought.toReversed().every((row) => {
    const at = unmatched.findLastIndex((other) => differingPaths(other, row, "", how).next().done);
    if (at >= 0) unmatched.splice(at, 1);
    return at >= 0;
  });
}

/** The rows that are left once each of the partners has taken out one with the very same text. */
function withoutPartners(rows: readonly unknown[], partners: readonly unknown[]): unknown[] {
  const counts = new Map<string, number>();
  for (const text of partners.map(textOf)) counts.set(text, (counts.get(text) ?? 0) + 1);
  return rows.filter((row) => {
    const text = textOf(row);
    const count = counts.get(text) ?? 0;
    counts.set(text, count - 1);
    return count <= 0;
  });
}

function* differingPaths(
  cached: unknown,
  truth: unknown,
  path: string,
  how: Comparison,
  isInColumn = false,
): Generator<string> {
  if (!isObject(cached) || !isObject(truth) || Array.isArray(cached) !== Array.isArray(truth)) {
    const areTexts = how.exactColumns && typeof cached === "string" && typeof truth === "string" && !TIME.test(truth);
    const spell = how.loosely && !areTexts ? looseText : textOf;
    if (spell(cached) !== spell(truth)) yield path || "(value)";
  } else if (Array.isArray(truth) && cached.length !== truth.length) {
    yield `${path}(length)`;
  } else {
    const fold = (name: string): string => (how.loosely ? foldName(name) : name);
    const own = new Map(Object.entries(cached).map(([name, value]) => [fold(name), value]));
    const known = new Set(Object.keys(truth).map(fold));
    const ignoresFurther = how.loosely && !(how.exactColumns && isInColumn);
    const further = ignoresFurther ? [] : [...own.keys()].filter((name) => !known.has(name));
    for (const name of [...Object.keys(truth), ...further]) {
      const fieldPath = path ? `${path}.${name}` : name;
      const here = Array.isArray(truth) ? `${path}[${name}]` : fieldPath;
      // Two names can fold alike, as `id` and `_id` do.
      const held = Object.hasOwn(cached, name) ? cached[name] : own.get(fold(name));
      yield* differingPaths(held, truth[name], here, how, isInColumn || !Array.isArray(truth));
    }
  }
}

/**
 * Spells a value so that harmless differences vanish: `true` becomes 1, "1.50" becomes 1.5, and a time loses its `T`.
 */
function looseText(value: unknown): string | null {
  if (value === undefined || value === null) return null;
  const text = isObject(value) ? textOf(value) : `${typeof value === "boolean" ? Number(value) : (value as string)}`;
  return text.replace(/^(\d{4}-\d\d-\d\d)T/, "$1 ").replace(/^([-\d :]+)(?:\.0+|(\.\d*[1-9])0+)$/, "$1$2");
}
