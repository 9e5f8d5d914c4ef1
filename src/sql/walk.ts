import type { Block, Expression, From, Query, QueryBody } from "./syntax.ts";

/**
 * Yields every node of the expressions, from left to right. A subquery is always yielded as a node, but the expressions
 * inside it only with "enter".
 */
export function* descend(
  expressions: readonly Expression[],
  subqueries: "enter" | "skip" = "skip",
): Generator<Expression> {
  // A long sum is a deep tree, on which recursion could overflow the call stack. So this keeps a stack of its own.
  const pending = expressions.toReversed();
  for (let node = pending.pop(); node; node = pending.pop()) {
    yield node;
    const children = node.kind === "subquery" && subqueries === "enter" ? expressionsOf(node.query) : childrenOf(node);
    for (const child of children.toReversed()) pending.push(child);
  }
}

export function childrenOf(node: Expression): readonly Expression[] {
  switch (node.kind) {
    case "column":
    case "param":
    case "literal":
    case "subquery":
      return [];
    case "logical":
      return node.operands;
    case "unary":
    case "is":
    case "collate":
      return [node.operand];
    case "comparison":
    case "binary":
      return [node.left, node.right];
    case "predicate":
      return [node.operand, ...node.others];
    case "case":
      return present([node.operand, ...node.branches.flatMap(({ when, result }) => [when, result]), node.otherwise]);
    case "call":
      return present([...node.args, node.window]);
    case "interval":
      return [node.amount];
    case "row":
      return node.items;
    case "opaque":
      return node.parts;
  }
}

/** The expressions of a block's own clauses, without those of its FROM. */
export function clausesOf({ items, where, groupBy, having, windows, orderBy }: Block): Expression[] {
  const values = items.map((item) => (item.kind === "value" ? item.value : undefined));
  const keys = [...groupBy, ...orderBy].map(({ value }) => value);
  return present([...values, where, having, windows, ...keys]);
}

/** The outermost expressions of a query and of all its parts, derived and common tables included. */
export function expressionsOf(part: QueryBody | From): Expression[] {
  switch (part.kind) {
    case "query":
      return [...bodiesOf(part).flatMap(expressionsOf), ...part.orderBy.map(({ value }) => value)];
    case "block":
      return [...(part.from ? expressionsOf(part.from) : []), ...clausesOf(part)];
    case "set":
      return [part.left, part.right].flatMap(expressionsOf);
    case "join":
      return present([...[part.left, part.right].flatMap(expressionsOf), part.on]);
    case "derived":
      return expressionsOf(part.query);
    case "values":
      return [part.rows];
    case "json-table":
      return [part.args];
    case "named":
      return [];
  }
}

function bodiesOf({ commonTables, body }: Query): QueryBody[] {
  return [...commonTables.map(({ query }) => query), body];
}

function present(expressions: readonly (Expression | undefined)[]): Expression[] {
  return expressions.filter((expression) => expression !== undefined);
}
