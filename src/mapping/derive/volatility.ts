import type { CacheConfig } from "../../config/config.ts";
import { failure, type Problem, warning } from "../../runtime/problem.ts";
import type { Analysis } from "../query/analyse.ts";
import { volatileInObscure } from "../query/volatile/obscure-sql.ts";
import type { Catalog } from "../schema/table.ts";

/** Says what becomes of a cache whose query's result can change with no write. Undefined for any other cache. */
export async function findVolatility(
  cache: CacheConfig,
  analysis: Analysis,
  catalog: Catalog,
): Promise<Problem | undefined> {
  const obscured = analysis.obscurity === undefined ? [] : await volatileInObscure(cache.query ?? "", catalog);
  const uses = [...new Set([...analysis.volatile, ...obscured])].join("; ");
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
