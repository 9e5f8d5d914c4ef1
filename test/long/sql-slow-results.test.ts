// A slow result of the MySQL listener is worth sharing through Redis.

import { expect } from "vitest";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const NUMBERS = Array.from({ length: 200 }, (_, value) => `(${value})`).join();
const test = stackTest({ schema: `CREATE TABLE n (v INT); INSERT INTO n VALUES ${NUMBERS}`, caches: [] });
const slowJoin = (least: number) => `SELECT COUNT(*) AS count FROM n a, n b, n c WHERE a.v + b.v + c.v > ${least}`;

test("ten clients of two processes cost MySQL one slow join, whose result outlasts a restart", async ({ stack }) => {
  const account = await createAccount(stack);
  const start = async () => {
    const proxy = await stack.start({ sql: SQL_LISTENER });
    const clients = await Promise.all(Array.from({ length: 5 }, () => sqlClient(proxy, account)));
    await clients[0]?.warm(slowJoin(0));
    return { proxy, clients };
  };
  const [one, other] = [await start(), await start()];
  const results = await Promise.all([...one.clients, ...other.clients].map((client) => client.run(slowJoin(596))));
  expect(new Set(results.map((rows) => JSON.stringify(rows)))).toEqual(new Set(['[{"count":1}]']));
  expect(stack.relay.count(/> 596$/)).toBe(1);

  await Promise.all([one.proxy.kill(), other.proxy.kill()]);
  const { clients } = await start();
  expect(await clients[1]?.select(slowJoin(596))).toEqual({ hit: true, rows: [{ count: 1 }] });
});
