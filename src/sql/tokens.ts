import { readComment } from "./comments.ts";
import { DEFAULT_DIALECT, type Dialect } from "./dialect.ts";

export interface Token {
  /**
   * A `word` is a keyword or a bare name. A `name` cannot be a keyword: it is in backticks, or joined to a dot.
   * `quoted` is a string in double quotes, which would be a name under `ANSI_QUOTES`.
   */
  readonly kind: "word" | "name" | "quoted" | "string" | "number" | "param" | "symbol";
  /** The token's text with quotes removed and escapes decoded. For a parameter it is the name without the colon. */
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

const WORD = /[\w$\u0080-\uffff]+/y;
const WORD_CHARACTER = /[\w$\u0080-\uffff]/;
/** A point or an exponent ends a number at once, as in `1.OR x`. Digits followed by other letters are a name: `1st`. */
const NUMBER =
  /(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+|(?:0x[\dA-Fa-f]+|0b[01]+|\d+)(?![\w$\u0080-\uffff])/y;
const PARAM = /:[\p{L}_][\p{L}\p{N}_]*/uy;
const SYMBOL = /<=>|<>|<=|>=|!=|<<|>>|&&|\|\||:=|->>?|[^]/y;
// oxlint-disable-next-line no-control-regex -- for MySQL, any control character after "--" starts a comment
const SPACE_OR_LINE_COMMENT = /[ \t\r\n\f\v]+|(?:#|--(?=[\0- \x7f]|$))[^\n]*/y;
/** `\%` and `\_` keep their backslash, for LIKE. After any other backslash the character stands for itself. */
const ESCAPES: Readonly<Record<string, string>> = {
  "0": "\0",
  b: "\b",
  n: "\n",
  r: "\r",
  t: "\t",
  Z: "\x1a",
  "%": "\\%",
  _: "\\_",
};

/** Splits SQL of which little is known, such as a statement in the binlog. Every version comment is taken as code. */
export function tokenize(sql: string, backslashEscapes = true): Generator<Token> {
  return tokenizeAs({ ...DEFAULT_DIALECT, backslashEscapes }, sql);
}

/** Splits SQL as a server of this dialect would. Comments are dropped. */
export function* tokenizeAs(dialect: Dialect, sql: string): Generator<Token> {
  let at = 0;
  let inVersionComment = false;
  /** Where the last word or name ended. A dot there joins names, and does not start a number. */
  let nameEnd = -1;
  /** Moves past the pattern if it matches at the current offset. */
  const take = (pattern: RegExp): boolean => {
    pattern.lastIndex = at;
    if (!pattern.test(sql)) return false;
    at = pattern.lastIndex;
    return true;
  };
  const tokenFrom = (kind: Token["kind"], start: number): Token => ({
    kind,
    text: sql.slice(start, at),
    start,
    end: at,
  });

  while (at < sql.length) {
    const start = at;
    const first = sql.charAt(at);
    if (take(SPACE_OR_LINE_COMMENT)) continue;
    if (inVersionComment && sql.startsWith("*/", at)) {
      inVersionComment = false;
      at += 2;
    } else if (sql.startsWith("/*", at)) {
      const comment = readComment(sql, at, dialect.server);
      inVersionComment ||= comment.kind === "code";
      at = comment.kind === "code" ? comment.codeStart : comment.end;
    } else if (first === "'" || first === '"' || first === "`") {
      const token = readQuoted(sql, at, dialect);
      at = token.end;
      if (token.kind !== "string") nameEnd = at;
      yield token;
    } else if (first === "." && at === nameEnd) {
      at++;
      yield tokenFrom("symbol", start);
      if (!take(WORD)) continue;
      nameEnd = at;
      yield tokenFrom("name", start + 1);
    } else if (take(NUMBER)) {
      yield tokenFrom("number", start);
    } else if (take(WORD)) {
      nameEnd = at;
      yield tokenFrom(sql[at] === "." && WORD_CHARACTER.test(sql.charAt(at + 1)) ? "name" : "word", start);
    } else if (take(PARAM)) {
      yield { kind: "param", text: sql.slice(start + 1, at), start, end: at };
    } else {
      take(SYMBOL);
      yield tokenFrom("symbol", start);
    }
  }
}

function readQuoted(sql: string, start: number, dialect: Dialect): Token {
  const quote = sql.charAt(start);
  const isName = quote === "`" || (quote === '"' && dialect.ansiQuotes);
  const stringKind = quote === '"' ? "quoted" : "string";
  const kind = isName ? "name" : stringKind;
  const hasEscapes = dialect.backslashEscapes && !isName;
  let text = "";
  let copied = start + 1;
  for (let at = copied; at < sql.length; at++) {
    const isEscape = hasEscapes && sql[at] === "\\";
    if (!isEscape && sql[at] !== quote) continue;
    text += sql.slice(copied, at);
    const next = sql.charAt(at + 1);
    if (!isEscape && next !== quote) return { kind, text, start, end: at + 1 };
    text += ESCAPES[next] ?? next;
    at++;
    copied = at + 1;
  }
  return { kind, text: text + sql.slice(copied), start, end: sql.length };
}

/** Returns a word in capitals, a symbol as it is, and "" for any other token. */
export function keyword(token: Token | undefined): string {
  if (token?.kind === "symbol") return token.text;
  // Only ASCII is folded: in capitals, the name "ın" would become the keyword IN.
  return token?.kind === "word" ? token.text.replace(/[a-z]+/g, (letters) => letters.toUpperCase()) : "";
}

/** Whether the token could be a name. Text in double quotes could, as it may have been written under `ANSI_QUOTES`. */
export function mayBeName(token: Token | undefined): token is Token {
  return token?.kind === "word" || token?.kind === "name" || token?.kind === "quoted";
}

/** Whether the token is a string, in single or in double quotes. */
export function isString(token: Token | undefined): boolean {
  return token?.kind === "string" || token?.kind === "quoted";
}

export function quoteName(...parts: readonly string[]): string {
  return parts.map((part) => `\`${part.replaceAll("`", "``")}\``).join(".");
}
