import type { Expression } from "../../src/sql/syntax.ts";

/** Prints a tree with parentheses around every operator, so that the text means the same under any precedence. */
export function printExpression(node: Expression): string {
  const all = (nodes: readonly Expression[]) => nodes.map(printExpression);
  switch (node.kind) {
    case "column":
      return node.name.join(".");
    case "param":
      return `:${node.name}`;
    case "literal":
      return node.type === "string" ? `_utf8mb4 X'${Buffer.from(node.text).toString("hex")}'` : node.text;
    case "logical":
      return `(${all(node.operands).join(` ${node.operator} `)})`;
    case "unary":
      return `(${node.operator} ${printExpression(node.operand)})`;
    case "comparison":
    case "binary": {
      const sides = all([node.left, node.right]);
      return node.operator === "||" ? `CONCAT(${sides.join(", ")})` : `(${sides.join(` ${node.operator} `)})`;
    }
    case "is":
      return `(${printExpression(node.operand)} IS ${node.negated ? "NOT " : ""}${node.test})`;
    case "predicate": {
      const others = all(node.others);
      const rest =
        node.operator === "IN"
          ? `(${others.join(", ")})`
          : others.join(node.operator === "LIKE" ? " ESCAPE " : " AND ");
      return `(${printExpression(node.operand)} ${node.negated ? "NOT " : ""}${node.operator} ${rest})`;
    }
    case "case": {
      const branches = node.branches.map(({ when, result }) => `WHEN ${all([when, result]).join(" THEN ")}`);
      const parts = [node.operand && printExpression(node.operand), ...branches];
      return `CASE ${parts.filter(Boolean).join(" ")}${node.otherwise ? ` ELSE ${printExpression(node.otherwise)}` : ""} END`;
    }
    case "call":
      return `${node.name.join(".")}(${all(node.args).join(", ")})`;
    case "collate":
      return `(${printExpression(node.operand)} COLLATE ${node.collation})`;
    case "interval":
      return `INTERVAL ${printExpression(node.amount)} ${node.unit}`;
    case "row":
      return `(${all(node.items).join(", ")})`;
    case "subquery":
      return "<subquery>";
    case "opaque":
      return `<opaque ${all(node.parts).join(" ")}>`;
  }
}
