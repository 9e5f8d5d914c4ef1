import { expect, onTestFinished } from "vitest";
import { deferred } from "../../src/runtime/async.ts";
import { eventually } from "../support/eventually.ts";
import { startRelay } from "../support/relay.ts";
import { SHOP, SHOP_CACHE, SHOP_FILL } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const RENAME = "UPDATE tb_shop SET name = 'Ramen' WHERE id = 1";
const UNLOGGED = `SET sql_log_bin = 0; ${RENAME}; SET sql_log_bin = 1`;
const OWN = {
  name: "own",
  key: "own:{id}",
  owner: "app",
  query: "SELECT id, type_id, name FROM tb_shop WHERE id = :id",
};

async function audit(stack: Stack, args: string[] = [], settings = {}) {
  const { code, stdout, stderr } = await stack.command(["audit", "--json", ...args], settings);
  return { code, ...JSON.parse(stdout || stderr) };
}

test("a write that skips the binlog is found, named and repaired", async ({ stack }) => {
  const proxy = await stack.embed();
  for (const id of [1, 2, 99]) await proxy.warm("shop", id);
  expect(await audit(stack, ["--cache", "shop"])).toMatchObject({ code: 0, caches: [{ checked: 3, stale: 0 }] });
  await stack.sql(UNLOGGED);
  const finding = { cache: "shop", key: "cache:shop:1", fields: ["name"] };
  expect(await audit(stack, ["--full"])).toMatchObject({ code: 1, findings: [{ ...finding, repaired: false }] });
  expect((await proxy.read("shop", 1)).body).toMatchObject({ name: "Noodles" });
  expect(await audit(stack, ["--repair"])).toMatchObject({ code: 1, findings: [{ ...finding, repaired: true }] });
  await proxy.caughtUp();
  expect((await proxy.read("shop", 1)).body).toMatchObject({ name: "Ramen" });
  expect(await audit(stack, ["--cache", "shop", "--sample", "2"])).toMatchObject({ code: 0, caches: [{ checked: 2 }] });
});

test("a change in flight is no finding", async ({ stack }) => {
  const settings = { maxStaleness: "1m" };
  await (await stack.embed(settings)).warm("shop", 1);
  // The audit is held where it has a tailer and no entry yet. Then it meets the old entry and the new row.
  const scan = deferred<() => void>();
  const relay = await startRelay(stack.redis.port, (link) => ({
    request: (bytes) => bytes.includes("scan") && scan.resolve(link.hold()),
  }));
  onTestFinished(relay.stop);
  const auditing = audit(stack, ["--cache", "shop"], {
    ...settings,
    redis: { url: `redis://127.0.0.1:${relay.port}` },
  });
  const release = await scan.promise;
  const thaw = stack.relay.freezeBinlog();
  await stack.sql(RENAME);
  const truth = stack.relay.holdReply(SHOP_FILL);
  release();
  await truth.reached;
  truth.release();
  thaw();
  expect(await auditing).toMatchObject({ code: 0, caches: [{ checked: 1, stale: 0 }] });
});

test("an application's own values are compared in its spelling, with no tailer", async ({ stack }) => {
  await stack.redis.client.mset({
    "own:1": '{"id":"1","typeId":10,"name":"Noodles","extra":true}',
    "own:2": '{"id":2,"typeId":11,"name":"Dumplings"}',
    "own:3": "",
    "own:4": "\xac\xed serialized",
    "own:99": "",
  });
  const { code, caches, findings } = await audit(stack, ["--cache", "own"], { maxStaleness: "500ms", caches: [OWN] });
  expect([code, caches]).toEqual([1, [{ cache: "own", checked: 4, stale: 2, skipped: 1 }]]);
  expect(findings.map(({ key, fields }: Record<string, string>) => `${key} ${fields}`).sort()).toEqual([
    "own:2 type_id",
    "own:3 (row)",
  ]);
});

test("the daemon audits all the time and exports the ratio", async ({ stack }) => {
  const proxy = await stack.embed({ audit: { rate: 1000 }, caches: [SHOP_CACHE] });
  for (const id of [1, 2]) await proxy.warm("shop", id);
  await stack.sql(UNLOGGED);
  await eventually(async () => expect(await proxy.metric("cachetail_audit_stale_ratio", { cache: "shop" })).toBe(0.5));
  expect(await proxy.logged("stale value")).toMatchObject({ cache: "shop", differences: 1 });
  expect(stack.diagnostics()).not.toContain("cache:shop:1");
});

test("a dry run reports changes and stale keys, and writes nothing to Redis", async ({ stack }) => {
  const { client } = stack.redis;
  await client.set("own:1", '{"id":1,"typeId":10,"name":"Noodles"}');
  const writes = async () => /rdb_changes_since_last_save:\d+/.exec(await client.info("persistence"))?.[0];
  const before = await writes();
  const run = stack.spawn(["run", "--dry-run"], { maxStaleness: "500ms", caches: [OWN, SHOP_CACHE] });
  await run.printed(/"tailing"/);
  await stack.sql(RENAME);
  await run.printed(/stale own:1: name/);
  expect((await run.kill("SIGINT")).code).toBe(0);
  expect(run.stdout()).toMatch(/update app_\w+\.tb_shop -> cache:shop:1 /);
  expect(run.stdout()).toContain("own: 1 checked, 1 stale (100.00%)");
  expect(await writes()).toBe(before);
});
