// Analyses a shape as a configured query is analysed, and says which shared rules its entries can depend on.

import type { TablePattern } from "../../config/config.ts";
import type { Advice } from "../../runtime/api-types.ts";
import type { Catalog, Relation, TableName } from "../../schema/table.ts";
import { displayName, tableId, tablePattern } from "../../schema/table.ts";
import { callsIn } from "../../sql/calls.ts";
import { DEFAULT_DIALECT, type Dialect } from "../../sql/dialect.ts";
import { isListParam, mayHideAlias, paramsIn } from "../../sql/literals.ts";
import { keyword, tokenizeAs } from "../../sql/tokens.ts";
import type { Lookup } from "../definition.ts";
import { chooseGuard, type GuardChoice } from "../guards/choice.ts";
import { type Appearance, analyse } from "../query/analyse.ts";
import { type SharedRule, wholeRelation } from "./shared-rule.ts";

const PASS_THE_VALUE = "Work that value out in the application, and pass it in.";

/** A shape with all that decides its meaning. */
export interface ShapeText {
  readonly text: string;
  /** "" if the session has none. */
  readonly database: string;
  readonly dialect: Dialect;
}

/** The shared rules that can cover one way in which the rows of one table matter to a result. */
export interface RuleChoices {
  /** Any of these will do. The first invalidates least, and the last is for the whole table. */
  readonly choices: readonly SharedRule[];
  /** For a rule that has parts: the comparisons that give their values, in their order. */
  readonly chosen: GuardChoice | undefined;
}

export interface NeedsParts {
  readonly catalog: Catalog;
  readonly never: readonly TablePattern[];
  readonly isIndexed: (lookup: Lookup) => Promise<boolean>;
}

/** Gives the cause and its fix, if the shape cannot be cached. */
export async function needsOf(
  shape: ShapeText,
  { catalog, never, isIndexed }: NeedsParts,
): Promise<RuleChoices[] | Advice> {
  const tokens = [...tokenizeAs(shape.dialect, shape.text)];
  const params = paramsIn(tokens);
  const analysis = await analyse(shape.text, params, params.filter(isListParam), asClientSees(catalog, shape));
  if (analysis.obscurity) {
    const fix =
      "Grant cachetail's account SELECT and SHOW VIEW on all that it reads. Stored functions and system tables are never cached.";
    return { why: `It ${analysis.obscurity}.`, fix };
  }
  if (analysis.bindings.length === 0) return { why: "It reads no table.", fix: "Nothing, as it costs MySQL little." };
  const refusal = analysis.relations.map((relation) => whyUnfit(relation, never)).find((why) => why !== undefined);
  if (refusal) return refusal;
  const [volatile] = analysis.volatile;
  if (volatile)
    return { why: `Its result can change with no write, because it uses ${volatile}.`, fix: PASS_THE_VALUE };
  if (mayHideAlias(tokens)) return analysis.relations.map(onlyWholeRelation);

  const ways = analysis.bindings.flatMap((appearance) =>
    appearance.ways.map((way) => ({ appearance, chosen: chooseGuard(way, appearance, "by-column") })),
  );
  const looksUp = ways.filter(({ chosen }) => chosen?.target.kind === "lookup");
  const needsLookup = new Set(looksUp.map(({ appearance }) => tableId(appearance.table)));
  const needs = analysis.relations.filter(({ kind }) => kind === "view").map(onlyWholeRelation);
  for (const { appearance, chosen } of ways) {
    const target = chosen?.target;
    // A lookup through the changed table itself would flush with every write.
    const isUsable =
      target?.kind !== "lookup" ||
      (target.via.every((other) => tableId(other) !== tableId(appearance.table)) && (await isIndexed(target)));
    const whole = wholeRelation(appearance.table);
    const rule = chosen && isUsable ? guardedRule(appearance, chosen, needsLookup) : whole;
    const { columns, table } = appearance;
    const precise = columns && columns.length < table.columns.length ? [columns.map(({ name }) => name)] : [];
    needs.push({ choices: [...precise.map((names) => ({ ...rule, columns: names })), rule, whole], chosen });
  }
  return needs;
}

function onlyWholeRelation(relation: Relation): RuleChoices {
  return { choices: [wholeRelation(relation)], chosen: undefined };
}

function guardedRule(appearance: Appearance, chosen: GuardChoice, needsLookup: ReadonlySet<string>): SharedRule {
  const { target, ranged } = chosen;
  const nameOf = ({ database, name }: TableName): TableName => ({ database, name });
  const parts = chosen.parts.map(({ on, byDate }, at) =>
    target.kind === "exact"
      ? { table: nameOf(appearance.table), column: target.columns[at]?.name ?? "", byDate }
      : { table: nameOf(on.source.table), column: on.column.name, byDate },
  );
  const rule = { ...wholeRelation(appearance.table), parts, ranged };
  if (target.kind === "exact") return rule;
  const lookup = {
    sql: target.sql,
    inputs: target.inputs.map(({ name }) => name),
    carried: [...target.carried],
    joins: [...target.via],
    via: target.via.filter((table) => needsLookup.has(tableId(table))),
  };
  return { ...rule, lookup };
}

function whyUnfit(relation: Relation, never: readonly TablePattern[]): Advice | undefined {
  const name = displayName(relation);
  if (never.some((pattern) => tablePattern(pattern).test(tableId(relation))))
    return { why: `It reads ${name}, which is in sql.never.`, fix: "Take the table out of sql.never." };
  if (relation.kind === "table") {
    // In any other engine a write shows before its transaction commits, or a restart may empty the table.
    if (relation.engine === "InnoDB") return undefined;
    return { why: `It reads ${name}, which is a ${relation.engine} table.`, fix: "Convert the table to InnoDB." };
  }
  const tokens = [...tokenizeAs(DEFAULT_DIALECT, relation.sql)];
  const { changing } = callsIn(tokens, tokens.map(keyword), undefined);
  return changing ? { why: `It reads the view ${name}, which calls ${changing}.`, fix: PASS_THE_VALUE } : undefined;
}

/** The schema under the client's database and dialect. Its zone can be any, so no TIMESTAMP can name a guard. */
function asClientSees(catalog: Catalog, { database, dialect }: ShapeText): Catalog {
  const type = { kind: "opaque", why: "is in each session's own zone" } as const;
  return {
    database,
    dialect,
    timeZone: catalog.timeZone,
    settings: catalog.settings,
    describe: (sql) => catalog.describe(sql),
    matching: (pattern) => catalog.matching(pattern),
    isFunction: (name) => catalog.isFunction(name),
    routine: (kind, name) => catalog.routine(kind, name),
    sideEffects: (name) => catalog.sideEffects(name),
    async relation(name) {
      const relation = await catalog.relation(name);
      const columns = relation?.columns.map((column) =>
        column.dataType === "timestamp" ? { ...column, type } : column,
      );
      return relation && columns && { ...relation, columns };
    },
  };
}
