import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import type { Overview } from "../../src/runtime/api-types.ts";
import { listening, type Running, save, startCachetail } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { PROFILE_CACHE, SHOP, SHOP_CACHE, SHOPS_BY_TYPE_CACHE } from "../support/shop.ts";
import { withWaits } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const USER = { name: "user", key: "user:{id}", query: "SELECT name FROM tb_user WHERE id = :id" };

const reloads = (proxy: Running, count: number) => eventually(() => expect(proxy.logs("reloaded")).toHaveLength(count));
const troubles = async (proxy: Running) => ((await proxy.get("/v1/status")).body as Overview).troubles;

test("a reload drops no read, misses no change, and keeps untouched caches warm", async ({ stack }) => {
  const proxy = await stack.embed();
  await proxy.warm("shop", 2);
  await proxy.warm("shops-by-type", 20);
  let reloading = true;
  const traffic = (async () => {
    for (let round = 0; reloading; round++) {
      await stack.sql(`UPDATE tb_shop SET name = '${round}' WHERE id = 1`);
      expect((await proxy.strongRead("shop", 1)).body).toMatchObject({ name: String(round) });
      expect((await proxy.read("shop", 2)).outcome).toBe("hit");
    }
  })();
  const changed = { ...SHOPS_BY_TYPE_CACHE, query: "SELECT name FROM tb_shop WHERE type_id = :type" };
  save(proxy.file, stack.settings({ caches: [SHOP_CACHE, changed, USER] }));
  await reloads(proxy, 1);
  expect((await proxy.read("shops-by-type", 20)).body).toEqual([{ name: "Karaoke" }]);
  expect((await proxy.warm("user", 1)).body).toEqual({ name: "Ada" });
  reloading = false;
  await traffic;
  expect(await proxy.metric("cachetail_flushes_total", { cache: "shop" })).toBe(1);

  // Nobody watched for the first definition meanwhile, so its entries must not come back.
  await stack.sql("UPDATE tb_shop SET id = 30 WHERE id = 3");
  save(proxy.file, stack.settings());
  await reloads(proxy, 2);
  expect((await proxy.warm("shops-by-type", 20)).body).toEqual([{ id: 30 }]);
  expect((await proxy.read("user", 1)).body).toMatchObject({ code: "no-such-cache" });
});

test("a bad file keeps the running config, and shows in the log, the status and a metric", async ({ stack }) => {
  const proxy = await stack.embed();
  for (const [content, cause] of [
    ["caches:\n\t- name: x", "tab"],
    [stack.settings({ caches: [{ ...USER, query: "SELECT nope FROM tb_user WHERE id = :id" }] }), "nope"],
    [stack.settings({ mysql: { url: `${stack.mysqlUrl()}2` } }), "another database"],
  ] as const) {
    save(proxy.file, content);
    await eventually(async () => expect(await troubles(proxy)).toContainEqual(expect.stringContaining(cause)));
    expect(JSON.stringify(proxy.logs("the config file was refused"))).toContain(cause);
    expect(await proxy.metric("cachetail_config_refused")).toBe(1);
    await proxy.warm("shop", 1);
  }
  save(proxy.file, stack.settings({ maxStaleness: "9s", caches: [USER] }));
  await proxy.warm("user", 1);
  expect(await troubles(proxy)).toEqual([expect.stringMatching(/needs a restart for maxStaleness\.$/)]);
  expect([
    await proxy.metric("cachetail_config_refused"),
    await proxy.metric("cachetail_config_needs_restart"),
  ]).toEqual([0, 1]);
});

test("an app-owned cache that a reload adds is swept, and gets its second delete", async ({ stack }) => {
  const proxy = await stack.embed();
  await stack.redis.client.set("user:1:profile", "from before");
  save(proxy.file, stack.settings({ caches: [PROFILE_CACHE] }));
  await proxy.logged("swept");
  expect(await stack.redis.client.get("user:1:profile")).toBeNull();
  await stack.sql("UPDATE tb_user SET name = 'Al' WHERE id = 1");
  await proxy.caughtUp();
  await stack.redis.client.set("user:1:profile", "filled late");
  await eventually(async () => expect(await stack.redis.client.get("user:1:profile")).toBeNull());
});

/** A folder laid out as Kubernetes mounts a ConfigMap: `config.yaml` leads through a link to the current version. */
function configMap() {
  const dir = tempDir("configmap");
  onTestFinished(dir.remove);
  const at = (name: string) => join(dir.path, name);
  symlinkSync("..data/config.yaml", at("config.yaml"));
  return {
    at,
    write(version: string, settings: object) {
      mkdirSync(at(version));
      save(at(`${version}/config.yaml`), settings);
    },
    swapTo(version: string) {
      symlinkSync(version, at("..data_tmp"));
      renameSync(at("..data_tmp"), at("..data"));
    },
    run() {
      const child = startCachetail(["run"], at("config.yaml"));
      onTestFinished(() => child.kill().then(() => {}));
      return child;
    },
  };
}

test("a ConfigMap's swap of links is seen, and SIGHUP reads a secret's file again", async ({ stack }) => {
  const map = configMap();
  map.write("..1", stack.settings({ caches: [SHOP_CACHE] }));
  map.swapTo("..1");
  const proxy = withWaits(await listening(map.run()));

  writeFileSync(map.at("name"), "first\r\n");
  map.write("..2", stack.settings({ caches: [{ ...USER, name: "${file:name}" }] }));
  map.swapTo("..2");
  await proxy.warm("first", 1);
  writeFileSync(map.at("name"), "second\n");
  proxy.signal("SIGHUP");
  await proxy.warm("second", 1);
});

test("a swap to an older file is seen, though it comes after the file is read and before it is watched", async ({
  stack,
}) => {
  const map = configMap();
  map.write("..1", stack.settings({ caches: [SHOP_CACHE] }));
  map.write("..2", stack.settings({ caches: [USER] }));
  map.swapTo("..1");
  const check = stack.relay.holdReply(/^SELECT CURRENT_USER/);
  const child = map.run();
  await check.reached;
  map.swapTo("..2");
  check.release();
  const proxy = withWaits(await listening(child));
  expect((await proxy.warm("user", 1)).body).toEqual({ name: "Ada" });
});

test("workers share a port and one set of metrics, reload, are replaced, and stop together", async ({ stack }) => {
  const proxy = await stack.start({ workers: 2, caches: [SHOP_CACHE] });
  const processes = (count: number) =>
    eventually(async () => {
      const all = ((await proxy.get("/v1/status")).body as Overview).processes.filter(({ ready }) => ready);
      expect(all).toHaveLength(count);
      return all;
    });
  const before = await processes(2);
  expect(new Set(proxy.logs("listening").map(({ url }) => url)).size).toBe(1);
  await Promise.all(Array.from({ length: 20 }, () => proxy.read("shop", 1)));
  expect(await proxy.metric("cachetail_reads_total", { cache: "shop" })).toBe(20);
  expect(await proxy.metric("cachetail_leader")).toBe(1);
  proxy.signal("SIGHUP");
  await reloads(proxy, 2);
  const check = stack.relay.holdReply(/^SELECT CURRENT_USER/);
  process.kill(Number(before[0]?.name.split(":").at(-1)), "SIGKILL");
  await check.reached;
  // The metrics do not wait for a worker that is still starting.
  await eventually(async () => expect((await proxy.get("/metrics")).status).toBe(200));
  expect(proxy.logs("listening")).toHaveLength(2);
  check.release();
  await eventually(() => expect(proxy.logs("listening")).toHaveLength(3));
  await proxy.caughtUp();
  expect(await proxy.kill("SIGTERM")).toEqual({ code: 0, signal: null });
  expect(proxy.logs("stopping")).toHaveLength(2);

  const failed = await stack.command(["run"], { workers: 2, mysql: { url: `${stack.mysqlUrl()}_missing` } });
  expect([failed.code, failed.stderr.match(/1 problem/g)?.length]).toEqual([1, 1]);
});
