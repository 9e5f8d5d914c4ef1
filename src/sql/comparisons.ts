import mysqlDialect from "node-sql-parser/build/mysql.js";
import { isSubquery } from "./query.ts";
import { isColumnName, type Node, split } from "./tree.ts";

/** Two bare operands, each a column's name or a parameter. */
export interface Comparison {
  readonly left: Node;
  readonly right: Node;
  /** Whether it asks for equality, alone or as one choice of an IN. */
  readonly equates: boolean;
  /** Whether the two are equal whenever the whole condition is true. */
  readonly certain: boolean;
}

interface Parsed {
  readonly type: string;
  readonly operator?: string;
  readonly left?: Parsed;
  readonly right?: Parsed;
  readonly column?: string;
  readonly value?: string | Parsed[];
}

const OPERATORS = new Set(["=", "<", ">", "!", ",", "IN", "LIKE", "BETWEEN", "AND"]);
const parser = new mysqlDialect.Parser();

/** The comparisons of a condition, outside its subqueries. */
export function comparisonsIn(nodes: readonly Node[], certain = true): Comparison[] {
  const [only] = nodes;
  if (nodes.length === 1 && only?.kind === "group") return isSubquery(only) ? [] : comparisonsIn(only.nodes, certain);
  // END is not reserved, so everything from the first CASE to the last END is taken as one piece.
  const words = nodes.map(({ word }) => word);
  const [opens, closes] = [words.indexOf("CASE"), words.lastIndexOf("END")];
  const inCase = (index: number): boolean => opens >= 0 && index > opens && index < closes;

  // "|" is half of "||". OR binds more loosely than all else, so it makes every comparison here a mere possibility.
  const choices = split(nodes, ({ word }) => word === "OR" || word === "XOR" || word === "|");
  if (words.some((word, index) => /^(OR|XOR|\|)$/.test(word) && !inCase(index))) {
    return choices.flatMap((choice) => comparisonsIn(choice, false));
  }
  let betweens = 0;
  const terms = split(nodes, ({ word }, index) => {
    if (inCase(index)) return false;
    if (word === "BETWEEN") betweens++;
    if (word !== "AND") return false;
    return betweens === 0 || betweens-- < 0;
  });
  return terms.length > 1 ? terms.flatMap((term) => comparisonsIn(term, certain)) : readTerm(nodes, certain);
}

/** Only names, parameters and comparison operators reach the parser, so there is nothing that it could overlook. */
function readTerm(term: readonly Node[], certain: boolean): Comparison[] {
  const operands: Node[] = [];
  const print = (node: Node): string => {
    if (node.kind === "group") return `(${node.nodes.map(print).join("")})`;
    if (OPERATORS.has(node.word)) return node.kind === "symbol" ? node.word : ` ${node.word} `;
    if (node.kind === "param" || isColumnName(node)) return ` c${operands.push(node) - 1} `;
    return node.kind === "string" || /^\d/.test(node.word) ? " 0 " : "\0";
  };
  const text = term.map(print).join("");
  const parsed = operands.length < 2 || text.includes("\0") ? undefined : parseCondition(text);
  if (!parsed?.left || !parsed.right) return [];

  const listOf = (side: Parsed): Parsed[] => (Array.isArray(side.value) ? side.value : [side]);
  const operandOf = (side: Parsed | undefined): Node | undefined =>
    side?.type === "column_ref" ? operands[Number(side.column?.slice(1))] : undefined;
  const [lefts, rights] = [listOf(parsed.left), listOf(parsed.right)];
  const equates = parsed.operator === "=" || parsed.operator === "IN";
  return rights.flatMap((side, index) => {
    const [left, right] = [operandOf(lefts[lefts.length === 1 ? 0 : index]), operandOf(side)];
    return left && right
      ? [{ left, right, equates, certain: certain && equates && lefts.length === rights.length }]
      : [];
  });
}

function parseCondition(text: string): Parsed | undefined {
  try {
    return (parser.astify(`SELECT 1 FROM t WHERE ${text}`) as unknown as { where: Parsed }).where;
  } catch {
    return undefined;
  }
}
