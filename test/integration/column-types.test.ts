// Changes the type of a column under every kind of rule. CACHETAIL_TEST_SEEDS picks other sequences of types and writes.

import { expect } from "vitest";
import { seeded } from "../support/random.ts";
import { settled } from "../support/settled.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const SEEDS = (process.env.CACHETAIL_TEST_SEEDS ?? "1").split(",");
const ROUNDS = 4;

/** A column's type, and three of its values in ascending order, as a request spells them. */
type ColumnType = readonly [name: string, values: readonly [string, string, string]];

const ORDERED: readonly ColumnType[] = [
  ["INT", ["-3", "6", "70000"]],
  ["BIGINT UNSIGNED", ["0", "9", "18446744073709551615"]],
  ["DECIMAL(8,2)", ["-0.25", "5.5", "900"]],
  ["DATE", ["1999-12-31", "2024-02-29", "2031-01-01"]],
  ["DATETIME(3)", ["2024-02-29 00:00:00", "2024-02-29 23:59:59.5", "2031-01-01 08:00:00"]],
  ["TIME", ["-01:30:00", "00:00:07", "100:00:00"]],
  ["YEAR", ["1901", "2024", "2155"]],
];
const UNORDERED: readonly ColumnType[] = [
  ["VARCHAR(20)", ["7 up", "abc", "Zoë"]],
  ["CHAR(9) CHARACTER SET latin1", ["1.5.2", "n/a", "x:y"]],
  ["ENUM('high', 'low', 'none')", ["high", "low", "none"]],
  ["VARBINARY(8)", ["00ff", "abcdef", "ff"]],
  ["DOUBLE", ["-0.5", "6.25", "1e30"]],
];

const JOIN = "FROM item JOIN kind ON kind.code = item.code";
/** Each is a cache of the config, and a statement for the listener. `:low` and `:high` are values of the column. */
const QUERIES: Readonly<Record<string, string>> = {
  exact: "SELECT id, n FROM item WHERE code = :low ORDER BY id",
  guards: "SELECT id, n FROM item WHERE code = :low OR code = :high ORDER BY id",
  range: "SELECT id, n FROM item WHERE code > :low ORDER BY id",
  narrowed: "SELECT id, n FROM item WHERE shelf = :shelf AND code BETWEEN :low AND :high ORDER BY id",
  filter: "SELECT id, n FROM item WHERE shelf = :shelf AND code > 5 ORDER BY id",
  day: "SELECT id, n FROM item WHERE DATE(code) >= :day ORDER BY id",
  "lookup-by": `SELECT id, weight ${JOIN} WHERE shelf = :shelf ORDER BY id`,
  "lookup-of": "SELECT item.id, size FROM item JOIN shelf ON shelf.id = item.shelf WHERE code >= :low ORDER BY item.id",
};
const paramsOf = (query: string): string[] => [...new Set([...query.matchAll(/:(\w+)/g)].map(([, name = ""]) => name))];
const servedCache = (name: string, query: string) => {
  const slots = paramsOf(query).map((param) => `{${param}}`);
  return { name, key: [name, ...slots].join(":"), query, result: "rows" };
};
const APP_OWNED = { owner: "app", secondDelete: false };
const FOREIGN_KEY = "CONSTRAINT of_kind FOREIGN KEY (code) REFERENCES kind (code) ON DELETE CASCADE ON UPDATE CASCADE";

const test = stackTest({
  schema: `CREATE TABLE shelf (id INT PRIMARY KEY, size INT); INSERT INTO shelf VALUES (1, 0);
    CREATE TABLE kind (code INT PRIMARY KEY, weight INT);
    CREATE TABLE item (id INT PRIMARY KEY, code INT, shelf INT, n INT, KEY (shelf), ${FOREIGN_KEY})`,
  caches: [
    ...Object.entries(QUERIES).map(([name, query]) => servedCache(name, query)),
    { ...APP_OWNED, name: "own", key: "own:{code}", watch: [{ table: "item" }] },
    {
      ...APP_OWNED,
      name: "rebuilt",
      key: "rebuilt:{shelf}",
      action: "rebuild",
      type: "zset",
      query: `SELECT id AS member, weight AS score ${JOIN} WHERE shelf = :shelf`,
    },
  ],
});

test.for(SEEDS)(
  "every kind of rule gives right values while a column changes its type, seed %s",
  async (seed, { stack }) => {
    const random = seeded(seed);
    const pick = <T>(items: readonly T[]): T => items[random(items.length)] as T;
    const proxy = await stack.embed({ sql: SQL_LISTENER });
    const client = await sqlClient(proxy, await createAccount(stack));
    const redis = stack.redis.client;
    await proxy.warm("beacon", 1);

    for (let round = 0; round < ROUNDS; round++) {
      // The listener's rules for ranges are made under an ordered type, and are still registered under the next.
      const [type, values] = pick(round % 2 === 0 ? ORDERED : UNORDERED);
      const literalOf = (value: string): string => {
        if (type.startsWith("VARBINARY")) return `X'${value}'`;
        return /INT|DECIMAL|DOUBLE|YEAR/.test(type) ? value : `'${value}'`;
      };
      const [first, second, third] = values.map(literalOf);
      const given: Record<string, string> = { low: values[0], high: values[1], shelf: "1", day: "2024-02-29" };
      const literals: Record<string, string | undefined> = {
        low: first,
        high: second,
        shelf: "1",
        day: "'2024-02-29'",
      };
      const sqlOf = (query: string): string => query.replace(/:(\w+)/g, (_, name: string) => literals[name] ?? "");
      const queries = Object.entries(QUERIES).filter(([name]) => name !== "day" || type.startsWith("DATE"));

      /** Also stores each value, so that the next write has something to make stale. */
      const expectRightValues = async (after: string): Promise<void> => {
        await settled(stack, proxy);
        for (const [name, query] of queries) {
          const where = `${name} under ${type}, after ${after}`;
          const rows = await stack.sql(sqlOf(query));
          const params = paramsOf(query).map((param) => given[param] ?? "");
          expect((await proxy.read(name, ...params)).body, where).toEqual(rows);
          expect(await client.run(sqlOf(query)), `the listener's ${where}`).toEqual(rows);
        }
        const scores = await stack.sql<{ id: number; weight: number }>(`SELECT id, weight ${JOIN} ORDER BY weight, id`);
        expect(
          await redis.zrange("rebuilt:1", "0", "-1", "WITHSCORES"),
          `rebuilt under ${type}, after ${after}`,
        ).toEqual(scores.flatMap(({ id, weight }) => [String(id), String(weight)]));
      };

      await stack.sql(`DELETE FROM kind; ALTER TABLE item DROP FOREIGN KEY of_kind;
      ALTER TABLE kind MODIFY code ${type}; ALTER TABLE item MODIFY code ${type}; ALTER TABLE item ADD ${FOREIGN_KEY};
      INSERT INTO kind VALUES (${first}, 1), (${second}, 2);
      INSERT INTO item VALUES (1, ${first}, 1, 0), (2, ${second}, 1, 0)`);
      await expectRightValues("the DDL");
      await Promise.all([proxy.warm("exact", values[0]), client.warm(sqlOf(QUERIES.range ?? ""))]);
      await expectRightValues("warming");

      await redis.set(`own:${values[1]}`, "old");
      const writes = [
        `INSERT INTO item VALUES (3, ${second}, 1, ${random(100)})`,
        `UPDATE kind SET weight = weight + 10 WHERE code = ${pick([first, second])}; UPDATE shelf SET size = size + 1`,
        `UPDATE kind SET code = ${third} WHERE code = ${pick([first, second])}`,
        `UPDATE item SET code = ${third}, n = n + 1 WHERE id = ${1 + random(3)}`,
        `DELETE FROM kind WHERE code = ${third}`,
      ];
      for (const write of writes) {
        await stack.sql(write);
        await expectRightValues(write);
      }
      expect(await redis.exists(`own:${values[1]}`), `own under ${type}`).toBe(0);
    }

    // A strong read hits only if the checkpoint has passed all of the above, and the cache was never flushed.
    expect((await proxy.strongRead("beacon", 1)).outcome).toBe("hit");
    expect(proxy.logs("tailer restarts")).toEqual([]);
    expect(proxy.logs("flush").filter(({ reason }) => reason === "mapping-failed")).toEqual([]);
  },
);

test("fills and lookups that were prepared for a DATE are right once the column is text", async ({ stack }) => {
  await stack.sql(`CREATE TABLE event (id INT PRIMARY KEY, day DATE, KEY (day));
    CREATE TABLE holiday (day DATE PRIMARY KEY, n INT);
    INSERT INTO event VALUES (1, '2024-02-29'); INSERT INTO holiday VALUES ('2024-02-29', 0)`);
  const caches = [
    servedCache("later", "SELECT id FROM event WHERE day > :low"),
    servedCache("holiday", "SELECT n FROM event JOIN holiday USING (day) WHERE id = :id"),
  ];
  const proxy = await stack.embed({ caches, mysql: { poolSize: 1 } });
  await proxy.warm("later", "2024-01-01");
  await stack.sql("UPDATE holiday SET n = 1");
  await proxy.caughtUp();

  await stack.sql(`ALTER TABLE event MODIFY day VARCHAR(10); ALTER TABLE holiday MODIFY day VARCHAR(10);
    UPDATE event SET day = 'leap'; UPDATE holiday SET day = 'leap'`);
  await proxy.caughtUp();
  expect((await proxy.warm("later", "abc")).body).toEqual([{ id: 1 }]);
  await proxy.warm("holiday", 1);
  await stack.sql("UPDATE holiday SET n = 2");
  await proxy.caughtUp();
  expect((await proxy.read("holiday", 1)).body).toEqual([{ n: 2 }]);
});
