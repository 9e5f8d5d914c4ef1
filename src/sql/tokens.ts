export interface Token {
  /** A `word` is a keyword, a number or a bare name; a `name` is in backticks; `quoted` is in double quotes. */
  readonly kind: "word" | "name" | "quoted" | "string" | "param" | "symbol";
  /** Without its quotes, or a parameter's colon. */
  readonly text: string;
  readonly start: number;
  readonly end: number;
}

const WORD = /[\w$\u0080-\uffff]+/y;
const PARAM = /:[\p{L}_][\p{L}\p{N}_]*/uy;
const LINE_COMMENT = /(?:#|--(?=\s|$))[^\n]*/y;
const VERSION_COMMENT = /\/\*M?!\d*/y;
const SPACE = /[ \t\r\n\f\v]+/y;
const QUOTES: Readonly<Record<string, Token["kind"]>> = { "`": "name", '"': "quoted", "'": "string" };

/** Splits SQL as MySQL would. Comments are dropped, but the inside of a version comment is code. */
export function* tokenize(sql: string, backslashEscapes = true): Generator<Token> {
  let at = 0;
  let inVersionComment = false;
  const take = (pattern: RegExp): boolean => {
    pattern.lastIndex = at;
    if (!pattern.test(sql)) return false;
    at = pattern.lastIndex;
    return true;
  };

  while (at < sql.length) {
    const start = at;
    const first = sql.charAt(at);
    const quoteKind = QUOTES[first];
    if (take(SPACE) || take(LINE_COMMENT)) continue;
    if (take(VERSION_COMMENT)) {
      inVersionComment = true;
    } else if (inVersionComment && sql.startsWith("*/", at)) {
      inVersionComment = false;
      at += 2;
    } else if (sql.startsWith("/*", at)) {
      const close = sql.indexOf("*/", at + 2);
      at = close < 0 ? sql.length : close + 2;
    } else if (quoteKind) {
      at = endOfQuote(sql, at, backslashEscapes && first !== "`");
      yield { kind: quoteKind, text: sql.slice(start + 1, at - 1).replaceAll(first + first, first), start, end: at };
    } else if (take(WORD)) {
      yield { kind: "word", text: sql.slice(start, at), start, end: at };
    } else if (take(PARAM)) {
      yield { kind: "param", text: sql.slice(start + 1, at), start, end: at };
    } else {
      yield { kind: "symbol", text: first, start, end: ++at };
    }
  }
}

function endOfQuote(sql: string, start: number, backslashEscapes: boolean): number {
  const quote = sql[start];
  for (let at = start + 1; at < sql.length; at++) {
    if (backslashEscapes && sql[at] === "\\") at++;
    else if (sql[at] === quote && sql[++at] !== quote) return at;
  }
  return sql.length;
}

/** The keyword in capitals or the symbol, and "" for any other token. */
export function keyword(token: Token | undefined): string {
  return token?.kind === "word" || token?.kind === "symbol" ? token.text.toUpperCase() : "";
}

/** Double quotes hold a name under `ANSI_QUOTES`. */
export function mayBeName(token: Token | undefined): token is Token {
  return token?.kind === "word" || token?.kind === "name" || token?.kind === "quoted";
}

export function quoteName(...parts: readonly string[]): string {
  return parts.map((part) => `\`${part.replaceAll("`", "``")}\``).join(".");
}
