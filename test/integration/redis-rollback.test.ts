import { expect } from "vitest";
import { SHOP } from "../support/shop.ts";
import type { Stack, Waits } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

/** Leaves on disk a snapshot that holds a value since overwritten. */
async function saveThenOverwrite(stack: Stack, proxy: Waits): Promise<void> {
  await proxy.warm("shop", 1);
  await stack.redis.client.set("era", "snapshot");
  await stack.redis.client.save();
  await stack.redis.client.set("era", "later");
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  await proxy.caughtUp();
  expect((await proxy.warm("shop", 1)).body).toMatchObject({ name: "Ramen" });
}

test("a value that an old snapshot brings back does not stay, and no strong read sees it", async ({ stack }) => {
  const proxy = await stack.embed();
  await saveThenOverwrite(stack, proxy);

  // Without the binlog the tailer cannot repair the entry, so the reads below meet it.
  const thaw = stack.relay.freezeBinlog();
  await stack.redis.restart();
  expect(await stack.redis.client.get("era")).toBe("snapshot");
  for (let read = 0; read < 2; read++)
    expect((await proxy.strongRead("shop", 1)).body).toMatchObject({ name: "Ramen" });
  thaw();

  await proxy.caughtUp();
  expect((await proxy.warm("shop", 1)).body).toMatchObject({ name: "Ramen" });
});

test("nor does it stay when Redis is restored while cachetail is down", async ({ stack }) => {
  const first = await stack.embed();
  await saveThenOverwrite(stack, first);
  await first.stop();

  await stack.redis.restart();
  expect(await stack.redis.client.get("era")).toBe("snapshot");
  const second = await stack.embed();

  expect((await second.warm("shop", 1)).body).toMatchObject({ name: "Ramen" });
});
