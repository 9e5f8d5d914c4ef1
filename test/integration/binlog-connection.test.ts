import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { SHOP } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

async function expectResumeAfter(stack: Stack, fault: () => unknown): Promise<void> {
  const proxy = await stack.embed();
  for (const id of [1, 2]) await proxy.warm("shop", id);
  const [broken] = stack.relay.binlogLinks();

  await fault();
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  await proxy.caughtUp();

  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "miss", body: { name: "Ramen" } });
  expect((await proxy.read("shop", 2)).outcome).toBe("hit");
  expect(stack.relay.binlogLinks().some((link) => link !== broken)).toBe(true);
}

test("a binlog connection that MySQL kills resumes from the checkpoint", ({ stack }) =>
  expectResumeAfter(stack, async () => {
    const [link] = stack.relay.binlogLinks();
    // The newest: the threads of connections that the start-up checks closed linger for a while.
    const [dump] = await stack.sql<{ id: number }>(
      "SELECT MAX(id) AS id FROM information_schema.processlist WHERE user = ? AND command LIKE 'Binlog Dump%'",
      [stack.name],
    );
    await stack.sql(`KILL ${dump?.id}`);
    // KILL only sets a flag, and the thread may send one more transaction before it sees that.
    await eventually(() => expect(stack.relay.binlogLinks()).not.toContain(link));
  }));

test("a binlog connection that the network cuts resumes from the checkpoint", ({ stack }) =>
  expectResumeAfter(stack, () => {
    for (const link of stack.relay.binlogLinks()) link.cut();
  }));

test("a binlog connection that goes silent is replaced", ({ stack }) =>
  expectResumeAfter(stack, () => {
    for (const link of stack.relay.binlogLinks()) link.hold();
  }));
