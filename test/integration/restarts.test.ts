import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { PROFILE_CACHE, SHOP, SHOP_CACHE, SHOP_FILL } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

test("after kill -9, a restart handles the missed write and the pending second delete", async ({ stack }) => {
  const settings = { caches: [SHOP_CACHE, PROFILE_CACHE] };
  const redis = stack.redis.client;
  const first = await stack.start(settings);
  await first.logged("swept");
  for (const id of [1, 2]) await first.warm("shop", id);
  await redis.mset("user:1:profile", "Ada", "user:2:profile", "Bo");

  // The checkpoint passes this write, so only the queued job can delete the key a second time.
  await stack.sql("UPDATE tb_user SET name = 'Adele' WHERE id = 1");
  await first.caughtUp();
  await first.kill();
  expect(await redis.set("user:1:profile", "Ada", "NX")).toBe("OK");
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  const second = await stack.start(settings);

  expect(await second.read("shop", 1)).toMatchObject({ outcome: "miss", body: { name: "Ramen" } });
  expect((await second.read("shop", 2)).outcome).toBe("hit");
  await eventually(async () => expect(await redis.get("user:1:profile")).toBeNull());
  expect(await redis.get("user:2:profile")).toBe("Bo");
  expect(second.logs("flush")).toEqual([]);
});

test("one process is elected, and after kill -9 another takes over with the cache warm", async ({ stack }) => {
  const leader = await stack.start();
  const follower = await stack.start();
  for (const id of [1, 2]) await leader.warm("shop", id);
  expect(leader.logs("elected")).toHaveLength(1);
  expect(follower.logs("elected")).toEqual([]);
  expect(stack.relay.binlogLinks()).toHaveLength(1);

  await leader.kill();
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  await follower.logged("elected");
  await follower.caughtUp();

  expect(await follower.read("shop", 1)).toMatchObject({ outcome: "miss", body: { name: "Ramen" } });
  expect((await follower.read("shop", 2)).outcome).toBe("hit");
});

test("SIGTERM answers the reads under way, then exits 0", async ({ stack }) => {
  const proxy = await stack.start();
  const row = stack.relay.holdReply(SHOP_FILL);
  const reading = proxy.read("shop", 1);
  await row.reached;

  proxy.signal("SIGTERM");
  await eventually(async () => {
    const readiness = await proxy.get("/readyz").catch(() => undefined);
    expect(readiness?.status).not.toBe(200);
  });
  row.release();

  expect(await reading).toMatchObject({ status: 200, body: { name: "Noodles" } });
  expect(await proxy.exited).toEqual({ code: 0, signal: null });
});
