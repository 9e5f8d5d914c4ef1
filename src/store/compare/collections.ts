// Compares a collection in Redis with what its query gives.

import type { CollectionKind } from "../../config/config.ts";
import { type Element, memberOf } from "../../database/elements.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { SCAN_COUNT } from "../../drivers/redis/keyspace.ts";
import { parseExactly } from "../../runtime/json.ts";
import { type Comparison, type Difference, valueDifferences } from "./values.ts";

/** GEO keeps a place to within a cell of this size. */
const CELL_DEGREES = 360 / 2 ** 26;

/** It reads in pages, so that Redis is not blocked. A write meanwhile may show as a difference that does not last. */
export async function readElements(redis: Redis, key: string, kind: CollectionKind): Promise<Element[]> {
  const elements: Element[] = [];
  if (kind === "list") {
    for (let at = 0; elements.length === at; at += SCAN_COUNT)
      for (const value of await redis.lrange(key, at, at + SCAN_COUNT - 1)) elements.push([value]);
    return elements;
  }
  const command = ({ set: "sscan", hash: "hscan", zset: "zscan", geo: "zscan" } as const)[kind];
  let cursor = "0";
  do {
    const [next, page] = await redis[command](key, cursor, "COUNT", SCAN_COUNT);
    cursor = next;
    const names = kind === "set" ? page : page.filter((_, at) => at % 2 === 0);
    const places = kind === "geo" && names.length > 0 ? await redis.geopos(key, ...names) : [];
    for (const [at, name] of names.entries()) {
      const value = page[2 * at + 1] ?? "";
      if (kind === "hash") elements.push([name, value]);
      else elements.push(kind === "zset" ? [value, name] : [...(places[at] ?? []), name]);
    }
  } while (cursor !== "0");
  return elements;
}

export function collectionDifferences(
  kind: CollectionKind,
  cached: readonly Element[],
  truth: readonly Element[],
  how: Comparison,
): Difference[] {
  if (kind === "list") {
    const open = (elements: readonly Element[]): unknown[] =>
      elements.map(([text = ""]) => (how.exactColumns && !/^\s*[[{]/.test(text) ? text : jsonOrText(text)));
    return valueDifferences({ value: open(cached), stamp: JSON.stringify(cached) }, open(truth), how);
  }
  // Each member has a stamp of its own, so that a stale one is found however often the others change.
  const byName = (elements: readonly Element[]): Map<string, Element> =>
    new Map(elements.map((element) => [kind === "hash" ? (element[0] ?? "") : memberOf(element), element]));
  const [held, wanted] = [byName(cached), byName(truth)];
  return [...new Set([...held.keys(), ...wanted.keys()])]
    .filter((name) => !areAlike(kind, held.get(name), wanted.get(name)))
    .map((name) => ({ field: name, stamp: JSON.stringify([name, held.get(name)]) }));
}

function areAlike(kind: CollectionKind, one: Element | undefined, other: Element | undefined): boolean {
  if (!one || one.length !== other?.length) return false;
  if (kind === "hash") return one[1] === other[1];
  const slack = kind === "geo" ? CELL_DEGREES : 0;
  return one.slice(0, -1).every((text, at) => Math.abs(Number(text) - Number(other[at])) <= slack);
}

function jsonOrText(text: string): unknown {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}
