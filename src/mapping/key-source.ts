import { comparesAlike } from "../schema/table.ts";
import { aggregated } from "../sql/calls.ts";
import { descend, toTree } from "../sql/tree.ts";
import type { KeySource, Param } from "./definition.ts";
import type { Analysis } from "./query/analyse.ts";

/** Types that sort as they compare, so that a scan in pages skips nothing. An ENUM does not. */
const PAGEABLE = /^((tiny|small|medium|big)?int|decimal|date|datetime|(var)?(char|binary))$/;

/** The query's first table, if no result can have a row without one of its rows. Otherwise why not, as a sentence. */
export function findKeySource(query: string, params: readonly Param[], analysis: Analysis): KeySource | string {
  const pairs = [...descend(toTree(query))];
  const count = (...words: string[]): number =>
    pairs.filter(([node, next]) => words.includes(node.word) && !(node.word === "RIGHT" && next?.kind === "group"))
      .length;
  if (
    analysis.obscurity ||
    count("SELECT") > 1 ||
    count("WITH", "RIGHT") > 0 ||
    analysis.relations.some(({ kind }) => kind === "view")
  ) {
    return "The query has a subquery, a UNION, a RIGHT JOIN, a view or a stored function.";
  }
  if (count("GROUP") === 0 && pairs.some((pair) => aggregated(...pair))) {
    return "The query aggregates without GROUP BY, so every key has a row.";
  }
  const [first] = analysis.bindings;
  const selecting = params.filter((param) => param.selects);
  const columns = selecting.flatMap(({ name, type }) => {
    const column = first?.params.get(name);
    return column && comparesAlike(column.type, type) && PAGEABLE.test(column.dataType) ? [column] : [];
  });
  if (first && columns.length > 0 && columns.length === selecting.length) return { table: first.table, columns };
  return "The query's first table does not hold the key in columns of numbers, dates, CHAR or BINARY.";
}
