import type { Dialect } from "./dialect.ts";
import { type Expression, type Name, type Query, type Shape, type Span, Unreadable } from "./syntax.ts";
import { keyword, mayBeName, type Token } from "./tokens.ts";

/** How deeply parentheses, CASEs and prefix operators may nest. MySQL itself allows 63 levels of subqueries. */
export const MAX_NESTING = 200;
/** How many joins, set operations and common tables one statement may have. Each can make its syntax tree deeper. */
const MAX_LINKS = 1000;

/** The grammar does not allow the token at hand. A parser further up may take the text around it as opaque. */
export class Unexpected extends Error {}

const AFTER_QUERY = new Set([")", "UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT"]);

/** Holds the tokens of one statement, and how far the parser has read them. */
export class Cursor {
  readonly dialect: Dialect;
  /** The index of the next token. */
  at = 0;
  readonly #tokens: readonly Token[];
  readonly #words: readonly string[];
  /** For each opening parenthesis, the index of its closing one. */
  readonly #closers = new Map<number, number>();
  /** The opening parentheses that hold a query. */
  readonly #queryStarts = new Set<number>();
  /**
   * The subqueries parsed so far, by the index of their opening parenthesis. Text that turns out to be opaque is read
   * twice, so without this the work would double at each level of subqueries.
   */
  readonly #subqueries = new Map<number, Query>();
  readonly #parseQuery: (cursor: Cursor) => Query;
  #depth = 0;
  #links = 0;

  constructor(tokens: readonly Token[], dialect: Dialect, parseQuery: (cursor: Cursor) => Query) {
    this.dialect = dialect;
    this.#tokens = tokens;
    this.#words = tokens.map(keyword);
    this.#parseQuery = parseQuery;
    const open: number[] = [];
    for (const [index, word] of this.#words.entries()) {
      if (word === "(") open.push(index);
      if (word !== ")") continue;
      const opener = open.pop();
      if (opener === undefined) throw new Unreadable("has parentheses that do not match");
      this.#closers.set(opener, index);
      if (this.#holdsQuery(opener)) this.#queryStarts.add(opener);
    }
    if (open.length > 0) throw new Unreadable("has parentheses that do not match");
  }

  get token(): Token | undefined {
    return this.#tokens[this.at];
  }

  /** Whether nothing is left of the statement, or of the parentheses that the cursor is in. */
  get atEnd(): boolean {
    return this.token === undefined || this.word() === ")";
  }

  get atSubquery(): boolean {
    return this.#queryStarts.has(this.at);
  }

  peek(ahead: number): Token | undefined {
    return this.#tokens[this.at + ahead];
  }

  /** Returns the next keyword or symbol, or the one `ahead` tokens after it. Any other kind of token gives "". */
  word(ahead = 0): string {
    return this.#words[this.at + ahead] ?? "";
  }

  /** Moves past the next token, and returns its keyword. */
  take(): string {
    return this.#words[this.at++] ?? "";
  }

  /** Moves past the words if they all come next, in this order. */
  accept(...words: readonly string[]): boolean {
    if (!words.every((word, ahead) => this.word(ahead) === word)) return false;
    this.at += words.length;
    return true;
  }

  expect(...words: readonly string[]): void {
    if (!this.accept(...words)) throw new Unexpected();
  }

  /** Reads one name with no qualifier. A string counts, since an alias or a collation may be written as one. */
  identifier(): string {
    const { token } = this;
    if (!token || !["word", "name", "quoted", "string"].includes(token.kind)) throw new Unexpected();
    this.at++;
    return token.text;
  }

  /** Reads a name with its qualifiers, such as `shop.goods.price`. It stops before `.*`. */
  name(): Name {
    const parts = [this.identifier()];
    while (this.word() === "." && mayBeName(this.peek(1))) {
      this.at++;
      parts.push(this.identifier());
    }
    return parts;
  }

  /** Parses one or more items that are separated by commas. */
  list<T>(parse: () => T): T[] {
    const items = [parse()];
    while (this.accept(",")) items.push(parse());
    return items;
  }

  /** Runs `parse` one level deeper. The limit on levels keeps a deeply nested query from overflowing the stack. */
  nested<T>(parse: () => T): T {
    if (this.#depth === MAX_NESTING) throw new Unreadable(`is nested more than ${MAX_NESTING} levels deep`);
    this.#depth++;
    try {
      return parse();
    } finally {
      this.#depth--;
    }
  }

  /** Counts one join, set operation or common table. */
  countLink(): void {
    this.#links++;
    if (this.#links > MAX_LINKS) throw new Unreadable(`combines more than ${MAX_LINKS} tables and SELECTs`);
  }

  inParentheses<T>(parse: () => T): T {
    this.expect("(");
    const inside = this.nested(parse);
    this.expect(")");
    return inside;
  }

  /** Moves past the parentheses that open at the cursor, whatever they hold. */
  skipParentheses(): void {
    const closer = this.#closers.get(this.at);
    if (closer === undefined) throw new Unexpected();
    this.at = closer + 1;
  }

  /**
   * Parses the query in the parentheses at the cursor. It is never taken as opaque, because that would hide its tables.
   */
  subquery(): Query {
    const opener = this.at;
    const query =
      this.#subqueries.get(opener) ?? this.certainly(() => this.inParentheses(() => this.#parseQuery(this)));
    this.#subqueries.set(opener, query);
    this.at = opener;
    this.skipParentheses();
    return query;
  }

  /** Parses something that must be understood: unknown syntax in it makes the whole statement `Unreadable`. */
  certainly<T>(parse: () => T): T {
    try {
      return parse();
    } catch (error) {
      if (!(error instanceof Unexpected)) throw error;
      const { token } = this;
      const place = token ? `at character ${token.start + 1}` : "at its end";
      throw new Unreadable(`has syntax that cachetail does not know ${place}`);
    }
  }

  spanFrom(from: number): Span {
    return { from, to: this.at };
  }

  /** Makes a node of all tokens from `from` up to the cursor. */
  node(from: number, shape: Shape): Expression {
    return { ...shape, span: this.spanFrom(from) };
  }

  /**
   * Lists every word and name in the span, outside its subqueries. It moves the cursor, so call it only after parsing.
   */
  namesIn({ from, to }: Span): Name[] {
    const names: Name[] = [];
    this.at = from;
    while (this.at < to) {
      if (this.atSubquery) this.skipParentheses();
      else if (mayBeName(this.token)) names.push(this.name());
      else this.at++;
    }
    return names;
  }

  /**
   * Whether the parentheses hold a query: `((SELECT 1) UNION (SELECT 2))` does, and `((SELECT 1) + 2)` does not. It
   * relies on the inner parentheses having been classified first.
   */
  #holdsQuery(opener: number): boolean {
    const first = this.#words[opener + 1] ?? "";
    if (/^(SELECT|WITH|TABLE|VALUES)$/.test(first)) return true;
    const innerCloser = this.#closers.get(opener + 1) ?? 0;
    return this.#queryStarts.has(opener + 1) && AFTER_QUERY.has(this.#words[innerCloser + 1] ?? "");
  }
}
