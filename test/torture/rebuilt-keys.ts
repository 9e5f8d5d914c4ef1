import type { Cluster, Redis } from "ioredis";
import { KEYS } from "./database.ts";

/** Short, so that a request can outlast it without making each quiet time long. */
export const REBUILT_SECOND_DELETE_MS = 300;
const NEWEST = 5;
/** It leaves out the rows of a bulk update. */
export const OF_KEYS = `id <= ${KEYS.length}`;

const REBUILT = { owner: "app", action: "rebuild", secondDelete: `${REBUILT_SECOND_DELETE_MS}ms` };
const ROW = `SELECT id, version FROM item WHERE id = :id AND ${OF_KEYS}`;

export const REBUILT_CACHES = [
  { ...REBUILT, name: "string", key: "string:{id}", query: ROW },
  { ...REBUILT, name: "field", key: "fields", field: "{id}", query: ROW },
  {
    ...REBUILT,
    name: "ranking",
    key: "ranking",
    type: "zset",
    query: `SELECT id AS member, version AS score FROM item WHERE ${OF_KEYS}`,
  },
  {
    ...REBUILT,
    name: "newest",
    key: "newest",
    type: "list",
    query: `SELECT id, version FROM item WHERE ${OF_KEYS} ORDER BY version DESC, id LIMIT ${NEWEST}`,
  },
];

export interface Item {
  readonly id: number;
  readonly version: number;
}

/** A key or a field, as the application uses it. Its content is a list of texts, which is empty if it is missing. */
export interface RebuiltKey {
  readonly name: string;
  /** What its query gives for these rows. */
  readonly contentOf: (items: readonly Item[]) => string[];
  readonly read: () => Promise<string[]>;
  /** The content is not empty. */
  readonly store: (content: readonly string[]) => Promise<unknown>;
  /** Gives 1 if it was there. */
  readonly remove: () => Promise<number>;
}

const jsonOf = ({ id, version }: Item): string => JSON.stringify({ id, version });
const listOf = (text: string | null): string[] => (text === null ? [] : [text]);

/** The keys of each cache. */
export function rebuiltKeysIn(redis: Redis | Cluster): RebuiltKey[][] {
  const rowOf = (key: number) => (items: readonly Item[]) => items.filter(({ id }) => id === key).map(jsonOf);
  const string = (id: number): RebuiltKey => ({
    name: `string:${id}`,
    contentOf: rowOf(id),
    read: () => redis.get(`string:${id}`).then(listOf),
    store: ([json = ""]) => redis.set(`string:${id}`, json),
    remove: () => redis.del(`string:${id}`),
  });
  const field = (id: number): RebuiltKey => ({
    name: `fields ${id}`,
    contentOf: rowOf(id),
    read: () => redis.hget("fields", String(id)).then(listOf),
    store: ([json = ""]) => redis.hset("fields", id, json),
    remove: () => redis.hdel("fields", String(id)),
  });
  const ranking: RebuiltKey = {
    name: "ranking",
    contentOf: (items) => items.map(({ id, version }) => `${version} ${id}`).sort(),
    async read() {
      const flat = (await redis.zrange("ranking", "0", "-1", "WITHSCORES")).flat();
      return flat.flatMap((member, at) => (at % 2 === 0 ? [`${flat[at + 1]} ${member}`] : [])).sort();
    },
    // It removes no member, so it also brings back those whose rows are gone.
    store: (content) => redis.zadd("ranking", ...content.flatMap((pair) => pair.split(" "))),
    remove: () => redis.del("ranking"),
  };
  const newest: RebuiltKey = {
    name: "newest",
    contentOf: (items) =>
      items
        .toSorted((a, b) => b.version - a.version || a.id - b.id)
        .slice(0, NEWEST)
        .map(jsonOf),
    read: () => redis.lrange("newest", 0, -1),
    // In two steps, so a rebuild can come between them.
    store: (content) => redis.del("newest").then(() => redis.rpush("newest", ...content)),
    remove: () => redis.del("newest"),
  };
  return [KEYS.map(string), KEYS.map(field), [ranking], [newest]];
}
