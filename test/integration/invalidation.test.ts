import { expect } from "vitest";
import { SHOP } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

test("an insert replaces an empty value", async ({ stack }) => {
  const proxy = await stack.embed();
  expect((await proxy.warm("shop", 9)).status).toBe(404);
  expect((await proxy.warm("shops-by-type", 90)).body).toEqual([]);

  await stack.sql("INSERT INTO tb_shop VALUES (9, 90, 'Tea')");
  await proxy.caughtUp();

  expect(await proxy.read("shop", 9)).toMatchObject({ status: 200, outcome: "miss", body: { id: 9, name: "Tea" } });
  expect((await proxy.read("shops-by-type", 90)).body).toEqual([{ id: 9 }]);
});

test("an update or a delete invalidates its own key, and a neighbour stays cached", async ({ stack }) => {
  const proxy = await stack.embed();
  for (const id of [1, 2, 3]) await proxy.warm("shop", id);
  const flushes = await proxy.metric("cachetail_flushes_total");

  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1; DELETE FROM tb_shop WHERE id = 3");
  await proxy.caughtUp();

  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "miss", body: { name: "Ramen" } });
  expect(await proxy.read("shop", 3)).toMatchObject({ outcome: "miss", status: 404 });
  expect(await proxy.read("shop", 2)).toMatchObject({ outcome: "hit", body: { name: "Dumplings" } });
  expect(await proxy.metric("cachetail_invalidated_keys_total", { cache: "shop" })).toBe(2);
  expect(await proxy.metric("cachetail_flushes_total")).toBe(flushes);
});

test("a row that moves leaves one list and joins another", async ({ stack }) => {
  const proxy = await stack.embed();
  for (const type of [10, 20, 30]) await proxy.warm("shops-by-type", type);

  await stack.sql("UPDATE tb_shop SET type_id = 20 WHERE id = 1");
  await proxy.caughtUp();

  expect((await proxy.read("shops-by-type", 10)).body).toEqual([{ id: 2 }]);
  expect((await proxy.read("shops-by-type", 20)).body).toEqual([{ id: 1 }, { id: 3 }]);
  expect((await proxy.read("shops-by-type", 30)).outcome).toBe("hit");
});

test("a changed primary key invalidates the old key and the new", async ({ stack }) => {
  const proxy = await stack.embed();
  for (const id of [1, 2, 9]) await proxy.warm("shop", id);

  await stack.sql("UPDATE tb_shop SET id = 9 WHERE id = 1");
  await proxy.caughtUp();

  expect((await proxy.read("shop", 1)).status).toBe(404);
  expect((await proxy.read("shop", 9)).body).toEqual({ id: 9, name: "Noodles" });
  expect((await proxy.read("shop", 2)).outcome).toBe("hit");
});

test("a rollback invalidates nothing", async ({ stack }) => {
  const proxy = await stack.embed();
  await proxy.warm("shop", 1);

  await stack.sql("BEGIN; UPDATE tb_shop SET name = 'Never' WHERE id = 1; ROLLBACK");
  // A commit after it, so that the tailer has to read past where the rollback would be.
  await stack.sql("UPDATE tb_shop SET name = 'Later' WHERE id = 4");
  await proxy.caughtUp();

  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "hit", body: { name: "Noodles" } });
});

test("a change that carries no rows flushes, and says so", async ({ stack }) => {
  const proxy = await stack.embed();
  await proxy.warm("shop", 1);
  const flushes = await proxy.metric("cachetail_flushes_total", { cache: "shop" });

  await stack.sql("TRUNCATE tb_shop");
  await proxy.caughtUp();

  expect((await proxy.read("shop", 1)).status).toBe(404);
  expect(await proxy.metric("cachetail_flushes_total", { cache: "shop" })).toBeGreaterThan(flushes);
  expect(proxy.logs("flush")).toContainEqual(expect.objectContaining({ cache: "shop", reason: expect.any(String) }));
});
