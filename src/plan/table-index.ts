import { ANY_DATABASE } from "../schema/change.ts";
import { type TableName, tableId, tablePattern } from "../schema/table.ts";

type Test = ReturnType<typeof tablePattern>;

/** Finds the items that name a table, in a time that does not grow with the count of items. */
export class TableIndex<Item> {
  /** By the table's name in small letters. */
  readonly #byName = new Map<string, { readonly id: string; readonly item: Item }[]>();
  /** The names that have a `*`. Few caches have one, so each is tried. */
  readonly #patterns: { readonly inDatabase: Test; readonly anywhere: Test; readonly item: Item }[] = [];

  add(name: TableName, item: Item): void {
    const id = tableId(name);
    if (id.includes("*")) {
      const anywhere = tablePattern({ database: "*", name: name.name });
      this.#patterns.push({ inDatabase: tablePattern(name), anywhere, item });
      return;
    }
    const named = this.#byName.get(name.name.toLowerCase()) ?? [];
    named.push({ id, item });
    this.#byName.set(name.name.toLowerCase(), named);
  }

  /** Gives each item once. A table's database may be `ANY_DATABASE`. */
  find(tables: readonly TableName[]): Item[] {
    const found = new Set<Item>();
    for (const table of tables) {
      const id = tableId(table);
      const inAnyDatabase = table.database === ANY_DATABASE;
      for (const named of this.#byName.get(table.name.toLowerCase()) ?? [])
        if (inAnyDatabase || named.id === id) found.add(named.item);
      for (const { inDatabase, anywhere, item } of this.#patterns)
        if ((inAnyDatabase ? anywhere : inDatabase).test(id)) found.add(item);
    }
    return [...found];
  }
}
