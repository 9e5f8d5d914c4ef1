import type { Session } from "../drivers/mysql/session.ts";
import type { Lookup, SharedDefinition } from "../plan/definition.ts";
import { defineShared, type SharedRule } from "../plan/shapes/shared-rule.ts";
import type { Catalog } from "../schema/table.ts";
import { LiveCatalog } from "./catalog.ts";
import { LookupIndexes } from "./indexes.ts";

/** One reading of the schema, for the MySQL listener's rules. Any question may throw `TableLocked`. */
export class SharedRuleReader {
  readonly catalog: Catalog;
  readonly #indexes: LookupIndexes;

  private constructor(session: Session, catalog: Catalog) {
    this.catalog = catalog;
    this.#indexes = new LookupIndexes(session, catalog);
  }

  static async open(session: Session): Promise<SharedRuleReader> {
    return new SharedRuleReader(session, await LiveCatalog.open(session));
  }

  async isIndexed(lookup: Lookup): Promise<boolean> {
    return (await this.#indexes.accessOf(lookup)).kind === "indexed";
  }

  /** Undefined if the rule does not fit the schema, or has a lookup that would read a whole table. */
  async define(rule: SharedRule): Promise<SharedDefinition | undefined> {
    const definition = await defineShared(rule, this.catalog);
    const target = definition?.rules[0]?.target;
    return target?.kind === "lookup" && !(await this.isIndexed(target)) ? undefined : definition;
  }
}
