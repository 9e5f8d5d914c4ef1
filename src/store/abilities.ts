// Asks a Redis what it allows, and changes nothing.

import type { Redis } from "../drivers/redis/client.ts";
import { isReplyError } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Names } from "./names.ts";

const mayScript = new Script("may");

/** The items whose commands the user may not run. */
export async function deniedOf<Item extends { readonly words: readonly string[] }>(
  redis: Redis,
  items: readonly Item[],
): Promise<Item[]> {
  const places = await mayScript.run<number[]>(redis, [], [JSON.stringify(items.map(({ words }) => words))]);
  return places.map((place) => items[place] as Item);
}

/** False for a cluster, and for shards behind one address, which say so only by refusing. */
export async function scriptReachesAllKeys(redis: Redis, names: Names): Promise<boolean> {
  if (redis.isCluster) return false;
  // A proxy may object only to keys on different shards, so these lie far apart.
  const keys = Array.from({ length: 16 }, (_, bucket) => names.state(bucket));
  try {
    await mayScript.run(redis, keys, ["[]"]);
    return true;
  } catch (error) {
    if (isReplyError(error)) return false;
    throw error;
  }
}

/** Redis sends the notices of tracking to a connection that has subscribed to any channel, so an ACL need not allow theirs. */
export async function trackingChannel(redis: Redis, names: Names): Promise<string> {
  const usual = "__redis__:invalidate";
  return (await deniedOf(redis, [{ words: ["SUBSCRIBE", usual] }])).length === 0 ? usual : names.vouchers;
}
