import { lastPart, type Name } from "../../sql/syntax.ts";
import type { SourceColumn } from "./facts.ts";

/** A column of something in a FROM clause. */
export interface Field {
  /**
   * The field's name. It is undefined when MySQL makes one up, as for an expression with no alias, and the field may
   * then have any name.
   */
  readonly name: string | undefined;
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

/** The names that an expression can use at one place in a query. */
export interface Scope {
  readonly ranges: readonly Range[];
  /** The fields that a name with no qualifier may mean. */
  readonly fields: readonly Field[];
  /** The block's own select list. A subquery in that list can name its items, if no table of the block has the name. */
  readonly aliases?: readonly Field[];
  /** The enclosing query, for a correlated subquery. */
  readonly outer?: Scope;
}

export function sameName(a: string | undefined, b: string): boolean {
  return a?.toLowerCase() === b.toLowerCase();
}

/** Folds case and accents, since some servers ignore both when they look up a column. */
export function foldName(name: string): string {
  return name.normalize("NFD").replace(/\p{M}/gu, "").toUpperCase();
}

function mayBeNamed({ name }: Field, wanted: string): boolean {
  return name === undefined || foldName(name) === foldName(wanted);
}

/**
 * Makes a field about whose values nothing is known. Its `use` does nothing, because the columns that it is computed
 * from are marked as used where it is defined.
 */
export function opaqueField(name: string | undefined): Field {
  return { name, origin: undefined, use: () => {} };
}

/** Returns a copy of the field on which a condition proves nothing about the column behind it. */
export function withoutOrigin(field: Field): Field {
  return { ...field, origin: undefined };
}

export function useAll(fields: readonly Field[]): void {
  for (const field of fields) field.use();
}

/** Finds the field that a name means, looking from the innermost query outwards. Returns undefined if in any doubt. */
export function resolve(scope: Scope, name: Name): Field | undefined {
  const column = lastPart(name);
  for (let level: Scope | undefined = scope; level; level = level.outer) {
    const qualifier = name.slice(0, -1);
    const ranges = rangesOf(level, qualifier);
    const fields = qualifier.length === 0 ? level.fields : ranges.flatMap((range) => range.fields);
    // Had a field with a made-up name matched as well, MySQL would have refused the query as ambiguous.
    const found = fields.filter((field) => sameName(field.name, column));
    if (found.length > 0 || ranges.length > 0) {
      // Whether "S" means the alias "s" depends on the server.
      return found.length === 1 && ranges.every(({ alias }) => alias === lastPart(qualifier)) ? found[0] : undefined;
    }
    const others = qualifier.length === 0 ? [...fields, ...(level.aliases ?? [])] : [];
    if (others.some((field) => mayBeNamed(field, column))) return undefined;
  }
  return undefined;
}

/** Finds the ranges that a qualifier, such as `shop.goods`, may stand for. It does not look in enclosing queries. */
export function rangesOf(scope: Pick<Scope, "ranges">, qualifier: Name): Range[] {
  const [alias, database] = qualifier.toReversed();
  return scope.ranges.filter(
    (range) =>
      alias !== undefined &&
      sameName(range.alias, alias) &&
      (database === undefined || range.database === undefined || sameName(range.database, database)),
  );
}

/** Whether the name may mean a field of this scope itself. */
export function mayBelongTo(scope: Scope, name: Name): boolean {
  if (name.length > 1) return rangesOf(scope, name.slice(0, -1)).length > 0;
  return scope.fields.some((field) => mayBeNamed(field, lastPart(name)));
}

/** Marks as used each field that one of the names could mean. */
export function useNamed(fields: readonly Field[], names: readonly Name[]): void {
  const columns = new Set(names.map((name) => foldName(lastPart(name))));
  // _rowid is another name for a table's integer primary key.
  useAll(fields.filter(({ name }) => columns.has("_ROWID") || (name !== undefined && columns.has(foldName(name)))));
}

/**
 * Marks as used every field that one of the names could mean, ignoring scopes. That way the set of columns that matter
 * does not depend on `resolve`, and a name that it cannot resolve still counts.
 */
export function useMentioned(ranges: readonly Range[], names: readonly Name[]): void {
  const distinct = [...new Map(names.map((name) => [name.join("\0"), name])).values()];
  for (const range of ranges) {
    const reaches = (name: Name): boolean =>
      name.length === 1 || rangesOf({ ranges: [range] }, name.slice(0, -1)).length > 0;
    useNamed(range.fields, distinct.filter(reaches));
  }
}
