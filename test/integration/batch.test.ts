import { Validator } from "@seriousme/openapi-schema-validator";
import { expect, onTestFinished } from "vitest";
import { Client } from "../../src/client/index.ts";
import { startRelay } from "../support/relay.ts";
import { SHOP, SHOP_CACHE, SHOPS_BY_TYPE_CACHE } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const BIG = 9007199254740993n;
const ORDER = { name: "订单", key: "order:{id}", query: "SELECT id FROM tb_order WHERE id = :id" };
const test = stackTest({
  schema: `${SHOP.schema}; CREATE TABLE tb_order (id BIGINT PRIMARY KEY); INSERT INTO tb_order VALUES (${BIG})`,
  caches: [SHOP_CACHE, SHOPS_BY_TYPE_CACHE, ORDER, { ...ORDER, name: "quoted", key: "quoted:{id}", bigint: "string" }],
});

async function batch(url: string, reads: unknown) {
  const response = await fetch(`${url}/v1/batch`, { method: "POST", body: JSON.stringify({ reads }) });
  return { status: response.status, ...((await response.json()) as object) };
}

test("a batch has a result for each read, and its hits cost one trip to Redis", async ({ stack }) => {
  let trips = 0;
  const relay = await startRelay(stack.redis.port, () => ({
    request: (bytes) => bytes.includes(":entry:") && trips++,
  }));
  onTestFinished(relay.stop);
  const proxy = await stack.embed({ nearCache: false, redis: { url: `redis://127.0.0.1:${relay.port}` } });
  const reads = [
    ["shop", 1],
    ["shop", "9"],
    ["shops-by-type", 20],
    ["shop", "x"],
    ["nope", 1],
  ].map(([cache, param]) => ({ cache, params: [param] }));
  await batch(proxy.url, reads);
  trips = 0;
  expect(await batch(proxy.url, reads)).toMatchObject({
    results: [
      { status: 200, outcome: "hit", value: { name: "Noodles" } },
      { status: 404, outcome: "hit", value: null },
      { status: 200, outcome: "hit", value: [{ id: 3 }] },
      { status: 400, error: { code: "bad-parameter" } },
      { status: 404, error: { code: "no-such-cache" } },
    ],
  });
  expect(trips).toBe(1);
  expect(await batch(proxy.url, Array(1001).fill(reads[0]))).toMatchObject({
    status: 400,
    detail: expect.stringContaining("1000"),
  });
  expect(await batch(proxy.url, [{ cache: "shop", params: [2 ** 53] }])).toMatchObject({ status: 400 });
});

test("the client sends its reads together over one connection, keeps big integers exact, and reads strongly", async ({
  stack,
}) => {
  const proxy = await stack.embed({ maxStaleness: "1m", http: { token: "secret" } });
  let requests = 0;
  const relay = await startRelay(Number(new URL(proxy.url).port), () => ({
    request: (bytes) => bytes.includes(" bounded ") && requests++,
  }));
  onTestFinished(relay.stop);
  const client = new Client({ url: `http://127.0.0.1:${relay.port}`, token: "secret" });
  const values = await Promise.all([
    client.get("订单", BIG),
    client.get("quoted", BIG),
    client.get("shop", 1),
    client.get("shop", 9),
  ]);
  expect(values).toEqual([{ id: BIG }, { id: String(BIG) }, { id: 1, name: "Noodles" }, null]);
  expect([requests, relay.links.size]).toEqual([1, 1]);

  stack.relay.freezeBinlog();
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  expect(await client.read("shop", 1)).toMatchObject({ outcome: "hit", value: { name: "Noodles" } });
  expect(await client.get("shop", 1, { strong: true })).toMatchObject({ name: "Ramen" });
  await expect(client.get("shop", "x")).rejects.toMatchObject({ code: "bad-parameter", status: 400 });
  await expect(client.get("订单", Number(BIG))).rejects.toThrow("Pass a bigint");
  await expect(new Client({ url: proxy.url }).get("shop", 1)).rejects.toMatchObject({ code: "unauthorized" });
  relay.stop();
  await expect(client.get("shop", 1)).rejects.toMatchObject({ code: "unreachable" });
});

test("the OpenAPI document is valid, and its paths lead to the caches", async ({ stack }) => {
  const proxy = await stack.embed();
  const document = (await proxy.get("/v1/openapi.json")).body as { paths: object };
  expect(await new Validator().validate(document)).toEqual({ valid: true });
  const paths = Object.keys(document.paths).filter((path) => path !== "/v1/batch");
  expect(paths).toHaveLength(5);
  for (const path of paths) expect((await proxy.get(path.replace(/\{\w+\}/, "1"))).outcome).toBeDefined();
});

test("a hit in the near cache needs no Redis, and ends with its row on every process", async ({ stack }) => {
  const proxies = [await stack.embed(), await stack.embed()];
  for (const proxy of proxies) await proxy.warm("shop", 1);
  await stack.redis.client.del(await stack.redis.client.keys("*:entry:*"));
  for (const proxy of proxies) expect((await proxy.read("shop", 1)).outcome).toBe("hit");
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  for (const proxy of proxies) expect((await proxy.strongRead("shop", 1)).body).toMatchObject({ name: "Ramen" });
});

test("the near cache stays within its bytes", async ({ stack }) => {
  const proxy = await stack.embed({ nearCache: "64KB" });
  await batch(
    proxy.url,
    Array.from({ length: 500 }, (_, id) => ({ cache: "shop", params: [id] })),
  );
  const bytes = await proxy.metric("cachetail_near_cache_bytes");
  expect(bytes).toBeGreaterThan(60_000);
  expect(bytes).toBeLessThanOrEqual(65_536);
});
