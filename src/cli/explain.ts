import type { Config } from "../config/config.ts";
import { LiveCatalog } from "../database/catalog.ts";
import { runLookups } from "../database/lookup.ts";
import { decideByCollation } from "../database/texts.ts";
import { Weights } from "../database/weights.ts";
import type { Session } from "../drivers/mysql/session.ts";
import { Batch } from "../mapping/batch.ts";
import { changeOf, describeMapping, whyForcedToFlush } from "../mapping/explain.ts";
import { mapRows } from "../mapping/rows.ts";
import { readableKeys } from "../mapping/strategy.ts";
import { Plan } from "../plan/plan.ts";
import type { CacheMapping } from "../runtime/api-types.ts";
import { systemClock } from "../runtime/clock.ts";
import { hasErrors } from "../runtime/problem.ts";
import { displayName } from "../schema/table.ts";
import { openMysql } from "./connect.ts";
import { CommandError, Exit } from "./exit.ts";
import { type CommonOptions, printable, readConfig, report } from "./shell.ts";

interface ExplainOptions extends CommonOptions {
  readonly table?: string;
  readonly row?: readonly string[];
}

interface RowEffect {
  readonly cache: string;
  readonly keys: readonly string[];
  /** Why the whole cache would be flushed. */
  readonly flush: string | null;
}

export async function explainCommand(options: ExplainOptions): Promise<Exit> {
  if (options.row && options.table === undefined)
    throw CommandError.usage("--row", "A row needs its table.", "Add --table.");
  const config = readConfig(options.config);
  const session = await openMysql(config.mysql);
  try {
    const plan = await Plan.derive(config.caches, await LiveCatalog.open(session));
    if (hasErrors(plan.problems)) throw new CommandError(Exit.failure, plan.problems);
    if (options.table === undefined) {
      const caches = plan.definitions.map(describeMapping);
      report(options, { caches }, caches.flatMap(mappingLines));
    } else {
      const effects = await effectsOf(options.table, options.row ?? [], plan, config, session);
      report(
        options,
        { effects },
        effects.length > 0 ? effects.flatMap(effectLines) : ["No cache depends on this table."],
      );
    }
    return Exit.fine;
  } finally {
    session.close();
  }
}

async function effectsOf(
  name: string,
  pairs: readonly string[],
  plan: Plan,
  config: Config,
  session: Session,
): Promise<RowEffect[]> {
  const [tableName = "", database = config.mysql.database] = name.split(".").reverse();
  const table = await (await LiveCatalog.open(session)).relation({ database, name: tableName });
  if (table?.kind !== "table") {
    throw CommandError.usage("--table", `This user sees no table ${displayName({ database, name: tableName })}.`);
  }
  const change = changeOf(table, new Map(pairs.map(splitPair)));
  if (typeof change === "string") throw CommandError.usage("--row", change);

  const batch = new Batch();
  const watchers = plan.watchers(table);
  for (const { definition, rules } of watchers) for (const rule of rules) mapRows(change, definition, rule, batch);
  await decideByCollation(batch, new Weights((work) => work(session)));
  await runLookups(batch.lookups.values(), batch, session, systemClock);

  return watchers.map(({ definition, rules }) => {
    const [forced] = rules.flatMap((rule) => whyForcedToFlush(definition, rule, change) ?? []);
    if (forced) return { cache: definition.cache.name, keys: [], flush: forced };
    const cause = batch.flushes.get(definition);
    const flush =
      cause?.reason === "partial-row"
        ? "The row lacks a column that the key needs."
        : (rules.find(({ target }) => target.kind === "flush")?.why ?? cause?.detail);
    const keys = batch.keys.get(definition)?.list() ?? [];
    return {
      cache: definition.cache.name,
      keys: keys.flatMap((values) => readableKeys(definition, values)),
      flush: cause ? (flush ?? cause.reason) : null,
    };
  });
}

function splitPair(pair: string): [string, string] {
  const at = pair.indexOf("=");
  if (at < 1)
    throw CommandError.usage("--row", `"${pair}" is not column=value.`, "Write it as in --row id=1 type_id=7.");
  return [pair.slice(0, at), pair.slice(at + 1)];
}

function mappingLines({ cache, key, tables }: CacheMapping): string[] {
  const width = Math.max(0, ...tables.map(({ table }) => table.length));
  const lines = tables.map(({ table, how, why }) => `  ${table.padEnd(width)}  ${how.padEnd(6)}  ${why}`);
  return [`${cache}  ${key}`, ...lines].map(printable);
}

function effectLines({ cache, keys, flush }: RowEffect): string[] {
  const lines = [...(flush === null ? [] : [`flush. ${flush}`]), ...keys];
  return (lines.length > 0 ? lines : ["nothing"]).map((line) => printable(`${cache}  ${line}`));
}
