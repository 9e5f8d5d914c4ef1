import type { CacheConfig } from "../../config/config.ts";
import { failure, type Problem, warning } from "../../runtime/problem.ts";

/**
 * Says what becomes of a cache whose query uses something that can change with no write. Undefined if `volatile`, which
 * lists those things, is empty.
 */
export function judgeVolatility(cache: CacheConfig, volatile: readonly string[]): Problem | undefined {
  const uses = [...new Set(volatile)].join("; ");
  if (uses === "") return undefined;

  const cause = `The query's result can change with no write, because it uses ${uses}.`;
  const mend = uses.includes(" is hidden without ")
    ? "Give the user of mysql.url that grant, and restart cachetail."
    : "Pass the value as a parameter, or have a job write it to a column.";
  if (cache.owner === "app") {
    const otherwise =
      cache.action === "rebuild"
        ? 'Or store all rows and filter them as you read, as with a "zset" whose score is the expiry.'
        : 'Or replace "query" with a "watch", and give the keys a TTL in the application.';
    const message = `${cause} No change would tell cachetail to renew the application's keys.`;
    return failure("query-volatile", cache.where, message, `${mend} ${otherwise}`);
  }
  if (cache.ttlIsGiven) return warning("query-volatile", cache.where, `${cause} Only its ttl bounds that.`, mend);
  const message = `${cause} So each process keeps a result only in memory, and for no longer than maxStaleness.`;
  return warning("query-volatile", cache.where, message, `${mend} Or set "ttl" to the age that a result may reach.`);
}
