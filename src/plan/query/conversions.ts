import { canonical } from "../../schema/canonical.ts";
import { isOrdered } from "../../schema/order.ts";
import type { Column, ValueType } from "../../schema/table.ts";
import { comparesAlike } from "../../schema/table.ts";
import type { ConstantFact, FactGroup, ParamFact } from "./facts.ts";

// Tells whether MySQL compares a constant or a parameter as a value of the column's type. Otherwise it converts or rounds
// one of the two, in a way that depends on the server and on the query plan, and the comparison proves nothing.

type ParamTypes = ReadonlyMap<string, ValueType>;

export function paramFits({ on, byDate, relation, param }: ParamFact, types: ParamTypes): boolean {
  const { type } = on.column;
  const paramType = types.get(param.name);
  // A parameter with no type of its own reaches MySQL as the text that the reader sent.
  if (param.encoding) return !byDate && !paramType && type.kind === "binary" && relation === "equals";
  if (byDate) return (type.kind === "date" || type.kind === "datetime") && (!paramType || paramType.kind === "date");
  return paramType !== undefined && comparesAlike(paramType, type) && (relation === "equals" || isOrdered(type));
}

/** The constant as a text that compares with the column's canonical ones. Undefined if MySQL may see it otherwise. */
export function constantOf(fact: ConstantFact): string | undefined {
  const { on, operator, literal } = fact;
  if (operator === "=" || operator === "<>") return storableValueOf(fact);
  if (!isOrdered(on.column.type)) return undefined;
  // A limit may lie between two values, as in `n < 2.5`. To look for an equal one in an index, a server may round it.
  const isLimit =
    isNumeric(on.column.type) && literal?.type === "number" && /^-?\d{1,30}(\.\d{1,30})?$/.test(literal.text);
  return isLimit ? literal.text : storableValueOf(fact);
}

/** One operand of another type in an IN or a BETWEEN changes how all the others are compared. */
export function mayCompareOtherwise({ facts, inOneType }: FactGroup, types: ParamTypes): boolean {
  if (!inOneType) return false;
  const onlyStrings = facts.every((fact) => fact.kind === "constant" && fact.literal?.type === "string");
  return facts.some((fact) => {
    if (fact.kind === "param") return !paramFits(fact, types);
    if (fact.kind !== "constant" || storableValueOf(fact) === undefined) return true;
    // Beside a string, numbers are compared as doubles, and the others may be too long for one.
    return !onlyStrings && isNumeric(fact.on.column.type) && fact.literal?.type === "string";
  });
}

function isNumeric({ kind }: ValueType): boolean {
  return kind === "integer" || kind === "decimal";
}

/** The constant's canonical text, if it is a value that the column can hold. */
function storableValueOf({ on, literal }: ConstantFact): string | undefined {
  return literal && storableValue(on.column, literal);
}

export function storableValue(
  { type, dataType }: Column,
  literal: NonNullable<ConstantFact["literal"]>,
): string | undefined {
  const { text } = literal;
  switch (type.kind) {
    case "integer":
    case "decimal": {
      // A string may be compared as a double, which is exact for a short integer.
      const isShort = type.kind === "integer" && dataType !== "bit" && /^-?\d{1,15}$/.test(text);
      return literal.type === "number" || isShort ? canonical(type, text) : undefined;
    }
    case "year":
      return /^\d{4}$/.test(text) && text !== "0000" ? canonical(type, text) : undefined;
    case "binary":
    case "opaque":
      return undefined;
    default:
      return literal.type === "string" ? canonical(type, text) : undefined;
  }
}
