import type { Expression, Name } from "../../sql/syntax.ts";
import type { TestOperator } from "../filter.ts";
import type { ConstantFact, Fact, FactGroup, ParamUse, SourceColumn } from "./facts.ts";

// Turns a condition into what it certainly says about the rows for which it is true. Whatever is not understood says
// nothing, so the facts may hold for a row that the condition rejects, and never the other way round.

export interface FactContext {
  readonly columnOf: (name: Name) => SourceColumn | undefined;
  /** The catalog prints a view's strings inexactly, so only plain ones can be relied on there. */
  readonly inView: boolean;
}

type Comparator = Exclude<TestOperator, "null" | "not-null">;

const NOTHING: Fact = { kind: "and", facts: [] };
const NEGATED: Readonly<Record<string, Comparator>> = {
  "=": "<>",
  "<>": "=",
  "<": ">=",
  "<=": ">",
  ">": "<=",
  ">=": "<",
};
const MIRRORED: Readonly<Record<Comparator, Comparator>> = {
  "=": "=",
  "<>": "<>",
  "<": ">",
  "<=": ">=",
  ">": "<",
  ">=": "<=",
};
const RELATIONS = { "=": "equals", "<>": undefined, "<": "to", "<=": "to", ">": "from", ">=": "from" } as const;
const ZERO = { type: "number", text: "0" } as const;

/**
 * What holds if the condition is true, or with `negated` if it is false. A comparison with NULL is neither, so a negated
 * comparison is simply the opposite one.
 */
export function factsOf(condition: Expression, context: FactContext, negated = false): Fact {
  const all = (facts: Fact[]): Fact => ({ kind: negated ? "or" : "and", facts });
  switch (condition.kind) {
    case "logical": {
      if (condition.operator === "XOR") return NOTHING;
      const facts = condition.operands.map((operand) => factsOf(operand, context, negated));
      return { kind: (condition.operator === "AND") !== negated ? "and" : "or", facts };
    }
    case "unary":
      return condition.operator === "NOT" ? factsOf(condition.operand, context, !negated) : NOTHING;
    case "column": {
      const on = context.columnOf(condition.name);
      return on ? { kind: "constant", on, operator: negated ? "=" : "<>", literal: ZERO } : NOTHING;
    }
    case "is":
      return factsOfIs(condition, context, negated !== condition.negated);
    case "predicate":
      return factsOfPredicate(condition, context, negated !== condition.negated);
    case "comparison": {
      const { left, right } = condition;
      const opposite = NEGATED[condition.operator];
      if (opposite === undefined) return NOTHING;
      const operator = negated ? opposite : (condition.operator as Comparator);
      if (left.kind !== "row" || right.kind !== "row") return compare(left, operator, right, context);
      const pairs = left.items.map((item, index) => compareInRow(item, operator, right.items[index] ?? item, context));
      if (condition.operator === "=") return all(pairs);
      // Rows are ordered by their first items, and by the others only where those are equal.
      const [[first], [other]] = [left.items, right.items];
      const bound = ({ "<": "<=", "<=": "<=", ">": ">=", ">=": ">=" } as Record<string, Comparator>)[operator];
      return first && other && bound ? compareInRow(first, bound, other, context) : NOTHING;
    }
    default:
      return NOTHING;
  }
}

function factsOfIs(
  { operand, test }: Extract<Expression, { kind: "is" }>,
  context: FactContext,
  negated: boolean,
): Fact {
  if (test === "TRUE" || test === "FALSE") return negated ? NOTHING : factsOf(operand, context, test === "FALSE");
  const on = operand.kind === "column" ? context.columnOf(operand.name) : undefined;
  return on ? { kind: "constant", on, operator: negated ? "not-null" : "null" } : NOTHING;
}

function factsOfPredicate(
  { operator, operand, others }: Extract<Expression, { kind: "predicate" }>,
  context: FactContext,
  negated: boolean,
): Fact {
  const group = (kind: FactGroup["kind"], comparators: readonly Comparator[]): Fact => ({
    kind,
    facts: others.map((other, index) =>
      compare(operand, comparators[index % comparators.length] as Comparator, other, context),
    ),
    inOneType: true,
  });
  if (operator === "IN") return negated ? group("and", ["<>"]) : group("or", ["="]);
  if (operator !== "BETWEEN") return NOTHING;
  return negated ? group("or", ["<", ">"]) : group("and", [">=", "<="]);
}

/** Inside a row, MySQL may compare a TIME as text, in which '100:00:00' is less than '10:00:00'. */
function compareInRow(left: Expression, operator: Comparator, right: Expression, context: FactContext): Fact {
  const fact = compare(left, operator, right, context);
  return "on" in fact && fact.on.column.type.kind === "time" ? NOTHING : fact;
}

function compare(left: Expression, operator: Comparator, right: Expression, context: FactContext): Fact {
  return (
    compareColumn(left, operator, right, context) ?? compareColumn(right, MIRRORED[operator], left, context) ?? NOTHING
  );
}

function compareColumn(
  side: Expression,
  operator: Comparator,
  other: Expression,
  context: FactContext,
): Fact | undefined {
  const [dated] = argumentsOf(side, "DATE");
  const column = dated ?? side;
  const on = column.kind === "column" ? context.columnOf(column.name) : undefined;
  if (!on) return undefined;
  const [param, relation] = [paramOf(other), RELATIONS[operator]];
  if (param && relation) return { kind: "param", on, byDate: dated !== undefined, relation, param };
  const literal = dated ? undefined : literalOf(other, context);
  return literal && { kind: "constant", on, operator, literal };
}

function paramOf(node: Expression): ParamUse | undefined {
  if (node.kind === "param") return { name: node.name };
  const [hex] = argumentsOf(node, "UNHEX");
  if (hex?.kind === "param") return { name: hex.name, encoding: "hex" };
  const [uuid, swap] = argumentsOf(node, "UUID_TO_BIN");
  const flag = swap === undefined ? "0" : swap.kind === "literal" && swap.type !== "string" ? swap.text : "";
  if (uuid?.kind !== "param" || !/^(0|1|TRUE|FALSE)$/.test(flag)) return undefined;
  return { name: uuid.name, encoding: flag === "1" || flag === "TRUE" ? "swapped-uuid" : "uuid" };
}

function literalOf(node: Expression, { inView }: FactContext): ConstantFact["literal"] {
  if (
    node.kind === "unary" &&
    node.operator === "-" &&
    node.operand.kind === "literal" &&
    node.operand.type === "number"
  )
    return { type: "number", text: `-${node.operand.text}` };
  if (node.kind !== "literal" || node.type === "null") return undefined;
  if (node.type === "boolean") return { type: "number", text: node.text === "TRUE" ? "1" : "0" };
  return inView && !/^[\w .:-]*$/.test(node.text) ? undefined : node;
}

function argumentsOf(node: Expression, word: string): readonly Expression[] {
  return node.kind === "call" && node.word === word ? node.args : [];
}
