import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readPages, warmPages } from "../test/support/php-sites/reads.ts";
import type { Visit } from "../test/support/php-sites/visit.ts";
import { createAccount, SQL_LISTENER, sqlPort } from "../test/support/sql-listener.ts";
import { startStack } from "../test/support/stack.ts";
import { installBlog } from "../test/support/wordpress/blog.ts";
import { startSite } from "../test/support/wordpress/site.ts";
import { holds, isMissed, printClaims, shareAtLeast } from "./claim.ts";
import { alternateWarm, figure, printColumns, seconds } from "./measure.ts";
import { startBenchMysql } from "./rig.ts";
import { cpuSeconds, sampleCpu } from "./usage.ts";

/** How often a round reads each page. */
const PASSES = 5;
const THROUGH = "through cachetail";
const STRAIGHT = "straight to MySQL";

/** What one round took. */
interface Sample {
  readonly pages: number;
  readonly selects: number;
  readonly mysqlCpuSeconds: number;
  readonly cacheCpuSeconds: number;
  readonly seconds: number;
}

/** One reader goes through the pages of a warm WordPress site, to which nobody writes. */
export async function wordpress(): Promise<void> {
  const mysql = await startBenchMysql();
  const mysqlPid = Number(readFileSync(join(mysql.dir, "pid"), "utf8"));
  const stack = await startStack(mysql, { schema: "DO 0", caches: [] });
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const account = await createAccount(stack);
  const proxy = await stack.start({ mysql: { url: stack.mysqlUrl(mysql.port) }, sql: SQL_LISTENER });
  const site = await startSite(account, { listener: await sqlPort(proxy), mysql: mysql.port });
  const { paths } = await installBlog(site.through);
  await warmPages(proxy, site.through, paths);
  const expected = await readPages(site.straight, paths);
  let allEqual = true;

  const selectsSoFar = async (): Promise<number> =>
    Number((await stack.sql("SHOW GLOBAL STATUS LIKE 'Com_select'"))[0]?.Value);
  const round = async (visit: Visit): Promise<Sample> => {
    const before = { selects: await selectsSoFar(), cpuSeconds: cpuSeconds(mysqlPid) };
    let elapsed = 0;
    const cache = await sampleCpu(proxy, stack.redis, async () => {
      elapsed = await seconds(async () => {
        for (let pass = 0; pass < PASSES; pass++)
          if (!isDeepStrictEqual(await readPages(visit, paths), expected)) allEqual = false;
      });
      return PASSES * paths.length;
    });
    return {
      pages: cache.operations,
      mysqlCpuSeconds: cpuSeconds(mysqlPid) - before.cpuSeconds,
      selects: (await selectsSoFar()) - before.selects,
      cacheCpuSeconds: cache.cpuSeconds,
      seconds: elapsed,
    };
  };
  // cachetail is stopped while the other side runs, or its probes would be counted as that side's work.
  const withoutCachetail = async (): Promise<Sample> => {
    proxy.signal("SIGSTOP");
    const sample = await round(site.straight);
    proxy.signal("SIGCONT");
    await proxy.caughtUp();
    await warmPages(proxy, site.through, paths);
    return sample;
  };
  const samples = await alternateWarm({ [THROUGH]: () => round(site.through), [STRAIGHT]: withoutCachetail });
  report(samples, allEqual);

  await site.stop();
  await stack.stop();
  await mysql.stop();
}

function report(samples: ReadonlyMap<string, readonly Sample[]>, allEqual: boolean): void {
  const total = (side: string, field: keyof Sample): number =>
    (samples.get(side) ?? []).reduce((sum, sample) => sum + sample[field], 0);
  const row = (title: string, field: keyof Sample, scale: number): string[] => [
    title,
    ...[THROUGH, STRAIGHT].map((side) => figure((total(side, field) * scale) / total(side, "pages"))),
  ];
  console.log(`\nWordPress, the mean of ${total(THROUGH, "pages")} pages on each side`);
  printColumns([
    ["", THROUGH, STRAIGHT],
    row("SELECTs that MySQL ran, cachetail's own too", "selects", 1),
    row("CPU of MySQL, ms", "mysqlCpuSeconds", 1000),
    row("CPU of cachetail and Redis, ms", "cacheCpuSeconds", 1000),
    row("Time to serve the page, ms", "seconds", 1000),
  ]);

  const sent = total(STRAIGHT, "selects");
  const claims = [
    shareAtLeast("SELECTs that never reach MySQL", sent - total(THROUGH, "selects"), sent, 80),
    holds("Every page is the same on both sides", allEqual),
  ];
  printClaims(claims);
  if (claims.some(isMissed)) process.exitCode = 1;
}
