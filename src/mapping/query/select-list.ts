import { aggregated } from "../../sql/calls.ts";
import { type Block, isSubquery } from "../../sql/query.ts";
import { descend, isColumnName, lastPart, type Name, type Node, splitList } from "../../sql/tree.ts";
import { type Field, opaqueField, rangesOf, resolve, type Scope, sameName } from "./scope.ts";

export interface SelectList {
  readonly fields: Field[];
  /** Whether the fields are certainly in the order of the result's columns. */
  readonly ordered: boolean;
  /** The items that are more than a column. */
  readonly expressions: (readonly Node[])[];
}

/** The fields that a block offers to the query around it. */
export function readSelectList(block: Block, scope: Scope): SelectList {
  const own: Scope = { ranges: scope.ranges, fields: scope.fields };
  const expressions: (readonly Node[])[] = [];
  let ordered = true;
  const fields = block.items.flatMap((item): readonly Field[] => {
    const [first] = item;
    const last = item.at(-1);
    if (first?.word === "*" || (first?.kind === "name" && lastPart(first) === "*")) {
      ordered = false;
      return first.kind === "name" ? rangesOf(own, first).flatMap((range) => range.fields) : scope.fields;
    }
    const name = last?.kind === "name" ? lastPart(last) : last?.kind === "string" ? last.text : "";
    const bare =
      item.length === 1 || (item.length === 2 && isColumnName(last)) || (item.length === 3 && item[1]?.word === "AS");
    const field = bare && isColumnName(first) ? resolve(own, first) : undefined;
    if (!field) expressions.push(item);
    return [{ ...(field ?? opaqueField(name)), name }];
  });

  // These clauses can name a column by its alias or its number.
  if (block.distinct || block.groupBy.length > 0 || block.rest.length > 0) for (const field of fields) field.use();
  const passes = passingFields(block, own, fields);
  return {
    fields: fields.map((field) => (passes(field) ? field : { ...field, origin: undefined })),
    ordered,
    expressions,
  };
}

/** Picks the fields for which filtering the block's result is the same as filtering the rows that it reads. */
function passingFields(block: Block, scope: Scope, fields: readonly Field[]): (field: Field) => boolean {
  const nodes = [...block.items.flat(), ...block.where, ...block.groupBy, ...block.rest];
  const counts = [...descend(nodes)].some(([{ word }]) => /^(OVER|ROWNUM|ROLLUP|CUBE|GROUPING)$/.test(word));
  if (counts || block.limit.length > 0) return () => false;
  if (block.groupBy.length === 0) {
    const collapses = aggregates(nodes, scope);
    return () => !collapses;
  }
  const groups = splitList(block.groupBy).flatMap(([name, ...more]) => {
    const origin = isColumnName(name) && more.length === 0 ? resolve(scope, name)?.origin : undefined;
    const shadowed = (field: Field): boolean =>
      isColumnName(name) && name.parts.length === 1 && sameName(field.name, lastPart(name)) && field.origin !== origin;
    return origin && !fields.some(shadowed) ? [origin] : [];
  });
  return ({ origin }) => origin !== undefined && groups.includes(origin);
}

/** An aggregate in a subquery belongs to this block if it reads this block's columns. */
function aggregates(nodes: readonly Node[], scope: Scope): boolean {
  const isOwn = (name: Name): boolean =>
    rangesOf(scope, name).length > 0 ||
    (name.parts.length === 1 && scope.fields.some((field) => sameName(field.name, lastPart(name))));
  const readsOwn = (args: readonly Node[]): boolean =>
    [...descend(args)].some(([node]) => node.kind === "name" && isOwn(node));
  return (
    [...descend(nodes, (group) => !isSubquery(group))].some((pair) => aggregated(...pair)) ||
    [...descend(nodes)].some((pair) => readsOwn(aggregated(...pair) ?? []))
  );
}
