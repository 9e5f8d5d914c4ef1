// The syntax tree of a SELECT.

/** A name with all its qualifiers, such as `["shop", "goods", "price"]`. */
export type Name = readonly string[];

/** The tokens that something was read from: `from` is the index of the first, and `to` of the one after the last. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

/** An expression without its place in the statement. Parentheses leave no node. */
export type Shape =
  | { readonly kind: "column"; readonly name: Name }
  | { readonly kind: "param"; readonly name: string }
  | { readonly kind: "literal"; readonly type: "number" | "string" | "boolean" | "null"; readonly text: string }
  /** The parser turns `&&` into AND, and `||` into OR unless the dialect uses it to join strings. */
  | { readonly kind: "logical"; readonly operator: "AND" | "OR" | "XOR"; readonly operands: readonly Expression[] }
  /** NOT (also for `!`), a sign, `~`, BINARY; or EXISTS, ANY or ALL before a subquery. */
  | { readonly kind: "unary"; readonly operator: string; readonly operand: Expression }
  /** The parser turns `!=` into `<>`. */
  | { readonly kind: "comparison"; readonly operator: string; readonly left: Expression; readonly right: Expression }
  /** Arithmetic, bit operators, `||` where it joins strings, and JSON's arrows. */
  | { readonly kind: "binary"; readonly operator: string; readonly left: Expression; readonly right: Expression }
  /** `test` is NULL, TRUE, FALSE or UNKNOWN. */
  | { readonly kind: "is"; readonly operand: Expression; readonly negated: boolean; readonly test: string }
  /** The `others` are the list or the subquery of IN, the bounds of BETWEEN, or a pattern and its ESCAPE. */
  | {
      readonly kind: "predicate";
      readonly operator: "IN" | "BETWEEN" | "LIKE" | "REGEXP" | "SOUNDS LIKE" | "MEMBER OF";
      readonly operand: Expression;
      readonly negated: boolean;
      readonly others: readonly Expression[];
    }
  | {
      readonly kind: "case";
      readonly operand: Expression | undefined;
      readonly branches: readonly { readonly when: Expression; readonly result: Expression }[];
      readonly otherwise: Expression | undefined;
    }
  | {
      readonly kind: "call";
      readonly name: Name;
      /**
       * The function's name in capitals, if it is one bare word. A quoted or qualified name gives "", and means a
       * stored function.
       */
      readonly word: string;
      /** Arguments with keywords among them, as in `CAST(a AS CHAR)`, are one opaque node. */
      readonly args: readonly Expression[];
      /** What follows OVER, for a window function. */
      readonly window: Expression | undefined;
    }
  | { readonly kind: "collate"; readonly operand: Expression; readonly collation: string }
  | { readonly kind: "interval"; readonly amount: Expression; readonly unit: string }
  | { readonly kind: "row"; readonly items: readonly Expression[] }
  | { readonly kind: "subquery"; readonly query: Query }
  /** Text that is not understood, and so proves nothing. `parts` are the columns, calls and subqueries that it may hold. */
  | { readonly kind: "opaque"; readonly parts: readonly Expression[] };

export type Expression = Shape & { readonly span: Span };
export type Call = Extract<Expression, { kind: "call" }>;

export type SelectItem =
  /** `table` is empty for a bare `*`. */
  | { readonly kind: "star"; readonly table: Name }
  /** An expression in the select list. Its span includes the alias. */
  | { readonly kind: "value"; readonly value: Expression; readonly alias: string | undefined; readonly span: Span };

/** An item of ORDER BY or GROUP BY. Its span includes the direction. */
export interface SortKey {
  readonly value: Expression;
  readonly direction: "ASC" | "DESC" | undefined;
  readonly span: Span;
}

export interface Ordering {
  readonly orderBy: readonly SortKey[];
  /** The numbers and parameters of LIMIT, OFFSET and FETCH, if there is any of these clauses. */
  readonly limit: readonly Expression[] | undefined;
}

export interface Join {
  readonly kind: "join";
  /** For an outer join, the side whose rows are kept even with no match. It is undefined for an inner join. */
  readonly keeps: "left" | "right" | undefined;
  readonly left: From;
  readonly right: From;
  readonly on: Expression | undefined;
  readonly using: readonly string[];
  readonly natural: boolean;
}

export type From =
  | Join
  /** A table, a view or a common table. `partitions` says whether only some of its partitions are read. */
  | { readonly kind: "named"; readonly name: Name; readonly alias: string; readonly partitions: boolean }
  | {
      readonly kind: "derived";
      readonly query: Query;
      readonly alias: string;
      readonly columns: readonly string[] | undefined;
    }
  | { readonly kind: "json-table"; readonly args: Expression; readonly alias: string };

/** One SELECT with its clauses. */
export interface Block extends Ordering {
  readonly kind: "block";
  readonly distinct: boolean;
  readonly items: readonly SelectItem[];
  readonly from: From | undefined;
  readonly where: Expression | undefined;
  readonly groupBy: readonly SortKey[];
  readonly rollup: boolean;
  readonly having: Expression | undefined;
  /** The whole WINDOW clause. */
  readonly windows: Expression | undefined;
}

export interface CommonTable {
  readonly name: string;
  readonly columns: readonly string[] | undefined;
  readonly query: Query;
}

export type QueryBody =
  | Block
  /** A query in parentheses. */
  | Query
  | { readonly kind: "values"; readonly rows: Expression }
  | {
      readonly kind: "set";
      readonly operator: "UNION" | "INTERSECT" | "EXCEPT";
      readonly all: boolean;
      readonly left: QueryBody;
      readonly right: QueryBody;
    };

/** A whole query or subquery. If its body is a single SELECT, ORDER BY and LIMIT are stored on that block, not here. */
export interface Query extends Ordering {
  readonly kind: "query";
  readonly recursive: boolean;
  readonly commonTables: readonly CommonTable[];
  readonly body: QueryBody;
}

/** Thrown for SQL whose structure cannot be worked out. The message continues the sentence "The query ...". */
export class Unreadable extends Error {}

export function lastPart(name: Name): string {
  return name.at(-1) ?? "";
}
