import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { SHOP, SHOP_CACHE } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const bearer = (token: string) => ({ authorization: `Bearer ${token}` });

test("reads need either token, a purge the admin's, and health none", async ({ stack }) => {
  const { url } = await stack.embed({ http: { token: "reader", adminToken: "admin" } });
  const status = async (path: string, headers = {}, body?: string) =>
    (await fetch(url + path, { headers, ...(body && { method: "POST", body }) })).status;
  for (const path of [
    "/v1/caches/shop/1",
    "/metrics",
    "/v1/status",
    "/v1/openapi.json",
    "/v1/inspect?key=cache:shop:1",
  ]) {
    const statuses = [{}, bearer("read"), bearer("reader"), bearer("admin")].map((headers) => status(path, headers));
    expect([path, ...(await Promise.all(statuses))]).toEqual([path, 401, 401, 200, 200]);
  }
  const purges = [{}, bearer("reader"), bearer("admin")].map((headers) =>
    status("/v1/purge", headers, '{"cache":"shop"}'),
  );
  expect(await Promise.all(purges)).toEqual([401, 403, 200]);
  expect([await status("/healthz"), await status("/readyz")]).toEqual([200, 200]);
});

test("each limit has its refusal, which shows no SQL, password or stack", async ({ stack }) => {
  const cache = (name: string, columns: string, result = "row") => ({
    name,
    key: `${name}:{id}`,
    query: `SELECT ${columns} FROM tb_shop WHERE type_id = :id`,
    result,
  });
  const caches = [
    { ...SHOP_CACHE, key: "named:{name}", query: "SELECT id FROM tb_shop WHERE name = :name" },
    cache("two", "id"),
    cache("large", "REPEAT(name, 2000000) AS text", "rows"),
    cache("broken", "(SELECT id FROM tb_user) AS user"),
    { ...cache("slow", "id"), query: "SELECT id FROM tb_user WHERE id = :id" },
  ];
  const proxy = await stack.embed({ mysql: { queryTimeout: "3s" }, caches });
  stack.relay.holdReply(/FROM tb_user WHERE/);
  const answers = await Promise.all([
    proxy.read("shop", "x".repeat(4097)),
    proxy.read("two", 10),
    proxy.read("large", 10),
    proxy.read("broken", 20),
    proxy.read("slow", 1),
  ]);
  expect(answers.map(({ status, body }) => `${status} ${(body as { code: string }).code}`)).toEqual([
    "400 bad-parameter",
    "500 result-too-large",
    "500 result-too-large",
    "500 query-failed",
    "504 query-timeout",
  ]);
  for (const answer of answers) expect(answer.text).not.toMatch(new RegExp(`SELECT|tb_|\\.[jt]s\\b|${stack.password}`));
  expect((await proxy.read("shop", "x".repeat(70_000))).status).toBe(431);
  expect((await fetch(`${proxy.url}/v1/batch`, { method: "POST", body: " ".repeat((1 << 20) + 1) })).status).toBe(413);
});

test("a client that never finishes its request is sent away", async ({ stack }) => {
  const socket = connect(Number(new URL((await stack.embed()).url).port), "127.0.0.1");
  await once(socket, "connect");
  socket.write("GET /v1/caches/shop/1 HTTP/1.1\r\nHost: x\r\n");
  expect(await text(socket)).toMatch(/^HTTP\/1.1 408/);
});
