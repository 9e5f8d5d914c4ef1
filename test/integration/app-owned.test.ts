import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startRedis } from "../support/servers/redis.ts";
import { PROFILE_CACHE, SHOP } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({ ...SHOP, caches: [PROFILE_CACHE] });

test("a key is deleted after the commit, from any table it watches, and no other key is", async ({ stack }) => {
  const redis = stack.redis.client;
  const proxy = await stack.embed({ caches: [{ ...PROFILE_CACHE, secondDelete: false }] });
  await proxy.logged("swept");
  const keys = ["user:1:profile", "user:2:profile", "user:1:cart"];
  for (const key of keys) await redis.set(key, "cached");

  await stack.sql("BEGIN; UPDATE tb_user SET name = 'Adele' WHERE id = 1");
  await proxy.caughtUp();
  expect(await redis.mget(keys)).toEqual(["cached", "cached", "cached"]);

  await stack.sql("COMMIT");
  await proxy.caughtUp();
  expect(await redis.mget(keys)).toEqual([null, "cached", "cached"]);

  await stack.sql("INSERT INTO tb_user_info VALUES (2, 'Hangzhou')");
  await proxy.caughtUp();
  expect(await redis.mget(keys)).toEqual([null, null, "cached"]);
});

test("a first start sweeps the keys that match the whole template, and only those", async ({ stack }) => {
  const redis = stack.redis.client;
  const keys = ["user:1:profile", "user:1:profile:photo", "user:1:cart", "old:user:1:profile"];
  for (const key of keys) await redis.set(key, "cached");

  await (await stack.embed()).logged("swept");

  expect(await redis.mget(keys)).toEqual([null, "cached", "cached", "cached"]);
});

test.for([
  { queue: "in the same Redis", separate: false },
  { queue: "in a Redis of its own", separate: true },
])("the second delete removes a stale refill, with the queue $queue", async ({ separate }, { stack }) => {
  const redis = stack.redis.client;
  const queue = separate ? await startRedis() : stack.redis;
  if (separate) onTestFinished(queue.stop);
  const proxy = await stack.embed(separate ? { queue: { url: queue.url } } : {});
  await proxy.logged("swept");
  await redis.set("user:1:profile", "Ada");

  await stack.sql("UPDATE tb_user SET name = 'Adele' WHERE id = 1");
  await proxy.caughtUp();
  // The application read the row before the write, and stores it only now.
  expect(await redis.set("user:1:profile", "Ada", "NX")).toBe("OK");
  expect(await queue.client.keys("*:delayed")).toHaveLength(1);
  expect(await redis.keys("*:delayed")).toHaveLength(separate ? 0 : 1);

  await eventually(async () => expect(await redis.get("user:1:profile")).toBeNull());
});
