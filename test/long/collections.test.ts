import { expect } from "vitest";
import type { Status } from "../../src/runtime/api-types.ts";
import type { Running } from "../support/cachetail.ts";
import {
  AFTER_CHANGE,
  AT_FIRST,
  CHANGE_EVERY_TYPE,
  collection,
  EVERY_TYPE,
  GEO,
  LIST,
  readEveryType,
  SET,
  SHOPS,
  ZSET,
} from "../support/collections.ts";
import { eventually } from "../support/eventually.ts";
import { settled } from "../support/settled.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({ schema: SHOPS, caches: EVERY_TYPE });
const WHOLE_RANK = /^SELECT id AS member, score/;
const MEMBERS_OF_RANK = /FROM \(SELECT id AS member, score/;
const manyShops = (count: number) => `SET cte_max_recursion_depth = ${count};
  INSERT INTO shop (id, type_id, score) WITH RECURSIVE n (id) AS (SELECT 101 UNION ALL SELECT id + 1 FROM n WHERE id < ${100 + count}) SELECT id, 1, 0 FROM n`;

async function start(stack: Stack, settings: object = {}) {
  const proxy = await stack.embed({ ...settings });
  await settled(stack, proxy);
  return {
    proxy,
    redis: stack.redis.client,
    change: (sql: string) => stack.sql(sql).then(() => settled(stack, proxy)),
  };
}

/** Waits until the tailer has committed every change so far, and has put a rebuild off. */
function passesBy(proxy: Running) {
  return eventually(async () => {
    expect((await proxy.strongRead("beacon", 1)).outcome).toBe("hit");
    expect(await proxy.metric("cachetail_pending_caches")).toBe(1);
  });
}

async function audit(stack: Stack, ...flags: string[]) {
  const { stdout } = await stack.command(["audit", "--full", "--json", ...flags]);
  const { findings } = JSON.parse(stdout) as { findings: { key: string; fields: string[] }[] };
  return Object.fromEntries(findings.map(({ key, fields }) => [key, fields.sort()]));
}

test("every type is built at the first start, follows changes, and goes with its last row", async ({ stack }) => {
  await stack.redis.client.rpush("types", "left", "by", "the", "application");
  const { redis, change } = await start(stack);
  expect(await readEveryType(redis)).toEqual(AT_FIRST);
  expect(await Promise.all(["types", "geo:1"].map((key) => redis.ttl(key)))).toEqual([-1, -1]);
  await change(CHANGE_EVERY_TYPE);
  expect(await readEveryType(redis)).toEqual(AFTER_CHANGE);
  expect(await redis.zrange("geo:2", "0", "-1")).toEqual(["1"]);
  await change("DELETE FROM shop; DELETE FROM follow; TRUNCATE type");
  expect((await redis.keys("*")).filter((key) => !key.startsWith("cachetail:"))).toEqual([]);
});

test("a change reads only its member, unless Redis lacks the key", async ({ stack }) => {
  const { redis, change } = await start(stack, { caches: [{ ...ZSET, ttl: "1h" }] });
  const wholeBefore = stack.relay.count(WHOLE_RANK);
  await change("UPDATE shop SET score = 50 WHERE id = 1");
  expect(await redis.zrange("rank:1", "0", "-1")).toEqual(["2", "1"]);
  expect(stack.relay.count(WHOLE_RANK)).toBe(wholeBefore);
  expect(await redis.ttl("rank:1")).toBeGreaterThan(3000);

  await redis.del("rank:1");
  await change("UPDATE shop SET score = 1 WHERE id = 1");
  expect(await redis.zrange("rank:1", "0", "-1")).toEqual(["1", "2"]);
});

test("an older rebuild never overwrites a newer one, whole or by member", async ({ stack }) => {
  const { proxy, redis } = await start(stack, { caches: [ZSET] });
  const warm = () => stack.command(["warm", "--cache", "rank", "--query", "SELECT 1 AS type"], { caches: [ZSET] });
  const whole = stack.relay.holdReply(WHOLE_RANK);
  const older = warm();
  await whole.reached;
  await stack.sql("UPDATE shop SET score = 50 WHERE id = 1");
  await passesBy(proxy);
  whole.release();
  expect(await older).toMatchObject({ code: 0, stderr: "" });
  await settled(stack, proxy);
  expect(await redis.zscore("rank:1", "1")).toBe("50");

  // A rebuild that has stalled for longer than its lock lasts writes nothing of what it has read.
  const member = stack.relay.holdReply(MEMBERS_OF_RANK);
  await stack.sql("UPDATE shop SET score = 60 WHERE id = 1");
  await member.reached;
  await stack.sql("SET sql_log_bin = 0; UPDATE shop SET score = 70 WHERE id = 1; SET sql_log_bin = 1");
  await redis.del(await redis.keys("cachetail:*:lock:*"));
  expect((await warm()).code).toBe(0);
  member.release();
  await settled(stack, proxy);
  expect(await redis.zscore("rank:1", "1")).toBe("70");
});

test("a rebuild that is put off outlasts a crash", async ({ stack }) => {
  const first = await stack.start({ caches: [LIST] });
  await settled(stack, first);
  const rows = stack.relay.holdReply(/FROM type ORDER/);
  await stack.sql("UPDATE type SET sort = 0 WHERE id = 1");
  await rows.reached;
  await passesBy(first);
  await first.kill("SIGKILL");
  rows.release();
  expect(await stack.redis.client.lrange("types", 0, -1)).toEqual(AT_FIRST.list);
  const { redis } = await start(stack, { caches: [LIST] });
  expect(await redis.lrange("types", 0, -1)).toEqual(AFTER_CHANGE.list);
});

test("a large collection is written in small steps, and a reader sees all of the old or all of the new", async ({
  stack,
}) => {
  await stack.sql(manyShops(5000));
  // The journal writes the cache's name to Redis at any moment, so the key that is watched must differ from it.
  const scores = collection("scores", "list", "shop:scores", "SELECT score FROM shop WHERE id > 100 ORDER BY id");
  const { redis, change } = await start(stack, { caches: [scores] });
  const monitor = await redis.monitor();
  const onKey: string[] = [];
  let mostArguments = 0;
  monitor.on("monitor", (_time, args: string[], source: string) => {
    mostArguments = Math.max(mostArguments, args.length);
    if (source === "lua" && args.includes(scores.key) && !/TYPE|PTTL|LLEN/.test(String(args[0])))
      onKey.push(String(args[0]));
  });
  await change("UPDATE shop SET score = 1 WHERE id = 5100");
  await eventually(() => expect(onKey).toEqual(["UNLINK", "RENAME", "PERSIST"]));
  monitor.disconnect();
  expect(mostArguments).toBeLessThan(1010);
  expect([await redis.llen(scores.key), await redis.lindex(scores.key, -1)]).toEqual([5000, "1"]);
});

test("the second delete undoes what an application's late fill appended", async ({ stack }) => {
  const { proxy, redis, change } = await start(stack, { caches: [{ ...LIST, secondDelete: "1s" }] });
  const [first, second] = [stack.relay.holdReply(/FROM type ORDER/), () => stack.relay.holdReply(/FROM type ORDER/)];
  const changing = change("UPDATE type SET sort = 0 WHERE id = 1");
  await first.reached;
  const secondDelete = second();
  first.release();
  await Promise.all([changing, secondDelete.reached]);
  await redis.rpush("types", ...AT_FIRST.list);
  secondDelete.release();
  await eventually(async () => expect(await proxy.metric("cachetail_second_deletes_pending")).toBe(0));
  expect(await redis.lrange("types", 0, -1)).toEqual(AFTER_CHANGE.list);
});

test("a row that Redis would refuse is left out, with a warning", async ({ stack }) => {
  const { proxy, redis, change } = await start(stack, { caches: [ZSET, GEO] });
  await change("UPDATE shop SET score = NULL, y = 90 WHERE id = 1");
  const members = () => Promise.all(["rank:1", "geo:1"].map((key) => redis.zrange(key, "0", "-1")));
  expect(await members()).toEqual([["2"], ["2"]]);
  expect(proxy.logs("rows that Redis would refuse were left out").map(({ why }) => why)).toEqual(
    expect.arrayContaining(["a score is NULL", "a latitude is no number in Redis's range"]),
  );
  await redis.del("rank:1", "geo:1");
  await change("UPDATE shop SET score = 0, x = -180, y = 85.05112878 WHERE id = 2");
  expect(await members()).toEqual([["2"], ["2"]]);
});

test("the audit finds and repairs every type, and warm fills it", async ({ stack }) => {
  // The tailer would otherwise bring the deleted keys back by itself.
  await stack.redis.client.call("ACL", "SETUSER", "default", "-client|tracking");
  const { redis } = await start(stack);
  expect(await audit(stack)).toEqual({});
  await stack.sql(
    `SET sql_log_bin = 0; ${CHANGE_EVERY_TYPE}; UPDATE shop SET x = x + 0.001, score = 41 WHERE id = 2; SET sql_log_bin = 1`,
  );
  await redis.del("shop:2");
  expect(await audit(stack, "--repair")).toMatchObject({
    types: ["[0].id", "[0].name", "[1].id", "[1].name"],
    "follows:7": ["1", "2"],
    "rank:1": ["1", "3"],
    "geo:1": ["1", "2", "3"],
    "shop:1": ["opened", "typeId"],
    "shop:2": ["(missing)"],
  });
  expect([await readEveryType(redis), await redis.exists("shop:2")]).toEqual([AFTER_CHANGE, 1]);

  await redis.del("types", "follows:7", "rank:1", "geo:1", "shop:1");
  await Promise.all(EVERY_TYPE.map(({ name }) => stack.command(["warm", "--cache", name])));
  expect(await readEveryType(redis)).toEqual(AFTER_CHANGE);
});

test("a protected collection is left alone", async ({ stack }) => {
  await stack.redis.client.sadd("follows:7", "kept");
  const { redis, change } = await start(stack, { caches: [SET], protect: ["follows:7"] });
  await change("INSERT INTO follow VALUES (7, 2), (8, 2)");
  expect([await redis.smembers("follows:7"), await redis.smembers("follows:8")]).toEqual([["kept"], ["2"]]);
});

test("check names a column that the type needs", async ({ stack }) => {
  const { code, stderr } = await stack.command(["check"], { caches: [{ ...SET, type: "zset" }] });
  expect([code, stderr]).toEqual([1, expect.stringContaining('no column "score"')]);
});

test("a query that times out leaves the old collection, and is tried again", async ({ stack }) => {
  const { proxy, redis, change } = await start(stack, { caches: [ZSET], mysql: { queryTimeout: "500ms" } });
  await stack.sql("LOCK TABLES shop WRITE; UPDATE shop SET score = 50 WHERE id = 1");
  expect((await proxy.logged("rebuild failed")).error).toMatch(/maximum statement execution time|gave no answer in/);
  expect(await redis.zrange("rank:1", "0", "-1")).toEqual(["1", "2"]);
  await change("UNLOCK TABLES");
  expect(await redis.zrange("rank:1", "0", "-1")).toEqual(["2", "1"]);
});

test("a key whose query always times out does not keep a sweep from the others, and shows in the status", async ({
  stack,
}) => {
  await stack.sql("INSERT INTO shop (id, type_id, score) VALUES (4, 3, 0), (5, 4, 0), (6, 5, 0), (7, 6, 0)");
  const cache = { ...ZSET, query: ZSET.query.replace(", score", ", score + SLEEP(score DIV 999) AS score") };
  const { proxy, redis } = await start(stack, { caches: [cache], mysql: { queryTimeout: "300ms" } });
  await stack.sql(`SET sql_log_bin = 0; UPDATE shop SET score = IF(type_id = 6, 7, 999); SET sql_log_bin = 1;
    ALTER TABLE shop MODIFY score BIGINT`);
  await proxy.logged("sweep failed");
  const troubles = async () => ((await proxy.get("/v1/status")).body as Status).troubles;
  await eventually(async () => {
    expect([await redis.zscore("rank:6", "7"), await redis.zscore("rank:1", "1")]).toEqual(["7", "37"]);
    expect(await troubles()).toContainEqual(expect.stringMatching(/^Keys of rank may be stale.* 5 keys ran/));
  });

  await stack.sql("SET sql_log_bin = 0; UPDATE shop SET score = 8; SET sql_log_bin = 1");
  await settled(stack, proxy);
  expect(await redis.zscore("rank:1", "1")).toBe("8");
  await eventually(async () => expect(await troubles()).toEqual([]));
});
