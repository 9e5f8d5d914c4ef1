import type { Arguments } from "../../../plan/shapes/shape-guards.ts";
import { type Literal, type Slot, UNKNOWN } from "../../../sql/literals.ts";
import type { Handled } from "../conversation.ts";
import type { SelectStatement } from "../statements/kinds.ts";
import type { Execution, Preparation } from "./prepared-statement.ts";
import type { Period } from "./session-state.ts";
import type { Settings } from "./settings.ts";

/** A SELECT that a client has sent, as text or as an execution. */
export interface Select {
  readonly statement: SelectStatement;
  /** The settings under which the client sent this statement, or prepared it. */
  readonly period: Period;
  /** These two are undefined for a text. */
  readonly execution?: Execution;
  readonly prepared?: Preparation;
  /** Set if its packet has more than the cache can follow. */
  readonly isUnusual?: boolean;
  /** Reads and answers it again, once the session has been verified. Undefined if this is that second time. */
  readonly retry: (() => Handled) | undefined;
}

/** Throws `MalformedPacket`. */
export function argumentsOf(select: Select, { utf8Bytes }: Settings): Arguments {
  const { statement, execution } = select;
  const resolve = resolverOf(select);
  const isUtf8 = utf8Bytes === 4 || (utf8Bytes === 3 && !/[\xf0-\xff]/.test(statement.text + (execution?.bound ?? "")));
  return { params: statement.params.map((slots) => slots.map(resolve)), isUtf8 };
}

/** The OFFSET of its outermost LIMIT, or undefined if that is not a plain number. */
export function offsetOf(select: Select): number | undefined {
  const { offset } = select.statement;
  if (offset === undefined) return 0;
  const literal = resolverOf(select)(offset);
  return "text" in literal && /^\d{1,9}$/.test(literal.text) ? Number(literal.text) : undefined;
}

function resolverOf({ execution }: Select): (slot: Slot) => Literal {
  const values = execution?.values() ?? [];
  return (slot) => (typeof slot === "number" ? (values[slot] ?? UNKNOWN) : slot);
}
