// Since 8.0.22, MySQL gives each parameter a type when a statement is prepared. A value that does not fit that type makes
// it prepare the statement again with the value's type, which the parameter then keeps:
//   A  executes `code = ?` with the number 1, so the parameter becomes a number
//   A  executes it with the string '7', and gets the rows '7' and '007'
//   B  executes it with the string '7', and must get one row
// So an execution may use the cache only if a newly prepared statement would give the same reply.

import type { ServerVersion } from "../../../sql/dialect.ts";
import type { Literal } from "../../../sql/literals.ts";
import type { Reply } from "../conversation.ts";
import { PayloadReader } from "../payload.ts";
import { familyOf, isNull, UNSIGNED } from "./bound-values.ts";
import { payloadOffsets } from "./own-commands.ts";

/** `retypes` is for the first execution that changes a type. A new statement would change it in the same way. */
export type Fit = "as-if-new" | "retypes" | "depends-on-earlier";

const [NULL, FITS] = ["null", "fits"];
const UNSIGNED_COLUMN = 0x20;
const DATE = /^\d{4}-\d\d-\d\d$/;
const DATETIME = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d{1,6})?$/;
const DECIMAL = /^-?\d{1,18}(\.\d{1,18})?$/;
/** The strings that MySQL turns into a value of the parameter's own type. */
const FITTING_TEXT: Readonly<Record<string, RegExp>> = {
  integer: /^-?\d{1,18}$/,
  unsigned: /^\d{1,18}$/,
  decimal: DECIMAL,
  double: DECIMAL,
  date: DATE,
  datetime: DATETIME,
};

export function keepsParameterTypes(server: ServerVersion | undefined): boolean {
  return !server || (!server.mariadb && server.id >= 80_022);
}

/** The type of each parameter in the reply to a PREPARE, in the form that a bound value's type has. */
export function derivedTypesIn({ packets, prepared }: Pick<Reply, "packets" | "prepared">): number[] | undefined {
  if (!packets || !prepared) return undefined;
  return payloadOffsets(packets)
    .slice(1, 1 + prepared.params)
    .map((start) => {
      const definition = new PayloadReader(packets, start);
      // Six names, then the length of the rest, a character set and a width.
      for (let names = 0; names < 6; names++) definition.bytes(definition.lengthEncoded());
      definition.bytes(7);
      return definition.u8() | (definition.u16() & UNSIGNED_COLUMN ? UNSIGNED : 0);
    });
}

/** Follows the types that MySQL keeps for the parameters of one prepared statement. */
export class ParameterTypes {
  /** The version of the schema under which MySQL is known to derive the same types as it did for this statement. */
  schemaVersion: string | undefined;
  readonly #derived: readonly number[];
  /** `retyped` has the kind of each value of the execution that changed the types. */
  #history: "unchanged" | { readonly retyped: readonly string[] } | "unknown" = "unchanged";

  constructor(derived: readonly number[] | undefined, schemaVersion: string | undefined) {
    this.#derived = derived ?? [];
    if (!derived) this.stopFollowing();
    this.schemaVersion = schemaVersion;
  }

  get isFollowed(): boolean {
    return this.#history !== "unknown";
  }

  /** Takes the types that the same text gets now. A statement keeps its old ones when a column's type changes. */
  confirm(derived: readonly number[] | undefined, schemaVersion: string | undefined): void {
    if (derived?.join() !== this.#derived.join()) this.stopFollowing();
    this.schemaVersion = schemaVersion;
  }

  stopFollowing(): void {
    this.#history = "unknown";
  }

  /** Takes in an execution. `values` is called only if the text of a string decides. */
  note(types: readonly number[], nulls: Buffer, values: () => readonly Literal[]): Fit {
    const history = this.#history;
    if (history === "unknown") return "depends-on-earlier";
    let read: readonly Literal[] | undefined;
    const kinds = this.#derived.map((derived, at) =>
      isNull(nulls, at) ? NULL : kindOf(types[at] ?? 0, derived, () => (read ??= values())[at]),
    );
    if (history === "unchanged") {
      if (kinds.every((kind) => kind === NULL || kind === FITS)) return "as-if-new";
      this.#history = { retyped: kinds };
      return "retypes";
    }
    const differing = kinds.filter((kind, at) => kind !== history.retyped[at]);
    // NULL fits every type, and so changes none.
    if (differing.some((kind) => kind !== NULL)) this.stopFollowing();
    return differing.length === 0 ? "as-if-new" : "depends-on-earlier";
  }
}

/** The same text for two values only if MySQL gives the parameter the same type for both. */
function kindOf(bound: number, derived: number, value: () => Literal | undefined): string {
  const [given, wanted] = [familyOf(bound), familyOf(derived)];
  if (given === wanted) return FITS;
  if (given !== "string") return given;
  if (wanted === "bytes") return FITS;
  const literal = value();
  const text = literal && "text" in literal ? literal.text : "";
  if (FITTING_TEXT[wanted]?.test(text)) return FITS;
  const form = [DATE, DATETIME, /^\d\d:\d\d:\d\d$/, /^\d{1,18}$/].find((pattern) => pattern.test(text));
  return form ? `string like ${form.source}` : `string ${text}`;
}
