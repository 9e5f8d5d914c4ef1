// P6 on the tailer's side. `shop` is the calm cache: a strong read of it hits only if the tailer has passed all
// earlier commits and has nothing pending for it.

import { writeFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { stringify } from "yaml";
import type { Running } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { SHOP, SHOP_CACHE } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";
import { whileAlterWaits } from "../support/waiting-alter.ts";

const USER = { name: "user", key: "user:{id}", query: "SELECT name FROM tb_user WHERE id = :id" };
const KIND = {
  name: "kind",
  key: "kind:{id}",
  query: "SELECT label FROM item JOIN kind ON kind.id = item.kind_id WHERE item.id = :id",
};
const LOOKUP = /DISTINCT \* FROM/;
const USER_COLUMNS = /information_schema.COLUMNS/;

const test = stackTest({
  schema: `${SHOP.schema};
    CREATE TABLE kind (id INT PRIMARY KEY, label VARCHAR(20)); INSERT INTO kind VALUES (1, 'old');
    CREATE TABLE item (id INT PRIMARY KEY, kind_id INT, KEY (kind_id)); INSERT INTO item VALUES (1, 1)`,
  caches: [SHOP_CACHE, USER, KIND],
});

const calmHits = (proxy: Running) =>
  eventually(async () => expect((await proxy.strongRead("shop", 1)).outcome).toBe("hit"));
const pendingIs = (proxy: Running, count: number) =>
  eventually(async () => expect(await proxy.metric("cachetail_pending_caches")).toBe(count));
const flushed = (proxy: Running) =>
  proxy
    .logs("flush")
    .filter(({ reason }) => reason !== "no-checkpoint")
    .map(({ cache, reason }) => `${String(cache)} ${String(reason)}`);

test("while one cache's schema is being read it bypasses alone, and a reading that DDL has overtaken is not used", async ({
  stack,
}) => {
  await stack.sql("ALTER TABLE tb_user ADD other INT NOT NULL DEFAULT 7");
  const proxy = await stack.embed();
  await Promise.all([proxy.warm("shop", 1), proxy.warm("user", 1)]);

  const reading = stack.relay.holdReply(USER_COLUMNS);
  await stack.sql("ALTER TABLE tb_user MODIFY other INT NOT NULL FIRST");
  await reading.reached;
  // The rows have the same types as in the reading that is held, with the key in another place.
  await stack.sql("ALTER TABLE tb_user MODIFY id INT FIRST; UPDATE tb_user SET name = 'Eve' WHERE id = 1");
  await calmHits(proxy);
  expect(await proxy.read("user", 1)).toMatchObject({ outcome: "bypass", body: { name: "Eve" } });

  const second = stack.relay.holdReply(USER_COLUMNS);
  reading.release();
  await second.reached;
  await stack.sql("UPDATE tb_shop SET name = 'Tea' WHERE id = 2");
  await calmHits(proxy);
  expect((await proxy.read("user", 1)).outcome).toBe("bypass");

  second.release();
  await proxy.warm("user", 1);
  await stack.sql("UPDATE tb_user SET name = 'Zoe' WHERE id = 1");
  expect((await proxy.strongRead("user", 1)).body).toEqual({ name: "Zoe" });
  expect(flushed(proxy).filter((line) => !line.startsWith("user "))).toEqual([]);
});

test("a locked table keeps its hits through a change of leader, and holds up neither a start nor other DDL", async ({
  mysql,
  stack,
}) => {
  const first = await stack.embed();
  const second = await stack.embed();
  await Promise.all([second.warm("shop", 1), second.warm("user", 1)]);

  const alter = { table: `${stack.name}.tb_user`, clause: "COMMENT 'waited'" };
  const third = await whileAlterWaits(mysql, alter, async () => {
    await first.stop();
    await second.logged("tailing");
    await stack.sql("ALTER TABLE kind MODIFY label VARCHAR(30); UPDATE kind SET label = 'new'");
    await calmHits(second);
    expect((await second.warm("kind", 1)).body).toEqual({ label: "new" });
    expect((await second.strongRead("user", 1)).outcome).toBe("hit");

    const started = await stack.start();
    await calmHits(started);
    expect((await started.read("user", 1)).body).toMatchObject({
      code: "query-failed",
      detail: expect.stringContaining("tb_user is locked"),
    });
    return started;
  });
  expect((await third.warm("user", 1)).body).toEqual({ name: "Ada" });
  expect(flushed(second).filter((line) => !line.startsWith("kind "))).toEqual([]);
});

test("a slow lookup makes its cache pending: strong reads bypass at once, and others when their bound has passed", async ({
  stack,
}) => {
  const proxy = await stack.embed({ maxStaleness: "500ms" });
  await Promise.all([proxy.warm("shop", 1), proxy.warm("kind", 1)]);

  const lookup = stack.relay.holdReply(LOOKUP);
  await stack.sql("UPDATE kind SET label = 'new'");
  await lookup.reached;
  await calmHits(proxy);
  expect((await proxy.strongRead("kind", 1)).body).toEqual({ label: "new" });
  await eventually(async () => expect((await proxy.read("kind", 1)).body).toEqual({ label: "new" }));

  lookup.release();
  await pendingIs(proxy, 0);
  expect((await proxy.warm("kind", 1)).body).toEqual({ label: "new" });
});

test("a new leader flushes what the last one had put off, and nothing else", async ({ stack }) => {
  const first = await stack.start();
  await Promise.all([first.warm("shop", 1), first.warm("kind", 1)]);
  const lookup = stack.relay.holdReply(LOOKUP);
  await stack.sql("UPDATE kind SET label = 'new'");
  await lookup.reached;
  await pendingIs(first, 1);
  await first.kill("SIGTERM");

  const second = await stack.embed();
  expect(await second.read("kind", 1)).toMatchObject({ outcome: "miss", body: { label: "new" } });
  expect((await second.read("shop", 1)).outcome).toBe("hit");
  expect(flushed(second)).toEqual(["kind unfinished"]);
});

test("a slow rebuild is put off, and its value is written when it ends", async ({ stack }) => {
  const rebuilt = { ...USER, owner: "app", action: "rebuild", secondDelete: false };
  const proxy = await stack.embed({ caches: [SHOP_CACHE, rebuilt] });
  await Promise.all([proxy.warm("shop", 1), proxy.logged("swept")]);

  const rebuild = stack.relay.holdReply(/FROM tb_user WHERE id =/);
  await stack.sql("UPDATE tb_user SET name = 'Eve' WHERE id = 1");
  await rebuild.reached;
  await calmHits(proxy);
  await pendingIs(proxy, 1);

  rebuild.release();
  await pendingIs(proxy, 0);
  expect(await stack.redis.client.get("user:1")).toBe('{"name":"Eve"}');
});

test("harmless DDL keeps the entries, with writes between the statements and through a restart", async ({ stack }) => {
  const first = await stack.embed();
  const second = await stack.embed();
  for (const id of [1, 2, 3, 4]) await first.warm("shop", id);

  // By the time that the tailer sees the first statement, the table has long had another layout.
  const thaw = stack.relay.freezeBinlog();
  await stack.sql(`ALTER TABLE tb_shop ADD a INT DEFAULT 1 FIRST; UPDATE tb_shop SET name = 'Tea' WHERE id = 2;
    ALTER TABLE tb_shop ADD b INT DEFAULT 1 AFTER a, ADD INDEX (b); UPDATE tb_shop SET name = 'Jazz' WHERE id = 3;
    ALTER TABLE tb_shop COMMENT 'shops'`);
  thaw();
  await second.caughtUp();
  const outcomes = async () => Promise.all([1, 2, 3, 4].map(async (id) => (await second.read("shop", id)).outcome));
  expect(await outcomes()).toEqual(["hit", "miss", "miss", "hit"]);

  await eventually(async () => {
    // The layout is "-" until the tailer has read the schema.
    expect(await stack.redis.client.hget("cachetail:{0}:state", "cache:shop")).toMatch(/ \w+$/);
  });
  await second.stop();
  await first.stop();
  const third = await stack.embed();
  expect((await third.read("shop", 1)).outcome).toBe("hit");
  expect([...flushed(first), ...flushed(third)]).toEqual([]);
});

test("a broken cache is one cache: run starts, a reload adds others, and its reads and the status say why", async ({
  stack,
}) => {
  const first = await stack.embed();
  await Promise.all([first.warm("shop", 1), first.warm("user", 1)]);
  await stack.sql("ALTER TABLE tb_user RENAME COLUMN name TO title");
  await first.caughtUp();
  const failure = { code: "query-failed", detail: expect.stringContaining("Unknown column 'name'") };
  expect((await first.read("user", 1)).body).toMatchObject(failure);
  await first.stop();

  const proxy = await stack.start();
  expect((await proxy.read("shop", 1)).outcome).toBe("hit");
  expect(await proxy.read("user", 1)).toMatchObject({ status: 500, body: failure });
  expect((await proxy.get("/v1/status")).body).toMatchObject({
    troubles: [expect.stringMatching(/user is broken.*Unknown column 'name'/)],
  });
  expect((await stack.command(["check"])).code).toBe(1);

  const added = { ...SHOP_CACHE, name: "added", key: "added:{id}" };
  writeFileSync(proxy.file, stringify(stack.settings({ caches: [added, SHOP_CACHE, USER, KIND] })));
  await proxy.logged("reloaded");
  await proxy.warm("added", 1);

  await stack.sql("ALTER TABLE tb_user RENAME COLUMN title TO name");
  expect((await proxy.warm("user", 1)).body).toEqual({ name: "Ada" });
});

test("an app-owned cache that is broken at the start sweeps nothing until its keys can be told from others", async ({
  stack,
}) => {
  await stack.redis.client.mset("order:1", "own", "order:1:cart", "another's");
  const proxy = await stack.start({ caches: [{ name: "order", key: "order:{id}", watch: [{ table: "orders" }] }] });
  expect(await stack.redis.client.exists("order:1", "order:1:cart")).toBe(2);

  await stack.sql("CREATE TABLE orders (id INT PRIMARY KEY)");
  await proxy.logged("swept");
  expect(await stack.redis.client.keys("order:*")).toEqual(["order:1:cart"]);
});

test("the entries of a changed definition are deleted, and no others", async ({ stack }) => {
  const first = await stack.embed();
  await Promise.all([first.warm("shop", 1), first.warm("user", 1), first.warm("user", 2)]);
  await first.stop();

  const proxy = await stack.embed({ caches: [SHOP_CACHE, { ...USER, query: `${USER.query} LIMIT 1` }] });
  await proxy.warm("user", 1);
  expect(await proxy.logged("deleted the entries of old definitions")).toMatchObject({ keys: 2 });
  // Those of `shop`, of the new `user` and of the beacon.
  expect(await stack.redis.client.keys("cachetail:{0}:entry:*")).toHaveLength(3);
});

test("a broadcast names only the caches that have changed", async ({ stack }) => {
  const proxy = await stack.embed();
  const subscriber = stack.redis.client.duplicate();
  onTestFinished(() => subscriber.disconnect());
  const named = new Set<string>();
  subscriber.on("message", (_, text) => Object.keys(JSON.parse(text).caches).forEach((cache) => named.add(cache)));
  await subscriber.subscribe("cachetail:broadcasts:0");

  await stack.sql("UPDATE tb_shop SET name = 'Tea'; TRUNCATE tb_user");
  await proxy.caughtUp();
  await subscriber.ping();
  expect([...named]).toEqual(["user"]);
});

test("a process that starts on a full Redis serves what it holds, invalidates, and names the cause", async ({
  stack,
}) => {
  const { client } = stack.redis;
  const first = await stack.embed();
  await Promise.all([first.warm("shop", 1), first.warm("shop", 2)]);
  await first.stop();
  await client.config("SET", "maxmemory-policy", "noeviction", "maxmemory", "1");

  const proxy = await stack.embed();
  expect((await proxy.read("shop", 1)).outcome).toBe("hit");
  await proxy.warm("shop", 2);
  await stack.sql("UPDATE tb_shop SET name = 'Tea' WHERE id = 2");
  await proxy.caughtUp();
  expect(await proxy.read("shop", 2)).toMatchObject({ outcome: "miss", body: { name: "Tea" } });
  await proxy.logged("Redis is at its maxmemory");
  expect((await proxy.get("/v1/status")).body).toMatchObject({ troubles: [expect.stringContaining("noeviction")] });
  await eventually(async () => expect(await client.keys("cachetail:{0}:entry:*:2")).toEqual([]));

  await client.config("SET", "maxmemory", "0");
  await eventually(async () => expect(await client.pubsub("NUMSUB", "cachetail:broadcasts:0")).toContain(1));
  expect((await proxy.warm("shop", 2)).body).toMatchObject({ name: "Tea" });
});

test("a Redis that evicts every key with a TTL leaves the leader its seat", async ({ stack }) => {
  const { client } = stack.redis;
  const [first, second] = [await stack.embed(), await stack.embed()];
  await client.config("SET", "maxmemory-policy", "volatile-ttl", "maxmemory", "1");
  await first.logged("Redis is at its maxmemory");
  await client.config("SET", "maxmemory", "0");

  await second.warm("shop", 1);
  expect([first.logs("stepped down"), second.logs("elected")]).toEqual([[], []]);
  expect(await client.pttl("cachetail:leader")).toBe(-1);
});
