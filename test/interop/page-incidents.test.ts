// What the status page says while something is wrong.

import { writeFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import type { Overview, Status } from "../../src/runtime/api-types.ts";
import { startCachetail } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { runChild } from "../support/servers/child.ts";
import { SHOP } from "../support/shop.ts";
import { startSlowRelay } from "../support/slow-relay.ts";
import { stackTest } from "../support/stack-test.ts";
import { misfitsOf, PHONE, statusPages } from "../support/status-page.ts";

const test = stackTest(SHOP);
const open = statusPages();

test.for([
  { workers: 1, maxStaleness: "10m" },
  { workers: 2, maxStaleness: "1s" },
])(
  "a paused MySQL is named once, with $workers workers and a bound of $maxStaleness",
  async (settings, { stack, mysql }) => {
    const proxy = await stack.start(settings);
    await proxy.warm("shop", 1);
    const { page, shows, inspect } = await open(proxy.url);
    await shows("#facts", `${settings.workers} of ${settings.workers} ready`);
    mysql.signal("SIGSTOP");
    try {
      await inspect("cache:shop:1");
      await shows("#troubles", new RegExp(`^MySQL does not answer[^\\n]*( \\S+:\\d+[,.]){${settings.workers}}$`));
      await shows("#inspection", "Not compared with MySQL");
      expect(await page.title()).toBe("Needs attention - cachetail");
    } finally {
      mysql.signal("SIGCONT");
    }
    await shows("#health", "All is well");
  },
);

test("a broken cache is named with MySQL's error, and DDL with its table and kind", async ({ stack }) => {
  const proxy = await stack.start({ workers: 2 });
  const { page, shows } = await open(proxy.url, PHONE);
  await shows("#facts", "2 of 2 ready");
  await stack.sql("ALTER TABLE tb_shop RENAME COLUMN name TO title");
  await shows("#troubles", /^The cache shop is broken\.[^\n]*Unknown column 'name'[^\n]*$/);
  await shows("#caches tbody tr", /Broken\..*Unknown column 'name'/);
  await shows("#recent", `ddl: ALTER TABLE ${stack.name}.tb_shop`);
  await stack.sql("TRUNCATE tb_shop");
  await shows(
    "#caches tr:has-text('shops-by-type')",
    new RegExp(`ddl: TRUNCATE TABLE ${stack.name}.tb_shop\\s+\\d\\d:\\d\\d`),
  );
  await stack.sql("INSERT INTO tb_shop VALUES (1, 1, 'x')");
  await shows("#recent", "cache:shops:1");

  expect(await misfitsOf(page)).toEqual([]);
});

test.for(["SIGKILL", "SIGSTOP"] as const)(
  "after Redis gets %s, what it holds is unknown, and not empty",
  async (signal, { stack }) => {
    const proxy = await stack.start();
    const { page, shows, inspect } = await open(proxy.url);
    await shows("#health", "All is well");
    stack.redis.signal(signal);
    await shows("#recent", "Cannot be read");
    expect(await page.innerText("#facts")).toMatch(/Tailer\s+Cannot be read.*Checkpoint\s+Cannot be read/s);
    expect(await page.innerText("#troubles")).toMatch(/^Redis cannot be read/);
    expect(await page.innerText("main")).not.toMatch(/None yet|None on record|No process is/);
    await inspect("cache:shop:1");
    await shows("#inspection", /This cannot be done now: (Redis is not connected|Command timed out)/);
    expect(await page.innerText("#health")).toBe("Needs attention");
  },
);

test("the page is marked as out of date while cachetail is paused", async ({ stack }) => {
  const proxy = await stack.start();
  const { page, shows } = await open(proxy.url);
  // The page's time is then the test's to move, so that a slow machine cannot decide the outcome.
  await page.clock.install();
  await page.reload();
  await shows("#health", "All is well");
  proxy.signal("SIGSTOP");
  await page.waitForRequest("**/v1/status");
  await page.clock.runFor(2600);
  expect(await page.innerText("#health")).toMatch(/^Out of date since \d\d:\d\d:\d\d: cachetail does not answer/);
  expect(await page.title()).toBe("Out of date - cachetail");
  expect(await page.evaluate("getComputedStyle(document.querySelector('main')).opacity")).toBe("0.5");
  proxy.signal("SIGCONT");
  await shows("#health", "All is well");
  expect(await page.title()).toBe("cachetail");
});

test("with two workers, the counts are those of both, and one that is stuck is missed", async ({ stack }) => {
  const proxy = await stack.start({ workers: 2 });
  const { page, shows } = await open(proxy.url);
  await shows("#facts", "2 of 2 ready");
  await Promise.all(Array.from({ length: 40 }, () => proxy.read("shop", 1)));
  await eventually(async () => {
    const cells = await page
      .locator("#caches tbody tr:first-child :is([data-label=Hits], [data-label=Misses])")
      .allInnerTexts();
    expect(Number(cells[0]) + Number(cells[1])).toBe(40);
  });

  const workers = (await runChild("pgrep", ["-P", String(proxy.pid)])).trim().split("\n").map(Number);
  const { leader } = (await proxy.get("/v1/status")).body as Overview;
  const stuck = workers.find((pid) => !leader?.endsWith(`:${pid}`));
  if (stuck === undefined) throw new Error("There is no worker beside the tailer.");
  process.kill(stuck, "SIGSTOP");
  try {
    // The page's connection may be to either worker.
    await shows("body", /Only 1 of the 2 workers|Out of date/);
    await eventually(async () => expect((await stack.command(["status"])).stdout).toMatch(/^Only 1 of the 2 workers/));
  } finally {
    // A stopped worker would not notice that its supervisor has ended.
    process.kill(stuck, "SIGKILL");
  }
});

test("a refused config file is named once, and the command works without the file", async ({ stack }) => {
  const proxy = await stack.start({ workers: 2 });
  const { shows } = await open(proxy.url);
  await shows("#facts", "2 of 2 ready");
  writeFileSync(proxy.file, `redis:\n  url: ${stack.redis.url}\ncaches:\n  - name: [`);
  await shows("#troubles", /^\S+, \S+ refused the config file[^\n]*cachetail\.yaml:\d+:\d+[^\n]*$/);

  const command = startCachetail(["status", "--json"], proxy.file);
  expect([(await command.exited).code, command.stderr()]).toEqual([2, expect.stringContaining("config-syntax")]);
  const { troubles, processes, caches } = JSON.parse(command.stdout()) as Status;
  expect(troubles).toEqual([expect.stringContaining("refused the config file"), expect.stringContaining("has errors")]);
  expect([processes.length, caches.map(({ cache }) => cache)]).toEqual([2, expect.arrayContaining(["shop"])]);
});

test("a process that hangs is counted and named, and one that has ended is not", async ({ stack }) => {
  const [proxy, hanging, stopped, killed] = [
    await stack.start(),
    await stack.start(),
    await stack.start(),
    await stack.start(),
  ];
  const { shows } = await open(proxy.url);
  await shows("#facts", "4 of 4 ready");
  hanging.signal("SIGSTOP");
  await Promise.all([stopped.kill("SIGTERM"), killed.kill()]);
  await shows("#facts", "1 of 2 ready");
  await shows("#troubles", new RegExp(`^\\S+:${hanging.pid} has stopped reporting[^\\n]*$`));
  hanging.signal("SIGCONT");
  await shows("#facts", "2 of 2 ready");
  await shows("#health", "All is well");
});

test.for([1, 2])(
  "a Redis that is far away, or nearly full, needs attention, with %i workers",
  async (workers, { stack }) => {
    const relay = await startSlowRelay(stack.redis.port);
    onTestFinished(relay.stop);
    const proxy = await stack.start({ workers, redis: { url: `redis://127.0.0.1:${relay.port}` } });
    const { shows } = await open(proxy.url);
    await shows("#health", "All is well");
    relay.setDelay(300);
    await shows("#troubles", /^Redis takes \d{3} ms to answer/);
    relay.setDelay(0);
    await shows("#health", "All is well");

    await stack.redis.client.setrange("ballast", 50 << 20, "x");
    const used = Number(/used_memory:(\d+)/.exec(await stack.redis.client.info("memory"))?.[1]);
    await stack.redis.client.config("SET", "maxmemory", Math.round(used / 0.95));
    await shows("#troubles", /^Redis is near its maxmemory/);
  },
);

test("a renamed column is not listed as a table, even if a table has its name", async ({ stack }) => {
  const all = { name: "all", key: "all:{id}", query: "SELECT s.id FROM tb_shop s, tb_user WHERE s.id = :id" };
  const proxy = await stack.embed({ caches: [all] });
  const { shows } = await open(proxy.url);
  await stack.sql("ALTER TABLE tb_shop RENAME COLUMN name TO tb_user");
  await shows("#caches tbody tr", new RegExp(`ddl: ALTER TABLE ${stack.name}.tb_shop\\n`));
});
