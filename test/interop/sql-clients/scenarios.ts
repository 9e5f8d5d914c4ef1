// What every client must get from the listener, on MySQL and on MariaDB alike.

import { expect } from "vitest";
import type { Stack } from "../../support/stack.ts";
import { type Client, startPeers } from "./pair.ts";

const hitWith = (name: string) => ({ hit: true, reply: expect.stringContaining(name) });
const missWith = (name: string) => ({ hit: false, reply: expect.stringContaining(name) });

export async function expectHitsAndOwnWrites(stack: Stack, mysqlPort: number, client: Client): Promise<void> {
  const { proxy, account, through, straight, compare, warm } = await startPeers(stack, mysqlPort, client);
  for (const id of [1, 2]) await warm("read", id);
  // There is no item 3.
  await warm("read", 3);
  await warm("committed", 3);
  for (const verb of ["read", "repeatable", "committed", "read"] as const)
    expect(await compare(verb, 1), verb).toEqual(hitWith("Noodles"));
  const [prepared] = await stack.sql<{ count: number }>(
    `SELECT COUNT_STAR AS count FROM performance_schema.events_statements_summary_by_user_by_event_name
        WHERE USER = ? AND EVENT_NAME = 'statement/com/Prepare'`,
    [account.user],
  );
  expect(Number(prepared?.count) > 0, "MySQL prepared its statements").toBe(client.prepares !== undefined);

  // From here on, only the listener itself can know of a write.
  const thaw = stack.relay.freezeBinlog();
  expect(await compare("undone", 1, "Draft")).toEqual(missWith("Draft"));
  expect(await compare("read", 1)).toEqual(hitWith("Noodles"));
  await through.ask("rename", 1, "Ramen");
  expect(await compare("read", 1)).toEqual(missWith("Ramen"));

  thaw();
  await proxy.caughtUp();
  expect(await compare("read", 2), "another row's entry is kept").toEqual(hitWith("Rice"));
  await warm("read", 1);
  await straight.ask("rename", 1, "Udon");
  await proxy.caughtUp();
  expect(await compare("read", 1)).toEqual(missWith("Udon"));

  // The zone changes how a TIMESTAMP reads, for a client that keeps its session.
  await warm("read", 1);
  await compare("run", 0, "SET time_zone = '+05:45'");
  await compare("read", 1);
  // A statement that was prepared under other settings goes to MySQL from then on.
  if (client.prepares === "once") expect(await compare("read", 1)).toEqual(missWith("Udon"));
  else await warm("read", 1);
}

/** The client's peer must know `begin` and `rollback`. */
export async function expectOneSnapshot(stack: Stack, mysqlPort: number, client: Client): Promise<void> {
  const { proxy, through, startThrough, observe, compare, untilHit, warm } = await startPeers(stack, mysqlPort, client);
  const neighbour = startThrough();
  for (const id of [1, 2]) await warm("read", id);
  await compare("begin", 0);
  const first = await untilHit("a transaction's first read", async () => {
    await compare("rollback", 0);
    await compare("begin", 0);
    return compare("read", 1);
  });
  expect(first).toEqual(hitWith("Noodles"));
  expect(await compare("read", 2)).toEqual(hitWith("Rice"));

  // The transaction has had only hits. Now the cache gets a row that is newer than the transaction's snapshot.
  await stack.sql("UPDATE item SET name = 'Congee' WHERE id = 2");
  await proxy.caughtUp();
  expect(await untilHit("the new row", () => observe(neighbour, "read", 2))).toEqual(hitWith("Congee"));
  expect(await compare("read", 2), "the changed row").toEqual(missWith("Rice"));
  expect(await compare("read", 1), "the unchanged row").toEqual(hitWith("Noodles"));

  // Only one of the pair can hold the row's lock.
  await through.ask("rename", 1, "Draft");
  expect(await observe(through, "read", 1), "its own write").toEqual(missWith("Draft"));
  expect(await through.ask("read", 2), "its snapshot, after a write").toContain("Rice");
  expect(await neighbour.ask("read", 1), "another's uncommitted write").toContain("Noodles");

  await compare("rollback", 0);
  expect(await warm("read", 1)).toEqual(hitWith("Noodles"));
  expect(await warm("read", 2)).toEqual(hitWith("Congee"));
}
