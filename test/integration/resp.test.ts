import { connect } from "node:net";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { Redis } from "ioredis";
import { createClient } from "redis";
import { expect, onTestFinished } from "vitest";
import { runChild } from "../support/servers/child.ts";
import { findProgram } from "../support/servers/programs.ts";
import { REDIS } from "../support/servers/redis.ts";
import { SHOP, SHOP_FILL } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const NOODLES = '{"id":1,"name":"Noodles"}';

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
  await proxy.warm("shop", 1);
  stack.relay.freezeBinlog();
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  expect(await ioredis().get("cache:shop:1")).toBe(NOODLES);
  expect(await ioredis({ db: 1 }).get("cache:shop:1")).toContain("Ramen");
});

test("what cannot be served gets an error that says why", async ({ stack }) => {
  const { raw } = await start(stack, { token: "secret" });
  const replies = await raw(
    "GET cache:shop:1\r\nAUTH wrong\r\nAUTH secret\r\nSET a b\r\nGET other:1\r\nSELECT 5\r\nMGET\r\n*1\r\n$9999999\r\nPING\r\n",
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
