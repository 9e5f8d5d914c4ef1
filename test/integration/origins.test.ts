import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect, onTestFinished } from "vitest";
import { deferred } from "../../src/runtime/async.ts";
import { eventually } from "../support/eventually.ts";
import { SHOP } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const CHANGE = "UPDATE tb_shop SET type_id = type_id + 1 WHERE name = 'Noodles'";

async function start(stack: Stack, settings: object = { secondDelete: false }) {
  const origin = {
    requests: [] as IncomingMessage[],
    answer: (response: ServerResponse): unknown => response.end('"old"'),
  };
  const server = createServer((request, response) => origin.requests.push(request) && origin.answer(response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/shops/{name}/tree`;
  const cache = { name: "tree", key: "tree:{name}", origin: url, watch: [{ table: "tb_shop" }], ...settings };
  return { origin, proxy: await stack.embed({ caches: [cache] }) };
}

test("a fill from an origin is cached, invalidated, and refused if it was overtaken", async ({ stack }) => {
  const { origin, proxy } = await start(stack);
  const slow = deferred<ServerResponse>();
  origin.answer = slow.resolve;
  const reading = proxy.read("tree", "Noodles");
  const response = await slow.promise;
  await stack.sql(CHANGE);
  await proxy.caughtUp();
  response.end('"old"');
  await reading;
  origin.answer = (next) => next.end('{"id": 9007199254740993}');
  expect((await proxy.warm("tree", "Noodles")).text).toBe('{"id": 9007199254740993}');
  expect(origin.requests).toHaveLength(2);
});

test("the second delete removes what a lagging origin gave", async ({ stack }) => {
  const { origin, proxy } = await start(stack, { secondDelete: "2s" });
  // The first start flushes, and that has its second delete too.
  await eventually(async () => expect(await proxy.metric("cachetail_second_deletes_pending")).toBe(0));
  await stack.sql(CHANGE);
  await proxy.caughtUp();
  expect((await proxy.read("tree", "Noodles")).body).toBe("old");
  origin.answer = (response) => response.end('"new"');
  await eventually(async () => expect((await proxy.read("tree", "Noodles")).body).toBe("new"));
});

test("an origin is asked for plain text, and is understood if it compresses anyway", async ({ stack }) => {
  const { origin, proxy } = await start(stack);
  const read = (name: string, encoding: string, body: Buffer) => {
    origin.answer = (response) => response.setHeader("content-encoding", encoding).end(body);
    return proxy.read("tree", name);
  };
  expect((await read("a", "gzip", gzipSync('"a"'))).body).toBe("a");
  expect((await read("b", "br", brotliCompressSync('"b"'))).body).toBe("b");
  expect((await read("c", "gzip", Buffer.from('"c"'))).body).toMatchObject({ code: "origin-failed" });
  expect((await read("d", "gzip", gzipSync(Buffer.alloc(32 << 20)))).body).toMatchObject({ code: "result-too-large" });
  expect(origin.requests[0]?.headers).toMatchObject({ "accept-encoding": "identity", "user-agent": "cachetail" });
});

test("empty answers are remembered; errors, redirects and other text are not", async ({ stack }) => {
  const { origin, proxy } = await start(stack, {
    secondDelete: false,
    emptyBody: { "result.code": 40 },
    errorBody: { success: false },
  });
  const cases: [number, string, number][] = [
    [404, "", 404],
    [200, '{"result":{"code":40}}', 404],
    [200, '{"result":{"code":0}}', 200],
    [200, '{"success":true}', 200],
    [200, '{"success":false}', 502],
    [200, '{"success":false,"result":{"code":40}}', 404],
    [500, "{}", 502],
    [302, "{}", 502],
    [200, "<html>", 502],
  ];
  for (const [index, [status, body, wanted]] of cases.entries()) {
    origin.requests = [];
    origin.answer = (response) => response.writeHead(status, { location: "/elsewhere" }).end(body);
    const answers = [await proxy.read("tree", index), await proxy.read("tree", index)];
    expect([...answers.map((answer) => answer.status), origin.requests.length]).toEqual([
      wanted,
      wanted,
      wanted === 502 ? 2 : 1,
    ]);
  }
});

test("a parameter stays one segment, and the caller's headers stay here", async ({ stack }) => {
  const { origin, proxy } = await start(stack, { secondDelete: false, headers: { "X-Api-Key": "k" } });
  for (const name of ["..", "a/b", "a\\b", ""]) expect((await proxy.read("tree", name)).status).toBe(400);
  await proxy.get(`/v1/caches/tree/${encodeURIComponent("面 ?#@")}`, { authorization: "Bearer mine", cookie: "mine" });
  expect(origin.requests.map(({ url }) => url)).toEqual(["/shops/%E9%9D%A2%20%3F%23%40/tree"]);
  expect(origin.requests[0]?.headers["x-api-key"]).toBe("k");
  expect(origin.requests[0]?.rawHeaders.join()).not.toContain("mine");
});

test("a logically expired value is answered while the origin is asked behind", async ({ stack }) => {
  const { origin, proxy } = await start(stack, {
    secondDelete: false,
    logicalExpiry: true,
    ttl: "1ms",
    lock: "lock:{name}",
  });
  await proxy.read("tree", "Noodles");
  const slow = deferred<ServerResponse>();
  origin.answer = slow.resolve;
  await eventually(async () => {
    expect(await proxy.read("tree", "Noodles")).toMatchObject({ outcome: "hit", body: "old" });
    expect(origin.requests).toHaveLength(2);
  });
  origin.answer = (response) => response.end('"new"');
  origin.answer(await slow.promise);
  await eventually(async () => expect((await proxy.read("tree", "Noodles")).body).toBe("new"));
});

test("a change removes every page of its key, and no page of another", async ({ stack }) => {
  const { proxy } = await start(stack, { key: "tree:{name}:{page}", variants: ["page"], secondDelete: false });
  const pages = [
    ["Noodles", 1],
    ["Noodles", 2],
    ["Tea", 1],
  ];
  for (const params of pages) await proxy.warm("tree", ...params);
  await stack.sql(CHANGE);
  await proxy.caughtUp();
  const answers = await Promise.all(pages.map((params) => proxy.read("tree", ...params)));
  expect(answers.map(({ outcome }) => outcome)).toEqual(["miss", "miss", "hit"]);
});
