import type { ValueType } from "../schema/table.ts";

/** A parameter of a cache's key. */
export interface Param {
  readonly name: string;
  readonly type: ValueType;
  /**
   * Whether it is part of the entry's name. A parameter that no table binds, such as a page size, only picks a variant
   * inside the entry, so one delete removes every page.
   */
  readonly selects: boolean;
  /** Set if its value is a list of items of `type`. */
  readonly list?: true;
}
