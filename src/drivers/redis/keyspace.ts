import { createRequire } from "node:module";
import { isReplyError, primaries, type Redis } from "./client.ts";

export const slotOf = createRequire(import.meta.url)("cluster-key-slot") as (key: string) => number;
const SLOTS = 16_384;
/** In a line of CLUSTER NODES, the node's slot ranges come after this many other fields. */
const FIELDS_BEFORE_SLOTS = 8;
export const SCAN_COUNT = 1000;

/**
 * Scans every primary for keys that match `glob`. It yields one list, often empty, for each `SCAN_COUNT` keys that were
 * looked at, and a key may come twice. It throws if a cluster's slots move meanwhile, since a key could then slip from
 * a node that is not yet scanned to one that is done. A caller that needs only `some` keys is spared that.
 */
export async function* scan(redis: Redis, glob: string, needs: "all" | "some" = "all"): AsyncGenerator<Buffer[]> {
  const servers = primaries(redis);
  const before = redis.isCluster && needs === "all" ? await slotsOf(servers) : undefined;
  for (const server of servers) {
    let cursor = "0";
    do {
      const [next, keys] = await server.scanBuffer(cursor, "MATCH", glob, "COUNT", SCAN_COUNT);
      cursor = next.toString();
      yield keys;
    } while (cursor !== "0");
  }
  if (before && before !== (await slotsOf(servers))) throw new Error("The cluster's slots moved during a scan");
}

/**
 * Asks each server which slots it owns, and returns the answers as one text to compare. It throws if a slot is missing
 * or is being moved.
 */
export async function slotsOf(servers: readonly Redis[]): Promise<string> {
  const lists = await Promise.all(servers.map(async (server) => String(await server.cluster("NODES"))));
  const ranges = lists.map((list) => {
    const ownLine = /^.*myself.*/m.exec(list)?.[0];
    return ownLine?.trim().split(" ").slice(FIELDS_BEFORE_SLOTS) ?? [];
  });
  // A slot that is being moved is listed as "[93->-node]", which makes the count NaN.
  const count = ranges.flat().reduce((sum, range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return sum + last - first + 1;
  }, 0);
  if (count !== SLOTS) throw new Error("The cluster's slots are moving, or a primary is not known");
  return JSON.stringify(ranges);
}

/** Yields the names of a hash's fields that match `glob`, in lists as `scan` does. */
export async function* scanFields(redis: Redis, key: string | Buffer, glob: string): AsyncGenerator<Buffer[]> {
  let cursor = "0";
  do {
    const [next, pairs] = await redis.hscanBuffer(key, cursor, "MATCH", glob, "COUNT", SCAN_COUNT);
    cursor = next.toString();
    yield pairs.filter((_, index) => index % 2 === 0);
  } while (cursor !== "0");
}

/** Deletes the keys. A cluster takes no command with keys of several slots, and shards behind one address may refuse it. */
export async function unlinkAll(redis: Redis, keys: readonly (string | Buffer)[]): Promise<void> {
  const oneByOne = (): Promise<unknown> => Promise.all(keys.map((key) => redis.unlink(key)));
  if (redis.isCluster || keys.length === 0) await oneByOne();
  else
    await redis.unlink([...keys]).catch((error: unknown) => (isReplyError(error) ? oneByOne() : Promise.reject(error)));
}

const tagBySlot = new Map<number, number>();
let tagsTried = 0;

/**
 * Returns a hash tag that puts other keys into the same cluster slot as `key`. The key itself cannot serve as the tag,
 * since it may hold braces. So numbers are tried in turn until one hashes to that slot.
 */
export function tagBeside(key: string): string {
  const slot = slotOf(key);
  while (!tagBySlot.has(slot)) {
    const slotOfTag = slotOf(String(tagsTried));
    if (!tagBySlot.has(slotOfTag)) tagBySlot.set(slotOfTag, tagsTried);
    tagsTried++;
  }
  return `{${tagBySlot.get(slot)}}`;
}
