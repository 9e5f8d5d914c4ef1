// Stock Redis clients, each with its own client-side cache turned on. No copy here ends by its lifetime, so a read that
// does not become new has missed its invalidation.

import { fileURLToPath } from "node:url";
import { createClient } from "redis";
import { describe, expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { type Child, startChild } from "../support/servers/child.ts";
import { JAVA_CLIENTS } from "../support/servers/maven.ts";
import { findPython, pythonPath, REDIS_PY } from "../support/servers/python.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { asking } from "./ask.ts";
import { startJava } from "./java.ts";

/** Gives a key's value, or "null". With DEL, the client sends that for the key just before. */
type Get = (...words: [key: string] | [key: string, first: "DEL"]) => Promise<string>;

const FILL = /FROM tb_shop WHERE id =/;
const lifetimes = { ttl: "30m", emptyTtl: "30m" };
const test = stackTest({
  schema: `CREATE TABLE tb_shop (id INT PRIMARY KEY, name VARCHAR(20));
    INSERT INTO tb_shop VALUES (1, 'old'), (2, 'old'), (3, 'old'), (7, 'old');
    CREATE TABLE tb_user (login VARCHAR(20) COLLATE utf8mb4_general_ci PRIMARY KEY, name VARCHAR(20));
    INSERT INTO tb_user VALUES ('bob', 'old')`,
  caches: [
    { name: "shop", key: "shop:{id}", query: "SELECT name FROM tb_shop WHERE id = :id", ...lifetimes },
    { name: "user", key: "user:{login}", query: "SELECT name FROM tb_user WHERE login = :login", ...lifetimes },
  ],
});
const named = (name: string): string => JSON.stringify({ name });

function through(child: Child): Get {
  onTestFinished(async () => {
    await child.kill();
  });
  return asking(child);
}

const CLIENTS: Record<string, (url: string) => Promise<Get>> = {
  Lettuce: async (url) => through(await startJava("CachingReader", JAVA_CLIENTS, ["lettuce", url])),
  Jedis: async (url) => through(await startJava("CachingReader", JAVA_CLIENTS, ["jedis", url])),
  async "node-redis"(url) {
    const client = createClient({ url, RESP: 3, clientSideCache: {} }).on("error", () => {});
    onTestFinished(() => client.destroy());
    await client.connect();
    return async (...[key, first]) => {
      if (first) await client.del(key);
      return String(await client.get(key));
    };
  },
  async "redis-py"(url) {
    const program = fileURLToPath(new URL("caching_reader.py", import.meta.url));
    return through(startChild(await findPython(["pip"]), [program, url], { PYTHONPATH: await pythonPath(REDIS_PY) }));
  },
};

describe.for(Object.entries(CLIENTS))("%s", ([, connect]) => {
  async function start(stack: Stack, maxStaleness: string) {
    const proxy = await stack.embed({ resp: { listen: "127.0.0.1:0" }, maxStaleness });
    const get = await connect(String((await proxy.logged("listening")).resp));
    const reads = (key: string) => proxy.metric("cachetail_reads_total", { cache: key.split(":")[0] ?? "" });
    /** Reads the key twice, and expects the second read to stay in the client. */
    const expectKept = async (key: string, value: string) => {
      expect(await get(key)).toBe(value);
      const before = await reads(key);
      expect(await get(key)).toBe(value);
      expect([before > 0, await reads(key)]).toEqual([true, before]);
    };
    // A push takes a moment to reach the client.
    const becomes = (key: string, value: string) => eventually(async () => expect(await get(key), key).toBe(value));
    return { proxy, get, reads, expectKept, becomes };
  }

  // Each step has keys of its own, since the repeat of an earlier push could stand in for a missing one.
  test("keeps copies, and drops them after a change, an overtaken reply, a flush or its own DEL", async ({ stack }) => {
    const { proxy, get, reads, expectKept, becomes } = await start(stack, "10m");
    const changing = ["shop:1", "shop:007", "user:BOB"];
    for (const key of [...changing, "shop:2"]) await expectKept(key, named("old"));
    expect(await get("shop:9")).toBe("null");
    await stack.sql(`UPDATE tb_shop SET name = 'new' WHERE id IN (1, 7); UPDATE tb_user SET name = 'new';
      INSERT INTO tb_shop VALUES (9, 'new')`);
    for (const key of [...changing, "shop:9"]) await becomes(key, named("new"));

    const fill = stack.relay.holdReply(FILL);
    const overtaken = get("shop:3");
    await fill.reached;
    await stack.sql("UPDATE tb_shop SET name = 'new' WHERE id = 3");
    await proxy.caughtUp();
    fill.release();
    expect(await overtaken).toBe(named("old"));
    await becomes("shop:3", named("new"));

    await expectKept("shop:2", named("old"));
    await stack.sql("TRUNCATE tb_shop");
    await becomes("shop:2", "null");

    await stack.sql("INSERT INTO tb_shop VALUES (4, 'new')");
    await proxy.caughtUp();
    await eventually(() => expectKept("shop:4", named("new")));

    // A push that came after the reply to DEL would lose the race with the GET only now and then.
    const before = await reads("shop:4");
    for (let round = 0; round < 50; round++) await get("shop:4", "DEL");
    expect(await reads("shop:4")).toBe(before + 50);
  });

  test("keeps nothing while the tailer is behind", async ({ stack }) => {
    const { expectKept, becomes } = await start(stack, "1s");
    await eventually(() => expectKept("shop:1", named("old")));
    const thaw = stack.relay.freezeBinlog();
    for (const name of ["new", "newer", "newest"]) {
      await stack.sql("UPDATE tb_shop SET name = ? WHERE id = 1", [name]);
      await becomes("shop:1", named(name));
    }
    thaw();
    await eventually(() => expectKept("shop:1", named("newest")));
  });
});
