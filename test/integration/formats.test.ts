import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Queue } from "bullmq";
import { expect, onTestFinished, test } from "vitest";
import type { Config } from "../../src/config/config.ts";
import { loadConfig } from "../../src/config/load.ts";
import { connectorFor, withSession } from "../../src/drivers/mysql/connector.ts";
import type { Overview } from "../../src/runtime/api-types.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import type { Row, RowsChange } from "../../src/schema/change.ts";
import { BinlogHistory } from "../../src/source/history.ts";
import { Unpacker } from "../../src/source/relay/message.ts";
import { findStart } from "../../src/source/resume.ts";
import { listening, startCachetail } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { startMysql } from "../support/servers/mysql.ts";
import { startRedis } from "../support/servers/redis.ts";

// The files were written by the release that brought in their format. They are never changed.
const path = (name: string) => fileURLToPath(new URL(`../fixtures/format-1/${name}`, import.meta.url));
const read = (name: string) => readFileSync(path(name), "utf8");

// Format 2 differs only in the state and in jobs that flush. Its state has an app-owned cache that is pending.
const second = JSON.parse(read("../format-2/redis.json"));
const FORMATS = [
  {
    format: 1,
    state: JSON.parse(read("redis.json")).hashes["cachetail:{0}:state"],
    flushJob: { format: 1, steps: [], entries: [], flushed: ["159efeb1b5f433ca"] },
    flushes: [],
    staysWarm: false,
  },
  {
    format: 2,
    state: second.state,
    flushJob: second.flushJob,
    flushes: [{ cache: "own", reason: "unfinished" }],
    staysWarm: true,
  },
];

test.for(FORMATS)("what format $format stored is taken up whole", async ({ state, flushJob, flushes, staysWarm }) => {
  const [mysql, redis] = await Promise.all([startMysql(), startRedis()]);
  onTestFinished(() => Promise.all([mysql.stop(), redis.stop()]).then(() => {}));
  const { client } = redis;
  const { hashes, strings, journal, job } = JSON.parse(read("redis.json"));
  await mysql.sql(read("schema.sql"));

  // A checkpoint is good only on its own server, so this one's values go into the stored fields.
  const env = { MYSQL_PORT: String(mysql.port), REDIS_URL: redis.url };
  const config = loadConfig(path("cachetail.yaml"), env).config as Config;
  const { checkpoint } = await withSession(connectorFor(config.mysql), 10_000, (session) =>
    findStart(new BinlogHistory(connectorFor(config.mysql), systemClock), session, "none"),
  );
  hashes["cachetail:{0}:state"] = state;
  const here = JSON.stringify(checkpoint, [...Object.keys(JSON.parse(state.checkpoint)), "id", "boot"]);
  for (const [key, fields] of Object.entries<object>(hashes)) await client.hset(key, fields);
  for (const [key, base64] of Object.entries<string>(strings)) await client.set(key, Buffer.from(base64, "base64"));
  await client.hset("cachetail:{0}:state", "checkpoint", here);
  await client.xadd("cachetail:journal", "*", ...(journal as string[]));
  await client.mset("own:2", "queued", "own:3", "left alone", "swept:3", "pending");
  const queue = new Queue("second-delete-0", {
    prefix: "cachetail:{queue}",
    connection: { host: redis.host, port: redis.port },
  });
  await queue.add("second-pass", job);

  const child = startCachetail(["run"], path("cachetail.yaml"), env);
  onTestFinished(() => child.kill().then(() => {}));
  const proxy = await listening(child);
  await eventually(async () => expect((await proxy.get("/readyz")).status).toBe(200));
  const outcome = staysWarm ? "hit" : "miss";
  expect(await proxy.read("shop", 1)).toMatchObject({ outcome, body: { id: 1, name: "面馆" } });
  expect(await proxy.read("named", "TEA")).toMatchObject({ outcome, body: { id: 2 } });
  if (!staysWarm) await proxy.logged("built a Bloom filter");
  expect(await proxy.read("shop", 9)).toMatchObject({ outcome: "hit", status: 404 });
  expect(await proxy.read("shop", 2)).toMatchObject({ outcome: "miss", status: 200 });
  await eventually(async () =>
    expect(await client.mget("own:2", "own:3", "swept:3")).toEqual([
      null,
      flushes.length > 0 ? null : "left alone",
      null,
    ]),
  );
  expect(proxy.logs("flush")).toMatchObject(flushes);
  expect(proxy.logs("built a Bloom filter")).toHaveLength(staysWarm ? 0 : 1);
  const { invalidations } = (await proxy.get("/v1/status")).body as Overview;
  expect(invalidations.at(-1)).toMatchObject({ key: "cache:shop:2", operation: "update" });

  expect((await proxy.read("shop", 1)).outcome).toBe("hit");
  await queue.add("second-pass", flushJob);
  await eventually(async () => expect((await proxy.read("shop", 1)).outcome).toBe("miss"));
  await queue.close();

  await mysql.sql("UPDATE shop.shop SET name = 'Coffee' WHERE id = 2");
  expect((await proxy.strongRead("named", "TEA")).status).toBe(404);
  await child.kill();
  await client.hset("cachetail:{0}:state", "format", "3");
  const older = startCachetail(["run"], path("cachetail.yaml"), env);
  expect([(await older.exited).code, older.stderr()]).toEqual([1, expect.stringContaining("from a newer cachetail")]);
});

test("a relay message of format 1 gives its rows", () => {
  const id = {
    name: "id",
    index: 0,
    dataType: "int",
    columnType: "int",
    generated: false,
    type: { kind: "integer", bits: 32, unsigned: false },
  } as const;
  const name = {
    ...id,
    name: "name",
    index: 1,
    dataType: "varchar",
    type: { kind: "text", charset: "utf8mb4", collation: "" },
  } as const;
  const message = new Unpacker().unpack(Buffer.from(read("relay.json")));
  const [change] = message?.changes ?? [];
  const [row] = (change as RowsChange).read({
    kind: "table",
    database: "shop",
    name: "shop",
    engine: "",
    columns: [id, name],
    foreignKeys: [],
  }) as Row[];
  expect(row?.images.map((image) => [image(id), image(name)])).toEqual([
    ["2", "Milk"],
    ["2", "Tea"],
  ]);
  expect(message?.to.gtids).toMatch(/:1-\d+$/);
});

test("the libraries export what the manual lists", async () => {
  expect(Object.keys(await import("../../src/client/index.ts")).sort()).toEqual(["CachetailError", "Client"]);
  expect(Object.keys(await import("../../src/lock/index.ts")).sort()).toEqual(["LockError", "Locks", "multiLock"]);
});
