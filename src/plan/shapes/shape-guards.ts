import { isUtf8 } from "node:buffer";
import { canonical } from "../../schema/canonical.ts";
import { isAscii } from "../../sql/byte-text.ts";
import { indexOfParam, type Literal, withoutPadding } from "../../sql/literals.ts";
import type { SharedDefinition } from "../definition.ts";
import { dependencyOf, type GuardChoice } from "../guards/choice.ts";
import { ANY_ROW, type Guard, type Guarding, guardsOfRead } from "../guards/guards.ts";
import { listOfItems } from "../lists.ts";
import { storableValue } from "../query/conversions.ts";
import type { ParamFact } from "../query/facts.ts";

/** A shared rule on which a shape's entries depend, and the comparisons that name its guards. */
export interface RuleUse {
  readonly definition: SharedDefinition;
  /** Undefined if they depend on all rows. */
  readonly chosen: GuardChoice | undefined;
}

/** The values of one read. */
export interface Arguments {
  /** The literals of each parameter. */
  readonly params: readonly (readonly Literal[])[];
  /** Whether strings reach MySQL as UTF-8, with nothing lost. Otherwise only ASCII can be read. */
  readonly isUtf8: boolean;
}

/** The guards of one rule that a read depends on. With any doubt about a value, that is the one for all rows. */
export function guardsOfUse({ definition, chosen }: RuleUse, args: Arguments): Guard[] {
  if (!chosen) return [ANY_ROW];
  const { equals, from, to } = chosen;
  const literalsOf = (fact: ParamFact | undefined): readonly Literal[] =>
    withoutPadding((fact && args.params[indexOfParam(fact.param.name)]) ?? []);
  // MySQL compares all items of a list, or both ends of a range, in one type. For mixed ones that is not the column's.
  const together = [...equals.map(literalsOf), [...literalsOf(from), ...literalsOf(to)]];
  if (together.some((literals) => literals.some(({ kind }) => kind !== literals[0]?.kind))) return [ANY_ROW];

  const facts = [...equals, from, to].filter((fact) => fact !== undefined);
  const values = facts.map((fact) => literalsOf(fact).map((literal) => valueOf(fact, literal, args.isUtf8)));
  if (values.flat().includes(undefined)) return [ANY_ROW];
  const guards = guardsOfRead(
    { ...(definition.guarding as Guarding), dependencies: [dependencyOf(chosen, 0)] },
    facts.map(({ param, on }) => ({ name: param.name, type: on.column.type, selects: true, list: true })),
    values.map((items) => listOfItems(items as string[])),
  );
  return guards ?? [ANY_ROW];
}

/** The canonical text of a literal, if it reads exactly as a value of the column's type. */
function valueOf({ on: { column }, byDate, param }: ParamFact, literal: Literal, utf8: boolean): string | undefined {
  if (literal.kind === "unknown" || literal.kind === "null") return undefined;
  const { kind, text } = literal;
  if (param.encoding) return kind === "string" ? text : undefined;
  if (byDate) return kind === "string" || kind === "temporal" ? text : undefined;
  const { type } = column;
  if (kind === "temporal") return type.kind === "date" || type.kind === "datetime" ? canonical(type, text) : undefined;

  // MySQL compares a column with a double as a double, in which a long decimal may equal a whole number.
  if (kind === "double") return type.kind === "integer" ? canonical(type, text) : undefined;

  const bytes = Buffer.from(text, "latin1");
  if (kind === "string" && !isAscii(text) && !utf8) return undefined;
  if (type.kind === "binary") return kind === "number" ? undefined : canonical(type, bytes.toString("hex"));
  return kind === "bytes" || !isUtf8(bytes) ? undefined : storableValue(column, { type: kind, text: bytes.toString() });
}
