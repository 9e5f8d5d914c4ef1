// One reader goes through the pages of a warm site, on the MySQL listener and straight on MySQL in turn.

import { isDeepStrictEqual } from "node:util";
import { warmPages } from "../../test/support/php-sites/reads.ts";
import type { DatabasePorts, Site } from "../../test/support/php-sites/site.ts";
import type { Visit } from "../../test/support/php-sites/visit.ts";
import { type Account, createAccount, DEFAULT_SQL_LISTENER, sqlPort } from "../../test/support/sql-listener.ts";
import { startStack } from "../../test/support/stack.ts";
import { holds, isMissed, printClaims } from "../claim.ts";
import { alternate, seconds } from "../measure.ts";
import { startBenchMysql } from "../rig.ts";
import { hitRatioOf } from "../sql/sides.ts";
import { cpuSeconds, pidOfMysql, sampleCpu } from "../usage.ts";
import { printSides, type Sample, type Side, savingClaims } from "./report.ts";

/** How often a round reads each page. */
const PASSES = 5;

type Pages = Record<string, string>;

/** An application that is installed and has its content. */
export interface Installed {
  readonly site: Site;
  readonly paths: readonly string[];
  /** Reads each page, and leaves out what differs from one request to the next. */
  readonly browse: (visit: Visit) => Promise<Pages>;
  /** Changes at least one of the pages. Each call has a new `serial`. */
  readonly write?: (side: Side, serial: number) => Promise<void>;
  /** Some of its SELECTs contain the current time. */
  readonly readsTheClock?: boolean;
  /** The target for the share of SELECTs that never reach MySQL. */
  readonly leastSavedPercent?: number;
}

/** A missed target, or a page that differs between the sides, sets the exit code to 1. */
export async function compare(
  title: string,
  install: (account: Account, ports: DatabasePorts) => Promise<Installed>,
): Promise<void> {
  const mysql = await startBenchMysql();
  const stack = await startStack(mysql, { schema: "DO 0", caches: [] });
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const account = await createAccount(stack);
  const proxy = await stack.start({ mysql: { url: stack.mysqlUrl(mysql.port) }, sql: DEFAULT_SQL_LISTENER });
  const ports = { listener: await sqlPort(proxy), mysql: mysql.port };
  const { site, paths, browse, write, readsTheClock, leastSavedPercent } = await install(account, ports);
  const warm = (): Promise<void> => warmPages(proxy, site.through, paths, { readsTheClock });
  await warm();

  const selectsSoFar = async (): Promise<number> =>
    Number((await stack.sql("SHOW GLOBAL STATUS LIKE 'Com_select'"))[0]?.Value);
  /** `work` gives the seconds that it spent on reading pages. */
  const measure = async (work: () => Promise<number>): Promise<Sample> => {
    const before = { selects: await selectsSoFar(), cpuSeconds: cpuSeconds(pidOfMysql(mysql)) };
    let elapsed = 0;
    const cache = await sampleCpu(proxy, stack.redis, async () => {
      elapsed = await work();
      return PASSES * paths.length;
    });
    return {
      pages: cache.operations,
      mysqlCpuSeconds: cpuSeconds(pidOfMysql(mysql)) - before.cpuSeconds,
      selects: (await selectsSoFar()) - before.selects,
      cacheCpuSeconds: cache.cpuSeconds,
      seconds: elapsed,
    };
  };

  // cachetail's side writes before it reads, and the other side after. So both read the same data, and each pays for a write.
  let serial = 0;
  let passes: Pages[] = [];
  let lastPages = await browse(site.straight);
  let everyWriteShowed = true;
  const differing = new Set<string>();
  const readPasses = (side: Side): Promise<number> =>
    seconds(async () => {
      for (let pass = 0; pass < PASSES; pass++) passes.push(await browse(site[side]));
    });
  const hitRatios: number[] = [];
  const through = async (): Promise<Sample> => {
    let elapsed = 0;
    const work = async (): Promise<void> => {
      await write?.("through", ++serial);
      elapsed = await readPasses("through");
    };
    return measure(async () => {
      hitRatios.push(await hitRatioOf(proxy, work));
      return elapsed;
    });
  };
  // cachetail is stopped while the other side runs, or its probes and lookups would be counted as that side's work.
  const straight = async (): Promise<Sample> => {
    proxy.signal("SIGSTOP");
    const sample = await measure(async () => {
      const elapsed = await readPasses("straight");
      await write?.("straight", ++serial);
      return elapsed;
    });
    proxy.signal("SIGCONT");
    const expected = passes.at(-1) ?? {};
    for (const path of paths) if (passes.some((pages) => pages[path] !== expected[path])) differing.add(path);
    if (isDeepStrictEqual(expected, lastPages)) everyWriteShowed = false;
    passes = [];
    await proxy.caughtUp();
    await warm();
    lastPages = await browse(site.straight);
    return sample;
  };
  // The first round does not count.
  await alternate({ through, straight }, 1);
  hitRatios.length = 0;
  const samples = await alternate({ through, straight });

  printSides(title, samples, write ? `one write for every ${PASSES * paths.length} pages` : "no writes");
  const claims = [
    ...savingClaims(samples, hitRatios, leastSavedPercent),
    holds("Every page is the same on both sides", differing.size === 0),
    ...(write ? [holds("Every write through cachetail changed a page", everyWriteShowed)] : []),
  ];
  printClaims(claims);
  for (const path of differing) console.log(`  This page differed: ${path}`);
  if (claims.some(isMissed)) process.exitCode = 1;

  await site.stop();
  await stack.stop();
  await mysql.stop();
}
