import { type QuerySearch, searchShapes, sumShapes } from "../operate/shape-lists.ts";
import type { ShapeReport } from "../runtime/api-types.ts";
import { withStores } from "./connect.ts";
import { CommandError, Exit } from "./exit.ts";
import { type CommonOptions, printable, readConfig, report, table } from "./shell.ts";

/** What befalls a smaller share of a shape's reads is only in the JSON. */
const LEAST_SHARE = 0.01;

export function queriesCommand(options: CommonOptions & QuerySearch): Promise<Exit> {
  const config = readConfig(options.config);
  if (!config.sql) throw CommandError.usage("queries", "The config has no MySQL listener.", "Set sql.listen.");
  const { observe } = config.sql;
  return withStores(config, async ({ queries: store }) => {
    const all = sumShapes(await store.all());
    const { total, queries } = searchShapes(all, options);
    const whenNone = all.length > 0 ? "No shape has this text." : "No running process has reported a SELECT yet.";
    report(options, { observe, total, queries }, [
      ...(observe ? ["sql.observe is on: nothing is cached, and these are the hits that there would be."] : []),
      ...(queries.length > 0 ? linesOf(queries) : [whenNone]),
      ...(total > queries.length ? [`And ${total - queries.length} more. Raise --limit to see them.`] : []),
    ]);
    return Exit.fine;
  });
}

function linesOf(queries: readonly ShapeReport[]): string[] {
  const [head = "", ...rows] = table([
    ["READS", "HITS", "NET SAVING", "COST", "DATABASE", "SHAPE"],
    ...queries.map(({ reads, hits, savedMs, spentMs, database, shape }) => [
      reads,
      hits,
      seconds(savedMs),
      seconds(spentMs),
      database,
      shape,
    ]),
  ]);
  const indented = (note: string): string => printable(`       ${note}`);
  return [head, ...queries.flatMap((query, at) => [rows[at] ?? "", ...notesOn(query).map(indented)])];
}

function notesOn({
  reads,
  misses,
  refills,
  unchangedRefills,
  audited,
  stale,
  bypasses,
  tables,
}: ShapeReport): string[] {
  const isNotable = (count: number): boolean => count >= reads * LEAST_SHARE;
  const ofMisses = [
    `${misses} missed, ${refills} of them after a write. ${unchangedRefills} of those brought the same result.`,
    ...tables.map((own) => `  ${own.table}: ${own.how}. ${own.why}`),
  ];
  return [
    ...(stale > 0 ? [`${stale} of ${audited} audited hits were stale.`] : []),
    ...bypasses
      .filter(({ count }) => isNotable(count))
      .flatMap(({ count, why, fix }) => [`${count} not cached: ${why}`, `  Fix: ${fix}`]),
    ...(isNotable(misses) ? ofMisses : []),
  ];
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1).replace("-0.0", "0.0")} s`;
}
