// Finds out whether a change to a row can be followed by reading a few members of a set, and not the whole set.
//
// The query is analysed once more, as if the member were a part of the key. A table whose rows then hold the member
// cannot change any other member. That rules out a LIMIT, a rank and the like, as it does for any other parameter.

import { hasMembers } from "../../config/collections.ts";
import type { AppCache } from "../../config/config.ts";
import { type Catalog, type Column, comparesAlike, tableId, type ValueType } from "../../schema/table.ts";
import { parseSelect, type Select } from "../../sql/select.ts";
import { MEMBER, type Members, type Rule } from "../definition.ts";
import { type Analysis, type Appearance, analyse } from "../query/analyse.ts";

export interface ByMember {
  readonly members: Members;
  /** The same rules, of which some now also name the member. */
  readonly rules: readonly Rule[];
}

export async function deriveMembers(
  cache: AppCache,
  select: Select,
  rules: readonly Rule[],
  whole: Analysis,
  catalog: Catalog,
): Promise<ByMember | undefined> {
  const query = select.pieces.map((piece, at) => (at === 0 ? piece : `:${select.slots[at - 1]}${piece}`)).join("");
  // A hint such as SET_VAR counts only in the outermost SELECT.
  if (!hasMembers(cache.type) || cache.key.params.includes(MEMBER) || query.includes("/*+")) return undefined;
  const where = (test: string): string => `SELECT * FROM (${query}\n) AS collection WHERE \`member\` ${test}`;
  const ofSome = parseSelect(where(`IN (:${MEMBER})`), catalog.dialect);
  if (typeof ofSome === "string" || typeof (await catalog.describe(ofSome.sql)) === "string") return undefined;
  const { bindings, types, obscurity } = await analyse(
    where(`= :${MEMBER}`),
    [...cache.key.params, MEMBER],
    [],
    catalog,
  );
  const type = types.get(MEMBER);
  if (!type || obscurity) return undefined;

  const keepsSpelling = keepsSpellings(whole, catalog);
  const narrowed = rules.map((rule) => {
    const appearances = bindings.filter(({ table }) => tableId(table) === tableId(rule.table));
    const [column, ...others] = appearances.map((appearance) => memberColumn(appearance, type, keepsSpelling));
    return column && others.every((other) => other?.name === column.name) ? withMember(rule, column) : rule;
  });
  return { members: { select: ofSome, type }, rules: narrowed };
}

/** The column whose text is the member's, exactly as Redis holds it. */
function memberColumn({ params, equated }: Appearance, type: ValueType, keepsSpelling: boolean): Column | undefined {
  const column = params.get(MEMBER);
  if (!column || column.perSession || !comparesAlike(column.type, type)) return undefined;
  if (type.kind === "integer" || type.kind === "binary") return column;
  // A joined row's `bob` may stand for the member `Bob`, so only the selected column itself will do.
  const isSelected = equated.some((test) => test.param === MEMBER && test.column === column);
  return type.kind === "text" && isSelected && keepsSpelling ? column : undefined;
}

/** Whether each text comes out as its row has it. Grouping picks one spelling for all that are equal. */
function keepsSpellings({ onlyBlock }: Analysis, { settings }: Catalog): boolean {
  if (!onlyBlock || onlyBlock.distinct || onlyBlock.groupBy.length > 0) return false;
  return !settings.sql_mode.includes("PAD_CHAR_TO_FULL_LENGTH");
}

function withMember(rule: Rule, column: Column): Rule {
  const { target } = rule;
  const why = `${rule.why} Only the member in ${column.name} is read again.`;
  if (target.kind === "flush") return rule;
  if (target.kind === "exact") return { ...rule, why, target: { ...target, narrowedBy: column } };
  const lookup = { ...target, inputs: [...target.inputs, column], carried: [...target.carried, MEMBER] };
  return { ...rule, why, target: lookup };
}
