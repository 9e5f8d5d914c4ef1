// Takes the literals out of a client's SELECT. What is left is its shape, in which each has become a parameter.

import { isString, keyword, type Token } from "./tokens.ts";

/** A value in a statement, or one that is bound to it. Texts have one character for each byte, and a `double` is whole. */
export type Literal =
  | { readonly kind: "number" | "double" | "string" | "bytes" | "temporal"; readonly text: string }
  /** Bound to a parameter, or an item of an IN. Any other NULL stays in the shape. */
  | { readonly kind: "null" }
  /** Only MySQL can tell what it equals, as for a float, or a string in a character set of its own. */
  | { readonly kind: "unknown" };

/** A literal, or the index of the `?` that will bring one. */
export type Slot = Literal | number;

export interface Shaped {
  /** The statement with `:p0`, `:p1` and so on for its literals, and `:list2` for all those of an IN. */
  readonly shape: string;
  /** The slots of each parameter. */
  readonly params: readonly (readonly Slot[])[];
  /** Where each slot of `params` starts in the text, in their order. It is -1 for a slot of several tokens. */
  readonly literalStarts: readonly number[];
  /** The OFFSET of its outermost LIMIT. */
  readonly offset: Slot | undefined;
}

export const UNKNOWN: Literal = { kind: "unknown" };
export const NULL: Literal = { kind: "null" };

/** After these, a minus is a number's sign. */
const BEFORE_SIGN = /^([(,=<>]|<=|>=|<>|!=|BETWEEN|AND)$/;
/** These end the list of an ORDER BY or a GROUP BY. */
const AFTER_BY_LIST = /^(LIMIT|HAVING|WINDOW|UNION|EXCEPT|INTERSECT|SELECT)$/;
/** Such a word makes the string after it a value of another kind, as in `X'0A'`, `_latin1'a'` or `DATE '2024-01-31'`. */
const INTRODUCER = /^([XBN]|_\w+|DATE|TIME|TIMESTAMP)$/;
/** A literal with such a word keeps its type in the shape, because a TIME that meets a date takes today's date. */
const TEMPORAL_INTRODUCER = /^(DATE|TIME|TIMESTAMP)$/;
/** The zones and formats of these functions stay in the shape, because they decide whether it can be cached. */
const KEEPS_STRINGS = /^(CONVERT_TZ|DATE_FORMAT|STR_TO_DATE)$/;

/** `words` has the keyword of each token. */
export function shapeOf(sql: string, tokens: readonly Token[], words: readonly string[]): Shaped {
  const params: Slot[][] = [];
  const literalStarts: number[] = [];
  /** For each level of parentheses, whether a bare number there is the position of a column. */
  const inByList = [false];
  /** For each level of parentheses, the word before it. */
  const calls: string[] = [];
  let [shape, placeholders, limitAt] = ["", 0, -1];
  let offset: Slot | undefined;

  /** The slot that starts at this token, and the index after it. */
  const slotAt = (at: number): [Slot, number] | undefined => {
    if (words[at] === "?") return [placeholders, at + 1];
    return literalAt(tokens, words, at);
  };
  /** The same for all items of a list, if it has only slots. */
  const listAt = (start: number): [Slot[], number] | undefined => {
    const slots: Slot[] = [];
    for (let [at, marks] = [start, 0]; ; ) {
      const [slot, end = 0] = words[at] === "NULL" ? [NULL, at + 1] : (slotAt(at) ?? []);
      if (slot === undefined || TEMPORAL_INTRODUCER.test(words[at] ?? "")) return undefined;
      slots.push(typeof slot === "number" ? slot + marks++ : slot);
      if (words[end] !== ",") return words[end] === ")" ? [slots, end] : undefined;
      at = end + 1;
    }
  };

  for (let at = 0; at < tokens.length; ) {
    const token = tokens[at] as Token;
    const [word = "", before = ""] = [words[at], words[at - 1]];
    if (at > 0 && token.start !== tokens[at - 1]?.end) shape += " ";
    const isPosition = token.kind === "number" && inByList.at(-1) && (before === "BY" || before === ",");
    const isAlias = before === "AS" && token.kind !== "number";
    const isKept =
      before === "," && isString(token) && /^[,)]$/.test(words[at + 1] ?? "") && KEEPS_STRINGS.test(calls.at(-1) ?? "");
    const list = before === "(" && words[at - 2] === "IN" ? listAt(at) : undefined;
    const single = list || isPosition || isAlias || isKept ? undefined : slotAt(at);
    const [slots, end] = list ?? (single && [[single[0]], single[1]]) ?? [undefined, at + 1];

    if (slots) {
      const param = `:${list ? "list" : "p"}${params.push(slots) - 1}`;
      shape += TEMPORAL_INTRODUCER.test(word) ? `CAST(${param} AS ${word === "TIMESTAMP" ? "DATETIME" : word})` : param;
      if (tokens[end]?.start === tokens[end - 1]?.end && tokens[end]?.kind !== "symbol") shape += " ";
      for (let item = at; item < end; ) {
        const [, next = item + 1] = slotAt(item) ?? [];
        literalStarts.push(next === item + 1 ? (tokens[item] as Token).start : -1);
        // A comma stands between the items of a list.
        item = next + 1;
      }
      placeholders += slots.filter((slot) => typeof slot === "number").length;
      if (limitAt >= 0 && (before === "OFFSET" || (at === limitAt + 1 && words[end] === ","))) [offset] = slots;
    } else {
      shape += sql.slice(token.start, token.end);
      if (word === "(") calls.push(before);
      else if (word === ")") calls.pop();
      if (word === "(") inByList.push(false);
      else if (word === ")") inByList.pop();
      else if (word === "BY" || AFTER_BY_LIST.test(word)) inByList.splice(-1, 1, word === "BY");
      if (word === "LIMIT" && inByList.length === 1) limitAt = at;
    }
    at = end;
  }
  return { shape, params, literalStarts, offset };
}

function literalAt(tokens: readonly Token[], words: readonly string[], at: number): [Literal, number] | undefined {
  const [token, next, word = ""] = [tokens[at], tokens[at + 1], words[at]];
  if (token?.kind === "number") return [numberOf(token.text), at + 1];
  if (word === "-" && next?.kind === "number" && BEFORE_SIGN.test(words[at - 1] ?? ""))
    return [/^[\d.]+$/.test(next.text) ? numberOf(`-${next.text}`) : UNKNOWN, at + 2];

  const isIntroduced = isString(next) && INTRODUCER.test(word);
  if (!isIntroduced && !isString(token)) return undefined;
  // Strings that follow each other are joined.
  let end = at + 1;
  while (isString(tokens[end])) end++;
  if (token && end === at + 1) return [{ kind: "string", text: token.text }, end];
  if (end > at + 2 || !next) return [UNKNOWN, end];
  if (word === "_BINARY") return [{ kind: "bytes", text: next.text }, end];
  return [word === "X" && token?.end === next.start ? bytesOfHex(next.text) : UNKNOWN, end];
}

function numberOf(text: string): Literal {
  if (text.startsWith("0x")) return bytesOfHex(text.slice(2));
  return /^-?\d+(\.\d+)?$/.test(text) ? { kind: "number", text } : UNKNOWN;
}

function bytesOfHex(hex: string): Literal {
  return /^([\da-f]{2})*$/i.test(hex) ? { kind: "bytes", text: Buffer.from(hex, "hex").toString("latin1") } : UNKNOWN;
}

/** The items through which an IN can be true. Hibernate pads its lists with NULL. A list of only NULL stays as it is. */
export function withoutPadding(items: readonly Literal[]): readonly Literal[] {
  const values = items.filter(({ kind }) => kind !== "null");
  return values.length > 0 ? values : items;
}

/** The names of a shape's parameters, in their order. */
export function paramsIn(tokens: readonly Token[]): string[] {
  return tokens.filter(({ kind }) => kind === "param").map(({ text }) => text);
}

export function isListParam(name: string): boolean {
  return name.startsWith("list");
}

/** Where a parameter stands in `Shaped.params`. */
export function indexOfParam(name: string): number {
  return Number(name.replace(/^\D+/, ""));
}

/** Whether a string that names a column, as in `SELECT id 'key'`, may have been taken for a value. */
export function mayHideAlias(tokens: readonly Token[]): boolean {
  const beforeValue =
    /^([^)]|[^\w)]+|SELECT|DISTINCT|CASE|WHEN|THEN|ELSE|AND|OR|XOR|NOT|LIKE|R?LIKE|REGEXP|ESCAPE|BETWEEN|INTERVAL|LIMIT|OFFSET|DIV|MOD|BINARY|LEADING|TRAILING|BOTH)$/;
  return tokens.some(
    ({ kind }, at) =>
      kind === "param" && /^(,|FROM)$/.test(keyword(tokens[at + 1])) && !beforeValue.test(keyword(tokens[at - 1])),
  );
}
