import type { Expression } from "./syntax.ts";

export type Operand = Extract<Expression, { kind: "column" | "param" }>;

/** Two bare operands that a condition compares. */
export interface Comparison {
  readonly left: Operand;
  readonly right: Operand;
  /** Whether it asks for equality, alone or as one choice of an IN. */
  readonly equates: boolean;
  /** Whether the two are equal whenever the whole condition is true. */
  readonly certain: boolean;
}

/**
 * Finds the plain comparisons that a condition joins with AND, OR and XOR. A comparison gives its parameter the type of
 * the column, and a request with a value of another type is then refused. That would be wrong for a comparison that is
 * negated or has something computed in it, so those are left out.
 */
export function comparisonsIn(condition: Expression): Comparison[] {
  if (condition.kind === "logical") {
    const comparisons = condition.operands.flatMap(comparisonsIn);
    if (condition.operator === "AND") return comparisons;
    // An OR or an XOR can be true while any one of its operands is false.
    return comparisons.map((comparison) => ({ ...comparison, certain: false }));
  }
  if (condition.kind === "comparison") {
    const { left, right, operator } = condition;
    const equates = operator === "=";
    return compare(itemsOf(left), itemsOf(right), { equates, certain: equates });
  }
  if (condition.kind !== "predicate" || condition.negated) return [];
  const { operator, operand, others } = condition;
  const comparesValues = operator === "IN" || operator === "BETWEEN" || (operator === "LIKE" && others.length === 1);
  if (!comparesValues) return [];
  const repeated = others.map(() => operand);
  const equates = operator === "IN";
  return compare(repeated, others, { equates, certain: equates && others.length === 1 });
}

function itemsOf(side: Expression): readonly Expression[] {
  return side.kind === "row" ? side.items : [side];
}

/** Pairs the two lists by position. */
function compare(
  lefts: readonly Expression[],
  rights: readonly Expression[],
  { equates, certain }: Pick<Comparison, "equates" | "certain">,
): Comparison[] {
  if (lefts.length !== rights.length || !lefts.every(isPlain) || !rights.every(isPlain)) return [];
  return lefts.flatMap((left, index) => {
    const right = rights[index];
    return isOperand(left) && isOperand(right) ? [{ left, right, equates, certain }] : [];
  });
}

function isOperand(node: Expression | undefined): node is Operand {
  return node?.kind === "column" || node?.kind === "param";
}

/** Whether the node is a column, a parameter, a string or a whole number. */
function isPlain(node: Expression): boolean {
  if (node.kind !== "literal") return isOperand(node);
  return node.type === "string" || (node.type === "number" && !node.text.includes("."));
}
