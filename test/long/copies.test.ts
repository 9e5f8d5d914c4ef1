// Copies in an application's own memory: those of Redis clients that track, of `cachetail/client`, and of subscribers.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { createClient } from "redis";
import { expect, onTestFinished } from "vitest";
import { Client } from "../../src/client/index.ts";
import type { Running } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { startRelay } from "../support/relay.ts";
import { PROFILE_CACHE, SHOP, SHOP_CACHE, SHOP_FILL } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const RENAME = "UPDATE tb_shop SET name = 'Rice' WHERE id = 1";
const CACHES = [
  SHOP_CACHE,
  { name: "brief", key: "brief:{id}", query: "SELECT name FROM tb_user WHERE id = :id", ttl: "400ms" },
  { name: "above", key: "above:{id}", query: "SELECT id FROM tb_shop WHERE id > :id ORDER BY id", result: "rows" },
  {
    name: "page",
    key: "page:{type}:{n}",
    query: "SELECT id FROM tb_shop WHERE type_id = :type ORDER BY id LIMIT :n",
    result: "rows",
  },
  {
    name: "owner",
    key: "owner:{id}",
    query: "SELECT u.name FROM tb_shop s JOIN tb_user u ON u.id = s.type_id WHERE s.id = :id",
  },
];

const readsOf = async (proxy: Running) => {
  const counts = ["hit", "miss", "bypass"].map((outcome) =>
    proxy.metric("cachetail_reads_total", { cache: "shop", outcome }),
  );
  return (await Promise.all(counts)).reduce((sum, count) => sum + count);
};

async function startResp(stack: Stack, settings: object = {}) {
  const proxy = await stack.embed({ resp: { listen: "127.0.0.1:0" }, caches: CACHES, ...settings });
  const url = String((await proxy.logged("listening")).resp);
  /** A connection whose replies are kept as one text, with a space for each line's end. */
  const open = async (...commands: string[]) => {
    const socket = connect(Number(new URL(url).port), "127.0.0.1");
    onTestFinished(() => void socket.destroy());
    let text = "";
    socket.on("data", (bytes) => (text += String(bytes).replaceAll("\r\n", " ")));
    let echoes = 0;
    /** Gives all that has come since the last call, once these commands have been answered. */
    const send = async (...lines: string[]) => {
      const mark = `end-${++echoes}`;
      socket.write(`${[...lines, `ECHO ${mark}`].join("\r\n")}\r\n`);
      await eventually(() => expect(text).toContain(mark));
      const taken = text;
      text = "";
      return taken;
    };
    const greeting = await send(...commands);
    return {
      socket,
      send,
      greeting,
      heard: (pattern: RegExp) => eventually(() => expect(text).toMatch(pattern)),
      text: () => text,
    };
  };
  return { proxy, url, open };
}

const pushed = (key: string) => new RegExp(`invalidate \\*\\d+ (\\$\\d+ \\S+ )*\\$\\d+ ${key} `);
const DROP_ALL = /invalidate _ /;

test("a change pushes the keys as the client spelt them, through variants, guards and lookups, and no others", async ({
  stack,
}) => {
  const { proxy, open } = await startResp(stack);
  const client = await open("HELLO 3", "CLIENT TRACKING ON");
  await client.send(
    "GET cache:shop:001",
    "MGET cache:shop:3 page:10:1 page:10:2 page:20:1",
    "EXISTS above:1",
    "GET above:900000",
    "GET owner:4",
  );
  await stack.sql(`${RENAME}; DELETE FROM tb_shop WHERE id = 2; INSERT INTO tb_user VALUES (30, 'Cy')`);
  for (const key of ["cache:shop:001", "page:10:1", "page:10:2", "above:1", "owner:4"]) await client.heard(pushed(key));
  await proxy.caughtUp();
  expect(await client.send()).not.toMatch(/cache:shop:3|page:20|above:9|invalidate _/);
});

test("an overtaken reply is followed by its invalidation, and other keys' pushes do not wait for it", async ({
  stack,
}) => {
  const { open } = await startResp(stack);
  const client = await open("HELLO 3", "CLIENT TRACKING ON", "GET cache:shop:2");
  const fill = stack.relay.holdReply(SHOP_FILL);
  client.socket.write("GET cache:shop:1\r\n");
  await fill.reached;
  await stack.sql("UPDATE tb_shop SET name = 'Rice'");
  await client.heard(pushed("cache:shop:2"));
  fill.release();
  await client.heard(new RegExp(`Noodles.*${pushed("cache:shop:1").source}`));
});

test("a lifetime ends a copy, and a flush or a tailer that is behind ends all", async ({ stack }) => {
  const { proxy, open } = await startResp(stack, { maxStaleness: "1s" });
  const client = await open("HELLO 3", "CLIENT TRACKING ON", "GET brief:1", "GET cache:shop:1");
  await client.heard(pushed("brief:1"));
  await client.send();
  await stack.sql("TRUNCATE tb_shop; INSERT INTO tb_shop VALUES (1, 1, 'New')");
  await client.heard(DROP_ALL);

  await proxy.warm("shop", 1);
  await client.send("GET cache:shop:1");
  stack.relay.freezeBinlog();
  await stack.sql(RENAME);
  await client.heard(DROP_ALL);
  await client.send();
  client.socket.write("GET cache:shop:1\r\n");
  await client.heard(new RegExp(`Rice.*${pushed("cache:shop:1").source}`));
});

test("OPTIN, OPTOUT and OFF choose what is tracked, and what cannot be kept right is refused", async ({ stack }) => {
  const { proxy, open } = await startResp(stack);
  const reads = (caching: string) => [`CLIENT CACHING ${caching}`, "GET cache:shop:1", "GET cache:shop:2"];
  const optIn = await open("HELLO 3", "CLIENT TRACKING ON OPTIN", ...reads("yes"), "CLIENT TRACKINGINFO");
  const optOut = await open("HELLO 3", "CLIENT TRACKING on optout NOLOOP", ...reads("no"));
  const off = await open("HELLO 3", "CLIENT TRACKING ON", "GET cache:shop:1", "CLIENT TRACKING OFF", "CLIENT GETREDIR");
  expect(optIn.greeting).toContain("flags ~2 $2 on $5 optin $8 redirect :0");
  expect(off.greeting).toContain(":-1");
  await stack.sql("UPDATE tb_shop SET name = 'Rice'");
  await Promise.all([optIn.heard(pushed("cache:shop:1")), optOut.heard(pushed("cache:shop:2")), proxy.caughtUp()]);
  expect(
    [await optIn.send(), await optOut.send(), await off.send()].map((text) => /cache:shop:(\d)/.exec(text)?.[1]),
  ).toEqual(["1", "2", undefined]);

  const { greeting } = await open(
    "CLIENT TRACKING ON",
    "CLIENT TRACKING ON BCAST",
    "CLIENT TRACKING ON REDIRECT 1",
    "CLIENT CACHING yes",
  );
  expect(greeting).toMatch(/RESP2 has no pushes.*no BCAST.*does not exist.*needs tracking with OPTIN/);
});

test("a REDIRECT reaches a subscriber in RESP2, and its connection closes with the subscriber's", async ({ stack }) => {
  const { open } = await startResp(stack);
  const subscriber = await open("CLIENT ID", "SUBSCRIBE __redis__:invalidate");
  const reader = await open(
    `CLIENT TRACKING ON REDIRECT ${/:(\d+)/.exec(subscriber.greeting)?.[1]}`,
    "GET cache:shop:1",
  );
  await stack.sql(RENAME);
  await subscriber.heard(/message \$20 __redis__:invalidate \*1 \$12 cache:shop:1/);
  subscriber.socket.destroy();
  await once(reader.socket, "close");
});

test("a key that is warm in the proxy is kept, and a stop tells the client to drop it", async ({ stack }) => {
  const { proxy, open } = await startResp(stack);
  await proxy.warm("shop", 1);
  const client = await open("HELLO 3", "CLIENT TRACKING ON", "GET cache:shop:1");
  expect(client.greeting + (await client.send())).not.toContain("invalidate");
  await proxy.stop();
  await client.heard(new RegExp(`${pushed("cache:shop:1").source}.*${DROP_ALL.source}`));
});

test("node-redis's own cache hits in its process, and follows a change", async ({ stack }) => {
  const { proxy, url } = await startResp(stack);
  const client = await createClient({ url, RESP: 3, clientSideCache: {} })
    .on("error", () => {})
    .connect();
  onTestFinished(() => client.destroy());
  await client.get("cache:shop:1");
  const before = await readsOf(proxy);
  expect(await client.get("cache:shop:1")).toContain("Noodles");
  expect(await readsOf(proxy)).toBe(before);
  await stack.sql(RENAME);
  await eventually(async () => expect(await client.get("cache:shop:1")).toContain("Rice"));
});

type Shops = { shop: { id: number; name: string }; above: { id: number }[]; brief: object };

async function startNear(stack: Stack, settings: object = {}) {
  const proxy = await stack.embed({ caches: CACHES, ...settings });
  const network = await startRelay(Number(new URL(proxy.url).port));
  onTestFinished(() => network.stop());
  const client = new Client<Shops>({ url: `http://127.0.0.1:${network.port}`, nearCache: true, timeoutMs: 3000 });
  /** Reads until a read has not reached the proxy. */
  const kept = () =>
    eventually(async () => {
      const before = await readsOf(proxy);
      const shop = await client.get("shop", 1);
      expect(await readsOf(proxy)).toBe(before);
      return shop;
    });
  return { proxy, network, client, kept };
}

test("the client's near cache follows changes and flushes, and gives each caller its own value", async ({ stack }) => {
  const { proxy, client, kept } = await startNear(stack);
  for (let time = 0; time < 3; time++) Object.assign((await client.get("above", 2))?.[0] ?? {}, { id: "changed" });
  expect(await client.get("above", 2)).toEqual([{ id: 3 }, { id: 4 }]);
  await kept();
  const before = await readsOf(proxy);
  await stack.sql(RENAME);
  expect(await client.get("shop", 1, { strong: true })).toEqual({ id: 1, name: "Rice" });
  expect(await readsOf(proxy)).toBe(before + 1);
  expect(await kept()).toEqual({ id: 1, name: "Rice" });
  await stack.sql("TRUNCATE tb_shop");
  await eventually(async () => expect([await client.get("shop", 1), await client.get("above", 2)]).toEqual([null, []]));
  expect(() => new Client({ nearCache: "lots" })).toThrow('such as "64MB"');
});

test("it keeps no answer that an invalidation has overtaken, and none past its ttl", async ({ stack }) => {
  const { proxy, client, kept } = await startNear(stack);
  const fill = stack.relay.holdReply(SHOP_FILL);
  const overtaken = client.get("shop", 1);
  await fill.reached;
  // Answers come in any order.
  expect(await client.get("brief", 1)).toEqual({ name: "Ada" });
  await stack.sql(`${RENAME}; SET sql_log_bin = 0; UPDATE tb_user SET name = 'Unlogged'; SET sql_log_bin = 1`);
  await proxy.caughtUp();
  fill.release();
  expect((await overtaken)?.name).toBe("Noodles");
  expect((await kept())?.name).toBe("Rice");
  await eventually(async () => expect(await client.get("brief", 1)).toEqual({ name: "Unlogged" }));
});

test.for(["the network is silently cut", "the tailer is behind"])(
  "it keeps maxStaleness when %s",
  async (fault, { stack }) => {
    const { network, client, kept } = await startNear(stack, { maxStaleness: "500ms" });
    await kept();
    if (fault === "the tailer is behind") stack.relay.freezeBinlog();
    else for (const link of network.links) link.hold();
    await stack.sql(RENAME);
    const committedAt = performance.now();
    await eventually(() => expect(performance.now()).toBeGreaterThan(committedAt + 500));
    const reading = client.get("shop", 1);
    // The read is then sent again, by plain HTTP.
    for (const link of network.links) link.cut();
    expect((await reading)?.name).toBe("Rice");
  },
);

test("behind a reverse proxy that passes no upgrade, the client reads in batches and keeps nothing", async ({
  stack,
}) => {
  const proxy = await stack.embed();
  const front = createServer((asked, reply) => {
    const headers = { "content-type": "application/json" };
    asked.pipe(
      request(proxy.url + asked.url, { method: asked.method, headers }, (got) =>
        got.pipe(reply.writeHead(got.statusCode ?? 500)),
      ),
    );
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void front.close());
  const client = new Client<Shops>({
    url: `http://127.0.0.1:${(front.address() as AddressInfo).port}`,
    nearCache: true,
  });
  for (let time = 0; time < 3; time++) expect((await client.get("shop", 1))?.name).toBe("Noodles");
  expect(await readsOf(proxy)).toBe(3);
});

interface Notice {
  readonly series: string;
  readonly number: number;
  readonly keys?: string[];
  readonly flush?: true;
  readonly heartbeat?: { upTo: number; lagMs: number };
}

async function startPublishing(stack: Stack, cache: object = {}) {
  const notices: Notice[] = [];
  const subscriber = stack.redis.client.duplicate();
  onTestFinished(() => subscriber.disconnect());
  subscriber.on("message", (_, text: string) => notices.push(JSON.parse(text)));
  await subscriber.subscribe("profiles");
  const proxy = await stack.embed({
    caches: [{ ...PROFILE_CACHE, secondDelete: "100ms", publish: "profiles", ...cache }],
  });
  // The first start flushes twice, and the first heartbeat comes with a third.
  const flushes = () => notices.filter(({ flush }) => flush).length;
  await eventually(() => expect(flushes()).toBe(3));
  return { proxy, notices, flushes };
}

test("a change is published twice and a flush too, all numbered, with no key in Redis", async ({ stack }) => {
  const { notices, flushes } = await startPublishing(stack, { sweep: false });
  await stack.sql("UPDATE tb_user SET name = 'Eve' WHERE id = 1");
  const ofKey = {
    format: 1,
    series: notices[0]?.series,
    number: expect.any(Number),
    cache: "profile",
    keys: ["user:1:profile"],
  };
  await eventually(() => expect(notices.filter(({ keys }) => keys)).toEqual([ofKey, ofKey]));
  await stack.sql("TRUNCATE tb_user_info");
  await eventually(() => expect(flushes()).toBeGreaterThanOrEqual(5));
  expect(notices.map(({ number }) => number)).toEqual(notices.map((_, at) => at + 1));

  await stack.redis.client.del("cachetail:published:v1:profiles");
  await eventually(() => expect(notices.at(-1)?.series).not.toBe(notices[0]?.series));
});

test("a heartbeat never passes a change that has not been published", async ({ stack }) => {
  const { notices } = await startPublishing(stack, { sweep: false });
  const thaw = stack.relay.freezeBinlog();
  await stack.sql("UPDATE tb_user SET name = 'Eve' WHERE id = 1");
  const committedAt = Date.now();
  await eventually(() => expect(notices.at(-1)?.heartbeat?.lagMs).toBeGreaterThan(800));
  thaw();
  const firstFresh = () => notices.findIndex(({ heartbeat }) => (heartbeat?.upTo ?? 0) > committedAt);
  await eventually(() => expect(firstFresh()).toBeGreaterThan(0));
  expect(notices.slice(0, firstFresh()).some(({ keys }) => keys)).toBe(true);
});

test("a change is published even if its key may not be deleted", async ({ stack }) => {
  const { notices } = await startPublishing(stack, { sweep: false });
  await stack.redis.client.call("ACL", "SETUSER", "default", "resetkeys", "~cachetail:*");
  await stack.sql("UPDATE tb_user SET name = 'Eve' WHERE id = 1");
  await eventually(() => expect(notices.find(({ keys }) => keys)?.keys).toEqual(["user:1:profile"]));
});

test("a key is gone from Redis before its message, and a channel that is denied holds up no delete", async ({
  stack,
}) => {
  const { proxy, notices } = await startPublishing(stack, { sweep: false });
  const redis = stack.redis.client;
  const commands: string[] = [];
  const monitor = await redis.monitor();
  onTestFinished(() => monitor.disconnect());
  monitor.on(
    "monitor",
    (_, words: string[]) =>
      /^(unlink|publish) .*user:1:profile/i.test(words.join(" ")) && commands.push(String(words[0]).toLowerCase()),
  );
  await stack.sql("UPDATE tb_user SET name = 'Eve' WHERE id = 1");
  await eventually(() => expect(commands).toEqual(["unlink", "publish", "unlink", "publish"]));
  expect(notices.some(({ keys }) => keys)).toBe(true);

  await redis.call("ACL", "SETUSER", "default", "resetchannels", "&cachetail:*");
  await redis.set("user:2:profile", "old");
  await stack.sql("UPDATE tb_user SET name = 'Eve' WHERE id = 2");
  await proxy.caughtUp();
  expect(await redis.exists("user:2:profile")).toBe(0);
  expect((await proxy.get("/v1/status")).text).toContain("Redis refuses to publish");
});
