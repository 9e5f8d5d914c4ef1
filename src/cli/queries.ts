import { sumShapes } from "../operate/queries.ts";
import type { ShapeReport } from "../runtime/api-types.ts";
import { withStores } from "./connect.ts";
import { CommandError, Exit } from "./exit.ts";
import { type CommonOptions, readConfig, report, table } from "./shell.ts";

interface QueriesOptions extends CommonOptions {
  readonly limit: number;
}

export function queriesCommand(options: QueriesOptions): Promise<Exit> {
  const config = readConfig(options.config);
  if (!config.sql) throw CommandError.usage("queries", "The config has no MySQL listener.", "Set sql.listen.");
  const { observe } = config.sql;
  return withStores(config, async ({ queries: store }) => {
    const all = sumShapes(await store.all());
    const queries = all.slice(0, options.limit);
    const unlisted = all.length - queries.length;
    report(options, { observe, queries }, [
      ...(observe ? ["sql.observe is on: nothing is cached, and these are the hits that there would be."] : []),
      ...(queries.length > 0 ? linesOf(queries) : ["No running process has reported a SELECT yet."]),
      ...(unlisted > 0 ? [`And ${unlisted} more. Raise --limit to see them.`] : []),
    ]);
    return Exit.fine;
  });
}

function linesOf(queries: readonly ShapeReport[]): string[] {
  const rows = queries.flatMap(({ reads, hits, savedMs, spentMs, database, shape, notCached }) => [
    [reads, hits, seconds(savedMs), seconds(spentMs), database, shape],
    ...(notCached === null ? [] : [["", "", "", "", "", `  Not cached: ${notCached}`]]),
  ]);
  return table([["READS", "HITS", "NET SAVING", "COST", "DATABASE", "SHAPE"], ...rows]);
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1).replace("-0.0", "0.0")} s`;
}
