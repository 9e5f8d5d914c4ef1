import { expect, test } from "vitest";
import { Batch } from "../../../src/mapping/batch.ts";
import { mapRows } from "../../../src/mapping/rows.ts";
import { derive } from "../../../src/plan/derive/derive.ts";
import { debezium } from "../../../src/source/cdc/debezium.ts";
import { parseMessage } from "../../../src/source/cdc/message.ts";
import { cachesOf, fakeCatalog } from "../../support/fake-catalog.ts";

const CATALOG = fakeCatalog({ tables: { post: "id, day:date" } });
/** Debezium counts days from 1970. It gives a zero date as null, or as 0 in a column that cannot be NULL. */
const DAY_IN_2024 = 19_800;

/** What Debezium's message of a new post does to a cache: a flush, or its keys. */
async function effectOf(where: string, day: number | null): Promise<"flush" | string[]> {
  const key = where.includes(":b") ? "c:{a}:{b}" : "c:{a}";
  const [config] = cachesOf([{ name: "c", key, query: `SELECT id FROM post WHERE ${where}` }]);
  const definition = config && (await derive(config, CATALOG)).definition;
  const message = { op: "c", after: { id: 1, day }, source: { db: "db", table: "post" } };
  const [change] = debezium(parseMessage(Buffer.from(JSON.stringify(message))), "message").changes;
  if (!definition || change?.kind !== "rows") throw new Error("The cache or the message is broken.");
  const batch = new Batch();
  for (const rule of definition.rules) mapRows(change, definition, rule, batch);
  return batch.flushes.has(definition) ? "flush" : (batch.keys.get(definition)?.list() ?? []).map(String);
}

test.for([
  ["id = :a AND day IS NOT NULL", null, ["1"]],
  ["id = :a AND day < '1960-01-01'", 0, ["1"]],
  ["id = :a AND day < '1960-01-01'", DAY_IN_2024, []],
  ["id = :a AND day < :b", null, ["1"]],
  ["id = :a AND day < :b", DAY_IN_2024, ["1,2024-03-18"]],
  ["day < :a", null, "flush"],
  ["day < :a", 0, "flush"],
  ["day < :a", DAY_IN_2024, ["0,2024-03-18"]],
  ["day = :a", null, ["0000-00-00"]],
  ["day = :a", 0, ["1970-01-01", "0000-00-00"]],
] as const)("what Debezium may have written for a zero date counts: %s, with %s", async ([where, day, effect]) => {
  expect(await effectOf(where, day)).toEqual(effect);
});
