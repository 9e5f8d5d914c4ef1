// Most statements differ from an earlier one only in their numbers and strings. Reading such a text token by token would
// cost more than MySQL takes for a point read, so it is matched against the earlier text instead.

import type { Literal, Slot } from "../../../sql/literals.ts";
import type { SelectStatement, WriteStatement } from "./kinds.ts";

const PLAIN_LITERALS = /\b\d+\b|'[^'\\]*'/g;
const PLAIN = { number: /\d+/y, string: /'[^'\\]*'/y } as const;

type Templated = SelectStatement | WriteStatement;

/** The place of one plain literal. */
interface Hole {
  /** The text between the last hole and this one. */
  readonly before: string;
  readonly kind: keyof typeof PLAIN;
  /** Which parameter it belongs to, and which of that parameter's slots it is. */
  readonly param: number;
  readonly slot: number;
  readonly isOffset: boolean;
}

/** The same for texts that one template may match. It is only a guess, which `match` has to confirm. */
export function outlineOf(sql: string): string {
  return sql.replace(PLAIN_LITERALS, "?");
}

/** A statement whose plain literals can be exchanged. Every other character must be the same, so the tokens are too. */
export class Template {
  readonly #statement: Templated;
  readonly #holes: Hole[] = [];
  readonly #rest: string;
  readonly #length: number;

  constructor(sql: string, statement: Templated) {
    this.#statement = statement;
    // In a version comment, digits can decide whether the rest is code.
    const starts = /\/\*M?!/.test(sql) ? [] : [...statement.literalStarts];
    let copied = 0;
    for (const [param, slots] of statement.params.entries()) {
      for (const [slot, literal] of slots.entries()) {
        const start = starts.shift() ?? -1;
        const kind = typeof literal === "object" && literal.kind === "string" ? "string" : "number";
        const found = start < 0 ? undefined : literalAt(sql, start, kind);
        if (!found || !isSame(found.literal, literal)) continue;
        this.#holes.push({
          before: sql.slice(copied, start),
          kind,
          param,
          slot,
          isOffset: literal === offsetOf(statement),
        });
        copied = found.end;
      }
    }
    this.#rest = sql.slice(copied);
    this.#length = sql.length;
  }

  /** Gives what `readStatement` would, or undefined if the text differs in more than its plain literals. */
  match(sql: string): Templated | undefined {
    const statement = this.#statement;
    const params = statement.params.map((slots) => slots.slice());
    let offset = offsetOf(statement);
    let at = 0;
    for (const { before, kind, param, slot, isOffset } of this.#holes) {
      const found = sql.startsWith(before, at) && literalAt(sql, at + before.length, kind);
      if (!found) return undefined;
      (params[param] as Slot[])[slot] = found.literal;
      if (isOffset) offset = found.literal;
      at = found.end;
    }
    if (at + this.#rest.length !== sql.length || !sql.endsWith(this.#rest)) return undefined;
    if (statement.kind === "write") return { ...statement, params };
    const { text, head, restStart } = statement;
    const restLength = text.length - head.length + sql.length - this.#length;
    return {
      ...statement,
      params,
      offset,
      text: head + sql.slice(restStart, restStart + restLength),
    };
  }
}

function literalAt(sql: string, start: number, kind: Hole["kind"]): { literal: Literal; end: number } | undefined {
  const pattern = PLAIN[kind];
  pattern.lastIndex = start;
  if (!pattern.test(sql)) return undefined;
  const end = pattern.lastIndex;
  return { literal: { kind, text: kind === "number" ? sql.slice(start, end) : sql.slice(start + 1, end - 1) }, end };
}

function isSame(one: Literal, other: Slot): boolean {
  return (
    typeof other === "object" && "text" in one && "text" in other && one.kind === other.kind && one.text === other.text
  );
}

function offsetOf(statement: Templated): Slot | undefined {
  return statement.kind === "select" ? statement.offset : undefined;
}
