// Compares a collection in Redis with what its query gives.

import type { CollectionKind } from "../../config/config.ts";
import { type Element, type Elements, memberOf } from "../../database/elements.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { SCAN_COUNT } from "../../drivers/redis/keyspace.ts";
import { parseExactly } from "../../runtime/json.ts";
import { type Comparison, type Difference, valueDifferences } from "./values.ts";

/** GEO keeps a place to within a cell of this size. */
const CELL_DEGREES = 360 / 2 ** 26;

/** It reads in pages, so that Redis is not blocked. A write meanwhile may show as a difference that does not last. */
async function* pagesOf(redis: Redis, key: string, kind: CollectionKind): AsyncGenerator<Element[]> {
  if (kind === "list") {
    for (let at = 0; ; at += SCAN_COUNT) {
      const values = await redis.lrange(key, at, at + SCAN_COUNT - 1);
      yield values.map((value) => [value]);
      if (values.length < SCAN_COUNT) return;
    }
  }
  const command = ({ set: "sscan", hash: "hscan", zset: "zscan", geo: "zscan" } as const)[kind];
  let cursor = "0";
  do {
    const [next, page] = await redis[command](key, cursor, "COUNT", SCAN_COUNT);
    cursor = next;
    const names = kind === "set" ? page : page.filter((_, at) => at % 2 === 0);
    const places = kind === "geo" && names.length > 0 ? await redis.geopos(key, ...names) : [];
    yield names.map((name, at) => {
      const value = page[2 * at + 1] ?? "";
      if (kind === "hash") return [name, value];
      return kind === "zset" ? [value, name] : [...(places[at] ?? []), name];
    });
  } while (cursor !== "0");
}

export async function readElements(redis: Redis, key: string, kind: CollectionKind): Promise<Element[]> {
  const elements: Element[] = [];
  for await (const page of pagesOf(redis, key, kind)) for (const element of page) elements.push(element);
  return elements;
}

/**
 * Gives each page of a list or a set with the query's elements for the same places or members. To compare a large
 * collection at once would hold up the whole process for seconds.
 */
export async function* pagesBeside(
  redis: Redis,
  key: string,
  kind: Exclude<CollectionKind, "hash">,
  { elements, byMember }: Elements,
): AsyncGenerator<[held: readonly Element[], truth: readonly Element[]]> {
  let at = 0;
  for await (const page of pagesOf(redis, key, kind)) {
    if (kind === "list") yield [page, elements.slice(at, at + page.length)];
    else yield [page, page.map((element) => byMember.get(memberOf(element))).filter((each) => each !== undefined)];
    at += page.length;
  }
}

export function collectionDifferences(
  kind: CollectionKind,
  cached: readonly Element[],
  truth: readonly Element[],
  how: Comparison,
): Difference[] {
  if (kind === "list") {
    if (cached.length === truth.length && cached.every(([text], at) => text === truth[at]?.[0])) return [];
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
