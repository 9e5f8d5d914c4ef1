import type { Arguments } from "../../../plan/shapes/shape-guards.ts";
import { type Literal, type Shaped, type Slot, UNKNOWN } from "../../../sql/literals.ts";
import type { Handled } from "../conversation.ts";
import { MalformedPacket } from "../payload.ts";
import type { SelectStatement } from "../statements/kinds.ts";
import type { Execution, PreparedStatement } from "./prepared-statement.ts";
import type { Period } from "./session-state.ts";
import type { Settings } from "./settings.ts";

/** A SELECT that a client has sent, as text or as an execution. */
export interface Select {
  readonly statement: SelectStatement;
  /** The settings under which the client sent this statement, or prepared it. */
  readonly period: Period;
  /** These two are undefined for a text. */
  readonly execution?: Execution;
  readonly prepared?: PreparedStatement;
  /** Set if its packet has more than the cache can follow. */
  readonly isUnusual?: boolean;
  /** Reads and answers it again, once the session has been verified. Undefined if this is that second time. */
  readonly retry: (() => Handled) | undefined;
}

export function argumentsOf(select: Select, { utf8Bytes }: Settings): Arguments {
  const { statement, execution } = select;
  const bytes = statement.text + (execution?.bound ?? "");
  return {
    params: paramsOf(statement, execution),
    isUtf8: utf8Bytes === 4 || (utf8Bytes === 3 && !/[\xf0-\xff]/.test(bytes)),
  };
}

/** The literals of each parameter. All that are bound count as unknown if the execution cannot be read. */
export function paramsOf({ params }: Pick<Shaped, "params">, execution: Execution | undefined): Literal[][] {
  const resolve = resolverOf(execution);
  return params.map((slots) => slots.map(resolve));
}

/** The OFFSET of its outermost LIMIT, or undefined if that is not a plain number. */
export function offsetOf(select: Select): number | undefined {
  const { offset } = select.statement;
  if (offset === undefined) return 0;
  const literal = resolverOf(select.execution)(offset);
  return "text" in literal && /^\d{1,9}$/.test(literal.text) ? Number(literal.text) : undefined;
}

function resolverOf(execution: Execution | undefined): (slot: Slot) => Literal {
  const values = boundValuesOf(execution);
  return (slot) => (typeof slot === "number" ? (values[slot] ?? UNKNOWN) : slot);
}

function boundValuesOf(execution: Execution | undefined): Literal[] {
  try {
    return execution?.bound === undefined ? [] : execution.values();
  } catch (error) {
    if (error instanceof MalformedPacket) return [];
    throw error;
  }
}
