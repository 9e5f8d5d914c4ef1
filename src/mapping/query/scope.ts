import { lastPart, type Name } from "../../sql/tree.ts";
import type { SourceColumn } from "./reading.ts";

/** A column of something in a FROM clause. */
export interface Field {
  readonly name: string;
  /** The table's column behind it, if a condition on the field is a condition on that column. */
  readonly origin: SourceColumn | undefined;
  /** Records that the field can affect the result. */
  readonly use: () => void;
}

/** A table, view or derived table, under its alias. */
export interface Range {
  readonly alias: string;
  readonly database: string | undefined;
  readonly fields: readonly Field[];
}

export interface Scope {
  readonly ranges: readonly Range[];
  /** What a name with no qualifier may mean. */
  readonly fields: readonly Field[];
  /** The enclosing query, for a correlated subquery. */
  readonly outer?: Scope;
}

export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}

export function opaqueField(name: string): Field {
  return { name, origin: undefined, use: () => {} };
}

/** The field that a name means. Undefined unless that is certain. */
export function resolve(scope: Scope, name: Name): Field | undefined {
  const column = lastPart(name);
  // Two levels up, a name could also mean an alias in the select list between.
  const levels = name.parts.length === 1 ? chain(scope).slice(0, 2) : chain(scope);
  for (const level of levels) {
    const ranges = rangesOf(level, name);
    const fields = name.parts.length === 1 ? level.fields : ranges.flatMap((range) => range.fields);
    const found = fields.filter((field) => sameName(field.name, column));
    if (found.length === 0 && ranges.length === 0) continue;
    // Whether "S" means the alias "s" depends on the server.
    return found.length === 1 && ranges.every(({ alias }) => alias === name.parts.at(-2)) ? found[0] : undefined;
  }
  return undefined;
}

/** The ranges of this scope alone that a qualified name may belong to. */
export function rangesOf(scope: Scope, { parts }: Name): Range[] {
  const [, alias, database] = parts.toReversed();
  return scope.ranges.filter(
    (range) =>
      alias !== undefined &&
      sameName(range.alias, alias) &&
      (database === undefined || range.database === undefined || sameName(range.database, database)),
  );
}

function chain(scope: Scope | undefined): Scope[] {
  return scope ? [scope, ...chain(scope.outer)] : [];
}

/** Uses every field that one of the names could mean, wherever in the statement the two are. */
export function useMentioned(ranges: readonly Range[], names: readonly Name[]): void {
  for (const name of names) {
    const column = lastPart(name);
    for (const { fields } of name.parts.length === 1 ? ranges : rangesOf({ ranges, fields: [] }, name)) {
      for (const field of fields) if (sameName(field.name, column) || sameName(column, "_rowid")) field.use();
    }
  }
}
