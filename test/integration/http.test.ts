import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { SHOP, SHOP_CACHE, SHOP_FILL } from "../support/shop.ts";
import { type Instance, type Stack, startStack } from "../support/stack.ts";

const SCHEMA = `${SHOP.schema};
  CREATE TABLE pair (a VARCHAR(64), b VARCHAR(64), label VARCHAR(64), PRIMARY KEY (a, b));
  INSERT INTO pair VALUES ('a:b', 'c', 'left'), ('a', 'b:c', 'right'), ('a/b', '50% 茶', 'encoded');
  CREATE TABLE big (id BIGINT UNSIGNED PRIMARY KEY, amount BIGINT NOT NULL);
  INSERT INTO big VALUES (18446744073709551615, -9007199254740993), (18446744073709551614, 1)`;

const CACHES = [
  SHOP_CACHE,
  { ...SHOP_CACHE, name: "jittered", key: "jittered:{id}", ttl: "10h", emptyTtl: "10h" },
  {
    name: "pair",
    key: "pair:{a}:{b}",
    query: "SELECT label FROM pair WHERE a = :a AND b = :b",
    watch: [{ table: "pair" }],
  },
  { name: "big", key: "big:{id}", query: "SELECT id, amount FROM big WHERE id = :id", watch: [{ table: "big" }] },
];

const HOUR_MS = 3_600_000;

// One process serves the whole file, so each test keeps to keys of its own.
let mysql: MysqlServer;
let stack: Stack;
let proxy: Instance;

beforeAll(async () => {
  mysql = await startMysql();
  stack = await startStack(mysql, { schema: SCHEMA, caches: CACHES });
  proxy = await stack.start();
});

afterAll(async () => {
  await stack?.stop();
  await mysql?.stop();
});

test("a read misses, then hits, and both are counted", async () => {
  const hits = await proxy.metric("cachetail_reads_total", { cache: "shop", outcome: "hit" });
  const misses = await proxy.metric("cachetail_reads_total", { cache: "shop", outcome: "miss" });

  const miss = await proxy.read("shop", 1);
  const hit = await proxy.read("shop", 1);

  expect(miss).toMatchObject({ status: 200, body: { id: 1, name: "Noodles" } });
  expect(miss.headers["content-type"]).toMatch(/^application\/json/);
  expect(miss.headers["cache-status"]).toBe("cachetail; fwd=miss");
  expect(hit.headers["cache-status"]).toBe("cachetail; hit");
  expect(hit.text).toBe(miss.text);
  expect(await proxy.metric("cachetail_reads_total", { cache: "shop", outcome: "hit" })).toBe(hits + 1);
  expect(await proxy.metric("cachetail_reads_total", { cache: "shop", outcome: "miss" })).toBe(misses + 1);
});

test("an ETag gets 304 until the row changes", async () => {
  const etag = String((await proxy.read("shop", 2)).headers.etag);
  const revalidate = () => proxy.get("/v1/caches/shop/2", { "if-none-match": etag });
  expect(await revalidate()).toMatchObject({ status: 304, text: "", headers: { etag } });

  await stack.sql("UPDATE tb_shop SET name = 'Buns' WHERE id = 2");
  await proxy.caughtUp();

  const changed = await revalidate();
  expect(changed).toMatchObject({ status: 200, body: { name: "Buns" } });
  expect(changed.headers.etag).not.toBe(etag);
});

test("a missing row is 404, and is remembered", async () => {
  const before = stack.relay.count(SHOP_FILL);
  expect(await proxy.read("shop", 404)).toMatchObject({ status: 404, outcome: "miss" });
  expect(await proxy.read("shop", 404)).toMatchObject({ status: 404, outcome: "hit" });
  expect(stack.relay.count(SHOP_FILL) - before).toBe(1);
});

test.for(["abc", "1.5", "1e3", "1 OR 1=1", "1; DROP TABLE tb_shop", "99999999999999999999"])(
  "%j for an INT is 400, and MySQL is not asked",
  async (id) => {
    const before = stack.relay.count(SHOP_FILL);
    expect((await proxy.read("shop", id)).status).toBe(400);
    expect(stack.relay.count(SHOP_FILL)).toBe(before);
  },
);

test.for([
  { path: "/v1/caches/shop/abc", status: 400 },
  { path: "/v1/caches/pair/%E0%A4%A/c", status: 400 },
  { path: "/v1/caches/shop/1/2", status: 400 },
  { path: "/v1/caches/pair/a", status: 400 },
  { path: "/v1/caches/shop/405", status: 404 },
  { path: "/v1/caches/unknown/1", status: 404 },
  { path: "/unknown", status: 404 },
])("$path is $status, as problem+json with a code", async ({ path, status }) => {
  const answer = await proxy.get(path);
  expect(answer).toMatchObject({ status, body: { status, code: expect.any(String), title: expect.any(String) } });
  expect(answer.headers["content-type"]).toMatch(/^application\/problem\+json/);
});

test.for(["' OR '1'='1", "\\' OR 1=1 -- ", "'; DROP TABLE pair; --", "?", ":a"])(
  "the parameter %j stays text",
  async (text) => {
    expect((await proxy.warm("pair", "a", text)).status).toBe(404);

    await stack.sql("INSERT INTO pair VALUES ('a', ?, 'literal')", [text]);
    await proxy.caughtUp();

    expect((await proxy.read("pair", "a", text)).body).toEqual({ label: "literal" });
  },
);

test("parameters that hold the key's separator do not share an entry", async () => {
  expect((await proxy.warm("pair", "a:b", "c")).body).toEqual({ label: "left" });
  expect((await proxy.warm("pair", "a", "b:c")).body).toEqual({ label: "right" });
});

test("parameters are percent-decoded", async () => {
  expect((await proxy.read("pair", "a/b", "50% 茶")).body).toEqual({ label: "encoded" });
});

test("another spelling of a parameter does not outlive its row", async () => {
  await stack.sql("INSERT INTO pair VALUES ('Bob', 'x', 'old')");
  await proxy.caughtUp();
  await proxy.warm("shop", "03");
  await proxy.warm("pair", "bob", "X");

  await stack.sql("UPDATE tb_shop SET name = 'Bowling' WHERE id = 3; UPDATE pair SET label = 'new' WHERE a = 'Bob'");
  await proxy.caughtUp();

  expect((await proxy.read("shop", "03")).body).toEqual({ id: 3, name: "Bowling" });
  expect((await proxy.read("pair", "bob", "X")).body).toEqual({ label: "new" });
});

/** Sends the requests in one write, closes the sending side, and gives all that comes back. */
function halfClosing(...targets: string[]): Promise<string> {
  const socket = connect(Number(new URL(proxy.url).port), "127.0.0.1");
  return text(socket.end(targets.map((target) => `GET ${target} HTTP/1.1\r\nHost: a\r\n\r\n`).join("")));
}

test.for([
  ["http://cache.example/v1/caches/pair/a%2Fb/50%25%20%E8%8C%B6", /^HTTP\/1.1 200.*"encoded"/s],
  ["HTTPS://[::1]:7480/v1/caches/pair/a:b/c?from=http://a/b", /^HTTP\/1.1 200.*"left"/s],
  ["http://cache.example/v1/caches/pair/../..", /no-such-row/],
  ["http://cache.example/healthz", /^HTTP\/1.1 200/],
] as const)("a request in absolute form is answered as its path is: %s", async ([target, reply]) => {
  expect(await halfClosing(target)).toMatch(reply);
});

test("pipelined misses are all answered after a half-close", async () => {
  const replies = await halfClosing("/v1/caches/pair/half/1", "/v1/caches/pair/half/2", "/v1/caches/pair/a/b:c");
  expect(replies.match(/HTTP\/1.1 \d+/g)).toEqual(["HTTP/1.1 404", "HTTP/1.1 404", "HTTP/1.1 200"]);
});

test("a request that overlaps a miss is answered after a half-close", async () => {
  const gate = stack.relay.holdReply(/FROM pair/);
  const socket = connect(Number(new URL(proxy.url).port), "127.0.0.1");
  socket.write("GET /v1/caches/pair/overlap/1 HTTP/1.1\r\nHost: a\r\n\r\n");
  await gate.reached;
  await once(socket.end("GET /v1/caches/pair/overlap/2 HTTP/1.1\r\nHost: a\r\n\r\n"), "finish");
  gate.release();
  expect((await text(socket)).match(/no-such-row/g)).toHaveLength(2);
});

test("big integers keep every digit, in bodies and in keys", async () => {
  const largest = 2n ** 64n - 1n;
  expect((await proxy.warm("big", largest)).text).toBe('{"id":18446744073709551615,"amount":-9007199254740993}');
  await proxy.warm("big", largest - 1n);

  await stack.sql(`UPDATE big SET amount = 2 WHERE id = ${largest}`);
  await proxy.caughtUp();

  expect((await proxy.read("big", largest)).text).toBe('{"id":18446744073709551615,"amount":2}');
  expect((await proxy.read("big", largest - 1n)).outcome).toBe("hit");
});

test("entries filled together do not expire together", async () => {
  const redis = stack.redis.client;
  const entries = () => redis.keys("cachetail:{0}:entry:*");
  await stack.sql("INSERT INTO tb_shop VALUES ?", [Array.from({ length: 30 }, (_, n) => [100 + n, 1, "Stall"])]);
  await proxy.caughtUp();
  const earlier = new Set(await entries());

  for (let id = 100; id < 130; id++) await proxy.read("jittered", id);

  const added = (await entries()).filter((key) => !earlier.has(key));
  const ttlsMs = await Promise.all(added.map((key) => redis.pttl(key)));
  expect(ttlsMs).toHaveLength(30);
  expect(Math.min(...ttlsMs)).toBeGreaterThan(7 * HOUR_MS);
  expect(Math.max(...ttlsMs)).toBeLessThan(13 * HOUR_MS);
  expect(Math.max(...ttlsMs) - Math.min(...ttlsMs)).toBeGreaterThan(HOUR_MS / 10);
});
