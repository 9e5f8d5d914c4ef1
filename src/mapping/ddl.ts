import type { Coverable } from "../plan/definition.ts";
import type { Plan, Reach } from "../plan/plan.ts";
import type { Resolved } from "../plan/resolve.ts";
import type { FlushReason, UnloggedChange } from "../schema/change.ts";
import type { Statement } from "../schema/statements/classify.ts";
import type { HarmlessAlter } from "../schema/statements/harmless-alter.ts";
import { displayName, tableId } from "../schema/table.ts";

/** What a statement does to the schema, as far as caches go. */
export interface Ddl {
  /** The caches whose values and definitions may have changed. */
  readonly alters: readonly Reach[];
  /** The caches whose values may have changed, under the same definitions. */
  readonly flushes: readonly Reach[];
  /** The caches that may have gained a table or a grant. That changes no value, but may mend one that is broken. */
  readonly extends: readonly Reach[];
  /** If set, the altered caches that it does not concern keep their values. */
  readonly harmless?: HarmlessAlter;
  readonly reason: FlushReason;
  /** It never quotes the statement, which can hold passwords and personal data. */
  readonly detail: string;
  /** Its first word in lower case, such as `truncate`. Undefined if the statement was not understood. */
  readonly operation?: string;
}

const ALL: Reach = { kind: "all" };
/** A stored function or a hidden view may read any view and call any function, and `watch` lists only tables. */
const OPAQUE: Reach = { kind: "opaque" };
const NONE: Ddl = { alters: [], flushes: [], extends: [], reason: "ddl", detail: "" };

function named(name: string): Ddl {
  return { ...NONE, detail: name, operation: name.split(" ")[0]?.toLowerCase() };
}

/** For a change of which nothing is known, and which may therefore be DDL. */
export function unknownDdl(reason: FlushReason, detail: string): Ddl {
  return { ...NONE, alters: [ALL], reason, detail };
}

/** Even a plain write is given as DDL, since all that can be done for it is to flush the caches of its tables. */
export function unloggedDdl({ tables, isDdl }: UnloggedChange): Ddl {
  const reaches: Reach[] = [tables ? { kind: "tables", tables } : ALL];
  const common = { ...NONE, reason: "unlogged", detail: "a statement under sql_log_bin=0" } as const;
  if (!isDdl) return { ...common, flushes: reaches };
  return { ...common, alters: reaches, flushes: tables?.length ? [OPAQUE] : [] };
}

export function ddlOf(statement: Exclude<Statement, { kind: "harmless" | "accounts" | "write" }>): Ddl {
  switch (statement.kind) {
    case "trigger":
      return NONE;
    case "create": {
      const flushes = statement.mayBeView ? [OPAQUE] : [];
      return { ...named(statement.name), flushes, extends: [{ kind: "tables", tables: statement.tables }] };
    }
    case "alter": {
      const { name, tables, mayBeView, harmless } = statement;
      return { ...named(name), alters: [{ kind: "tables", tables }], flushes: mayBeView ? [OPAQUE] : [], harmless };
    }
    case "drop-database": {
      const alters = [{ kind: "database", database: statement.database } as const];
      return { ...named(`DROP DATABASE ${statement.database}`), alters, flushes: [OPAQUE] };
    }
    case "function":
      return { ...named(statement.name), alters: [OPAQUE] };
    case "unknown":
      return unknownDdl("statement", "a statement whose effects are not known");
  }
}

/**
 * The names of the tables through which each cache is reached. A statement's list also has words that only might be
 * tables, and those reach no cache.
 */
export function tablesByCache(plan: Plan<Coverable>, reaches: readonly Reach[]): Map<Resolved<Coverable>, string[]> {
  const names = new Map<Resolved<Coverable>, string[]>();
  for (const table of reaches.flatMap((reach) => (reach.kind === "tables" ? reach.tables : []))) {
    for (const resolved of plan.reachedBy({ kind: "tables", tables: [table] })) {
      const earlier = names.get(resolved) ?? [];
      // A pattern such as `shop.*` fits every word, but only the first is certain to be a table.
      const isKnown = resolved.definition?.rules.some((rule) => tableId(rule.table) === tableId(table));
      const isNamed = resolved.names.some((name) => tableId(name) === tableId(table));
      if (earlier.length === 0 || isKnown || isNamed)
        names.set(resolved, [...new Set([...earlier, displayName(table)])]);
    }
  }
  return names;
}
