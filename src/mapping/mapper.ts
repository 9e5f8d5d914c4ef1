import type { Coverable } from "../plan/definition.ts";
import type { Plan, Reach } from "../plan/plan.ts";
import { ACCOUNTS_CACHE, ALL_USERS_CACHE, cacheOfUser, SCHEMA_CACHE } from "../plan/shapes/shared-rule.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import type { Change, RowsChange, StatementChange, Transaction, UnloggedChange } from "../schema/change.ts";
import { classify } from "../schema/statements/classify.ts";
import { housekeepingTable, type Writes } from "../schema/statements/writes.ts";
import { displayName, type TableName } from "../schema/table.ts";
import type { Batch } from "./batch.ts";
import { type Ddl, ddlOf, tablesByCache, unknownDdl, unloggedDdl } from "./ddl.ts";
import { mapRows } from "./rows.ts";
import { strategyOf } from "./strategy.ts";

/** Past this many rows of one transaction, one flush is cheaper than a delete for each. */
const MAX_ROWS_PER_TRANSACTION = 10_000;

/** How far a plan can be trusted for the changes at hand, which may be older or newer than the plan. */
export interface Trust {
  /** Whether the cache's definition is being derived again. The cache starts empty after that. */
  isInDoubt(cache: string): boolean;
  /** Whether the cache's tables may have had another layout when these changes were logged. */
  isAhead(cache: string): boolean;
  /** The triggers and views, if they are known to be those under which these changes were made. */
  readonly writes: Writes | undefined;
}

/** Decides which changes are worth mapping to single keys. */
export interface Precision {
  /** Whether the cache is flushed for this table's rows, because the tailer is behind. */
  isShed(table: TableName, definition: Coverable): boolean;
  /** Whether it is a rule of the MySQL listener that is flushed for any row, because its keys do not pay. */
  isUnwanted(definition: Coverable): boolean;
}

/** Maps changes to keys and flushes, under one plan. */
export class Mapper {
  readonly plan: Plan<Coverable>;
  /** For each cache, how many rows concerned it in the last transaction that had any. */
  readonly #tallies = new Map<Coverable, { transaction: Transaction; rows: number }>();

  constructor(plan: Plan<Coverable>) {
    this.plan = plan;
  }

  /** DDL is given back, since only the plan's owner can apply it. */
  map(change: Change, trust: Trust, precision: Precision, batch: Batch): Ddl | undefined {
    if (change.kind === "unknown") return unknownDdl(change.reason, change.detail);
    if (change.kind === "rows") {
      this.#mapRows(change, trust, precision, batch);
      return undefined;
    }
    try {
      return this.#mapStatement(change, trust, batch);
    } catch (error) {
      // Nothing tells which tables the statement has changed.
      return unknownDdl("mapping-failed", messageWithoutValues(error));
    }
  }

  mapUnlogged(change: UnloggedChange, batch: Batch): Ddl {
    const ddl = unloggedDdl(change);
    const signals = change.tables?.length === 0 ? signalsOfUsers(undefined) : [SCHEMA_CACHE];
    for (const signal of change.isDdl ? this.#definitionsOf(signals) : [])
      batch.flush(signal, ddl.reason, ddl.detail, undefined);
    return ddl;
  }

  #definitionsOf(caches: readonly string[]): Coverable[] {
    return caches.flatMap((cache) => this.plan.resolved(cache)?.definition ?? []);
  }

  #mapStatement(change: StatementChange, trust: Trust, batch: Batch): Ddl | undefined {
    const statement = classify(change);
    if (statement.kind === "harmless") return undefined;
    if (statement.kind !== "write") {
      const isAboutAccounts = statement.kind === "accounts";
      for (const signal of this.#definitionsOf(isAboutAccounts ? signalsOfUsers(statement.users) : [SCHEMA_CACHE]))
        batch.flush(signal, "ddl", isAboutAccounts ? "an account or a grant" : "the schema", change);
      return isAboutAccounts ? undefined : ddlOf(statement);
    }
    this.#flushForWrite(change, trust, batch);
    return undefined;
  }

  #flushForWrite(change: StatementChange, trust: Trust, batch: Batch): void {
    const reaches = reachOfWrite(change, trust);
    const named = tablesByCache(this.plan, reaches);
    for (const resolved of reaches.flatMap((reach) => this.plan.reachedBy(reach))) {
      if (!resolved.definition) continue;
      const tables = named.get(resolved) ?? [];
      const detail = `a write without rows${tables.length > 0 ? ` to ${tables.join(", ")}` : ""}`;
      const { transaction } = change;
      batch.flush(resolved.definition, "statement", detail, {
        kind: "statement-on-tables",
        operation: undefined,
        tables,
        transaction,
      });
    }
  }

  #mapRows(change: RowsChange, trust: Trust, precision: Precision, batch: Batch): void {
    const { table, transaction } = change;
    for (const { definition, rules } of this.plan.watchers(table)) {
      const { name } = definition.cache;
      const { flushesAtOnce } = strategyOf(definition);
      // A served cache that is in doubt is not read. An application goes on reading its own keys, so the old rule stays.
      if (batch.settled(definition) || (flushesAtOnce && trust.isInDoubt(name))) continue;
      const tally = this.#tallies.get(definition);
      let rows = tally?.transaction === transaction ? tally.rows : 0;
      if (precision.isUnwanted(definition)) {
        batch.flush(definition, "unwanted", displayName(table), undefined);
      } else if (rules.length === 0 || (trust.isAhead(name) && !change.selfDescribing)) {
        batch.flush(definition, "schema-mismatch", displayName(table), change);
      } else if (rows > MAX_ROWS_PER_TRANSACTION && flushesAtOnce) {
        batch.flush(definition, "large-transaction", displayName(table), change);
      } else if (precision.isShed(table, definition)) {
        batch.flush(definition, "tailer-behind", displayName(table), change);
      } else {
        const weightBefore = batch.weight;
        try {
          for (const rule of rules) rows += mapRows(change, definition, rule, batch);
        } catch (error) {
          batch.fail(definition, error, change);
        }
        this.#tallies.set(definition, { transaction, rows });
        batch.charge(table, definition, batch.weight - weightBefore);
      }
    }
  }
}

/** The caches that tell the MySQL listener of a statement about these users, or about any. */
function signalsOfUsers(users: readonly string[] | undefined): string[] {
  return [ACCOUNTS_CACHE, ...(users?.map(cacheOfUser) ?? [ALL_USERS_CACHE])];
}

/** The caches that a write may concern which was logged as a statement. */
function reachOfWrite(change: StatementChange, { writes }: Trust): Reach[] {
  const own = housekeepingTable(change);
  const tables = own ? [own] : writes?.tablesOf(change);
  if (tables) return [{ kind: "tables", tables }];
  return change.databases?.map((database) => ({ kind: "database", database })) ?? [{ kind: "all" }];
}
