import type { Config } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import { isReplyError, type Redis } from "../../drivers/redis/client.ts";
import { Tracking } from "../../drivers/redis/tracking.ts";
import { type Definition, isAppOwned } from "../../plan/definition.ts";
import { systemClock } from "../../runtime/clock.ts";
import { type Problem, warning } from "../../runtime/problem.ts";
import { trackingChannel } from "../../store/abilities.ts";
import { Names } from "../../store/names.ts";
import { isTracked } from "../../tail/key-watch/cache-watch.ts";
import { lossWithoutTracking, prefixOf } from "../../tail/key-watch/key-watch.ts";
import { aclCommand, isDenied } from "./redis-errors.ts";

/** Asks Redis to tell of the writes to app-owned keys, as the tailer will. */
export async function checkTracking(
  redis: Redis,
  config: Config,
  definitions: readonly Definition[],
): Promise<Problem[]> {
  const tracked = definitions.filter(isAppOwned).filter(isTracked);
  if (tracked.length === 0) return [];
  const tracking = new Tracking({
    redis,
    prefixes: tracked.map(prefixOf),
    channel: () => trackingChannel(redis, new Names(config)),
    listener: { onWrites() {}, onGap() {} },
    clock: systemClock,
  });
  try {
    await tracking.follow();
    return [];
  } catch (error) {
    if (!isReplyError(error)) throw error;
    const fix = isDenied(error)
      ? aclCommand(config.redis, ["+client|id", "+client|tracking"])
      : `Point redis.url at a server that has CLIENT TRACKING, and not at a proxy in front of ${addressText(config.redis)}.`;
    return tracked.map((definition) => {
      const message = `Redis refuses to tell of writes to its keys: ${error.message}. ${lossWithoutTracking(definition)}`;
      return warning("redis-tracking", definition.cache.where, message, fix);
    });
  } finally {
    tracking.close();
  }
}
