import { connect } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { Redis } from "ioredis";
import { createClient } from "redis";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { runChild } from "../support/servers/child.ts";
import { findProgram } from "../support/servers/programs.ts";
import { REDIS } from "../support/servers/redis.ts";
import { SHOP, SHOP_FILL } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const NOODLES = '{"id":1,"name":"Noodles"}';

/** Waits until each process has heard that it is a member. Until then, and until its next probe, all its reads are strong. */
async function joined(stack: Stack, processes = 1): Promise<void> {
  const trusted = async () =>
    Object.entries(await stack.redis.client.hgetall("cachetail:members:v1"))
      .filter(([field, listing]) => field.startsWith("member:") && !listing.endsWith(" 0"))
      .map(String);
  let seen: string[] = [];
  // A later renewal shows that the process has had the reply to the first.
  for (let renewals = 0; renewals < 3; renewals++) {
    seen = await eventually(async () => {
      const renewed = (await trusted()).filter((listing) => !seen.includes(listing));
      expect(renewed).toHaveLength(processes);
      return renewed;
    });
  }
}

async function start(stack: Stack, resp = {}, settings = {}) {
  const proxy = await stack.embed({ resp: { listen: "127.0.0.1:0", ...resp }, ...settings });
  const url = String((await proxy.logged("listening")).resp);
  const ioredis = (options = {}) => {
    const client = new Redis(url, options).on("error", () => {});
    onTestFinished(() => client.disconnect());
    return client;
  };
  return {
    proxy,
    url,
    ioredis,
    raw: (bytes: string) => text(connect(Number(new URL(url).port), "127.0.0.1").end(bytes)),
  };
}

test.for([2, 3] as const)("ioredis and node-redis read through, in RESP%i", async (protocol, { stack }) => {
  await stack.sql("UPDATE tb_shop SET name = '饺子' WHERE id = 2");
  const { url, ioredis } = await start(stack, { token: "secret" });
  const first = ioredis({ protocol, password: "secret", connectionName: "app" });
  expect(await first.mget("cache:shop:1", "cache:shop:9", "cache:shops:20")).toEqual([NOODLES, null, '[{"id":3}]']);
  expect(await first.exists("cache:shop:1", "cache:shop:9", "cache:shop:2")).toBe(2);
  const second = await createClient({ url, RESP: protocol, username: "default", password: "secret" }).connect();
  expect(await Promise.all(["1", "2", "9"].map((id) => second.get(`cache:shop:${id}`)))).toEqual([
    NOODLES,
    '{"id":2,"name":"饺子"}',
    null,
  ]);
  await second.close();
  expect(await first.quit()).toBe("OK");
});

test("redis-cli reads through", async ({ stack }) => {
  const { url } = await start(stack);
  const cli = join(dirname(await findProgram(REDIS)), "redis-cli");
  for (const flag of ["-2", "-3"])
    expect(await runChild(cli, [flag, "-u", url, "GET", "cache:shop:1"])).toBe(`${NOODLES}\n`);
});

test("a pipeline is answered in order, however slow its first read", async ({ stack }) => {
  const { proxy, ioredis } = await start(stack);
  await proxy.warm("shop", 1);
  const row = stack.relay.holdReply(SHOP_FILL);
  const commands = [["get", "cache:shop:9"], ...Array.from({ length: 5000 }, () => ["get", "cache:shop:1"]), ["ping"]];
  const replies = ioredis().pipeline(commands).exec();
  await row.reached;
  row.release();
  expect((await replies)?.map(([, reply]) => reply)).toEqual([null, ...Array(5000).fill(NOODLES), "PONG"]);
});

test("database 1 gives strong reads", async ({ stack }) => {
  const { proxy, ioredis } = await start(stack, {}, { maxStaleness: "1m" });
  await joined(stack);
  await proxy.caughtUp();
  await proxy.warm("shop", 1);
  stack.relay.freezeBinlog();
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  expect(await ioredis().get("cache:shop:1")).toBe(NOODLES);
  expect(await ioredis({ db: 1 }).get("cache:shop:1")).toContain("Ramen");
});

test("what cannot be served gets an error that says why", async ({ stack }) => {
  const { raw } = await start(stack, { token: "secret" });
  const replies = await raw(
    "GET cache:shop:1\r\nAUTH wrong\r\nAUTH secret\r\nINCR a\r\nGET other:1\r\nSELECT 5\r\nMGET\r\n*1\r\n$9999999\r\nPING\r\n",
  );
  expect(replies.trimEnd().split("\r\n")).toEqual(
    [
      /^-NOAUTH/,
      /^-WRONGPASS/,
      /^\+OK/,
      /write to MySQL/,
      /matches no served cache/,
      /1 for strong/,
      /1 to 1000 keys/,
      /more than 1048576 bytes/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(await raw("GET / HTTP/1.1\r\n\r\n")).toContain("not HTTP");
});

test.for([1, 2])("after a SET or a DEL the next read is strong, with %i workers", async (workers, { stack }) => {
  const proxy = await stack.start({ resp: { listen: "127.0.0.1:0" }, maxStaleness: "1m", workers });
  const url = String((await proxy.logged("listening")).resp);
  const ask = async (command: string) => text(connect(Number(new URL(url).port), "127.0.0.1").end(`${command}\r\n`));
  await joined(stack, workers);
  // Each connection goes to the next worker.
  const readOnEach = (id: number) => Promise.all([1, 2, 3, 4].map(() => ask(`GET cache:shop:${id}`)));
  const writes = {
    "DEL cache:shop:1": ":1",
    "SET cache:shop:1 mine PX 5000": "+OK",
    "SETEX cache:shop:1 5 mine": "+OK",
  };
  for (const [at, [command, reply]] of Object.entries(writes).entries()) {
    await eventually(async () => {
      const fills = stack.relay.count(SHOP_FILL);
      for (const id of [1, 2]) await readOnEach(id);
      expect(stack.relay.count(SHOP_FILL)).toBe(fills);
    });
    // An application may evict before it commits.
    expect(await ask(command)).toBe(`${reply}\r\n`);
    await proxy.caughtUp();
    const thaw = stack.relay.freezeBinlog();
    await stack.sql(`UPDATE tb_shop SET name = 'New ${at}'`);
    expect(await readOnEach(1)).toEqual(Array(4).fill(expect.stringContaining(`New ${at}`)));
    expect((await readOnEach(2)).join()).not.toContain(`New ${at}`);
    thaw();
    await proxy.caughtUp();
  }
});

test("once the strong read has been answered from the cache, a key is read as any other", async ({ stack }) => {
  const { proxy, ioredis } = await start(stack, {}, { maxStaleness: "1m" });
  const client = ioredis();
  await joined(stack);
  await client.del("cache:shop:1");
  await eventually(async () => {
    await client.get("cache:shop:1");
    expect(await proxy.metric("cachetail_reads_total", { cache: "shop", outcome: "hit" })).toBeGreaterThan(0);
  });
  stack.relay.freezeBinlog();
  await stack.sql("UPDATE tb_shop SET name = 'Ramen'");
  expect(await client.get("cache:shop:1")).toBe(NOODLES);
});

test("no mutex is granted, and no other key is taken", async ({ stack }) => {
  const client = (await start(stack)).ioredis();
  for (const options of [["NX"], ["PX", "9", "NX"], ["nx", "ex", "9"], ["XX"], ["GET"]])
    await expect(client.call("SET", "cache:shop:1", "1", ...options)).rejects.toThrow("stores nothing");
  await expect(client.setnx("cache:shop:1", "1")).rejects.toThrow("unknown command");
  await expect(client.set("session:1", "1")).rejects.toThrow("matches no served cache");
  await expect(client.del("cache:shop:1", "session:1")).rejects.toThrow("matches no served cache");
});

test("MULTI and EXEC answer as one, and a refused command aborts them", async ({ stack }) => {
  const { ioredis, raw } = await start(stack);
  const client = ioredis();
  const replies = async (...commands: string[][]) => (await client.multi(commands).exec())?.map(([, reply]) => reply);
  const [shop, absent] = ["cache:shop:1", "cache:shop:9"];
  expect(
    await replies(["del", shop], ["get", shop], ["mget", absent, shop], ["exists", absent], ["set", absent, "x"]),
  ).toEqual([1, NOODLES, [null, NOODLES], 0, "OK"]);
  expect(await replies(...Array.from({ length: 2500 }, () => ["get", shop]))).toEqual(Array(2500).fill(NOODLES));
  for (const refused of [
    ["incr", shop],
    ["get", "other"],
    ["set", shop, "1", "NX"],
  ])
    await expect(replies(["get", shop], refused)).rejects.toThrow("EXECABORT");
  expect(await raw("EXEC\r\nMULTI\r\nEXEC\r\nMULTI\r\nGET cache:shop:9\r\nDISCARD\r\nGET cache:shop:9\r\n")).toBe(
    "-ERR EXEC without MULTI\r\n+OK\r\n*0\r\n+OK\r\n+QUEUED\r\n+OK\r\n$-1\r\n",
  );
});
