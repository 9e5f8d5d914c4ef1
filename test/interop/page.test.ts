// The status page's lists, its inspector and its controls.

import { get } from "node:http";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { SHOP } from "../support/shop.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { PHONE, statusPages } from "../support/status-page.ts";

const MARKUP = "<img src=x onerror=document.title=1>";
const NAMED = { name: "named", key: "named:{name}", query: "SELECT id, name FROM tb_shop WHERE name = :name" };
const PAGED = {
  name: "page",
  key: "cache:page:{type}:{size}",
  query: "SELECT id, name FROM tb_shop WHERE type_id = :type ORDER BY id LIMIT :size",
  result: "rows",
};
const USER = {
  name: "user",
  key: "user:{id}",
  query: "SELECT id, REPEAT(name, 1000) AS long_name FROM tb_user WHERE id = :id",
};

const test = stackTest({ ...SHOP, caches: [...SHOP.caches, NAMED, PAGED, USER] });
const open = statusPages();

/** Runs the statement, and gives its GTID. */
async function write(stack: Stack, sql: string, values?: unknown[]) {
  await stack.sql(sql, values);
  const [row] = await stack.sql<{ gtids: string }>("SELECT @@gtid_executed AS gtids");
  return row?.gtids.replace(":1-", ":") ?? "";
}

test("the page asks for the token, shows why a key went, and keeps data as text", async ({ stack }) => {
  const proxy = await stack.embed({ http: { token: "secret" } });
  const { page, shows } = await open(proxy.url, PHONE);
  await shows("#health", "Locked");
  expect(await page.content()).not.toContain("tb_shop");
  for (const [token = "", health = ""] of [
    ["guess", "The token is wrong"],
    ["secret", "All is well"],
  ]) {
    await page.fill("#token", token);
    await page.press("#token", "Enter");
    await shows("#health", health);
  }
  await page.click("summary:has-text('cache:shop:{id}')");

  const gtid = await write(stack, "UPDATE tb_shop SET name = ? WHERE id = 1", [MARKUP]);
  await proxy.caughtUp();
  await eventually(async () => {
    // A key is hot by its rate of reads, which must not depend on the browser's speed.
    for (let read = 0; read < 20; read++)
      await proxy.get(`/v1/caches/named/${encodeURIComponent(MARKUP)}`, { authorization: "Bearer secret" });
    expect(await page.innerText("#hot")).toContain(MARKUP);
  });
  await page.locator("#recent button", { hasText: MARKUP }).click();
  await shows("#inspection", "Cached, filled");
  expect(await page.innerText("#inspection")).toContain(`by update ${stack.name}.tb_shop, in transaction ${gtid}`);
  expect(await page.innerText("#inspection pre")).toBe(`{"id":1,"name":"${MARKUP}"}`);
  expect(await page.innerText("details[open]")).toContain("exact. {id} is id.");
  await page.locator("#hits path[d^=M]").waitFor({ state: "attached" });
  expect(await page.locator("img").count()).toBe(0);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(PHONE.width);

  await page.click("#inspection .purge");
  await shows("#purge-result", "no http.adminToken");
  expect(await page.isDisabled("#purge-confirm")).toBe(true);
  await proxy.stop();
  await shows("#health", /Out of date.*does not answer/);
});

test("the inspector follows its key, names the fields that differ, and says when a value is cut", async ({ stack }) => {
  const proxy = await stack.embed();
  const { shows, inspect } = await open(proxy.url);
  await proxy.warm("shop", 1);
  await inspect("cache:shop:1");
  await shows("#inspection", /Same as MySQL.*Noodles/s);
  await stack.sql("SET sql_log_bin = 0; UPDATE tb_shop SET name = 'Hidden' WHERE id = 1; SET sql_log_bin = 1");
  await shows("#inspection", "Differs from MySQL right now, in name.");
  const gtid = await write(stack, "UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  await shows("#inspection", new RegExp(`Not cached.*${gtid}`, "s"));
  expect((await proxy.read("shop", 1)).outcome).toBe("miss");
  await shows("#inspection", /Same as MySQL.*Ramen/s);

  await proxy.warm("user", 1);
  await inspect("user:1");
  await shows("#inspection", "Cut: these are the first 2,000 of 3,023 characters.");
});

test("a key is found as people paste it, as the page links it, and as its collation spells it", async ({ stack }) => {
  const proxy = await stack.embed();
  const { page, shows, inspect } = await open(proxy.url);
  await write(stack, "UPDATE tb_shop SET name = 'cafe' WHERE id = 4");
  await write(stack, "UPDATE tb_shop SET name = 'Other' WHERE id = 4");
  const gtid = await write(stack, "UPDATE tb_shop SET name = 'Café' WHERE id = 3");
  await proxy.caughtUp();
  await Promise.all([
    proxy.warm("shop", 3),
    proxy.warm("named", "cafe"),
    proxy.warm("page", 20, 2),
    proxy.warm("page", 20, 10),
  ]);

  for (const key of [" cache:shop:3 ", "named:cafe", "named:cafe "]) {
    await inspect(key);
    await shows("#inspection", new RegExp(`^${key.trim()} in the cache.*Cached, filled.*${gtid}\\b`, "s"));
  }
  await page.locator("#recent button", { hasText: "cache:page:20:*" }).click();
  await shows(
    "#inspection",
    new RegExp(`^cache:page:20:2 .*Cached.*${gtid}\\b.*cache:page:20:10 .*Cached.*${gtid}\\b`, "s"),
  );
  await page.locator("#recent button", { hasText: "cache:page:30:*" }).first().click();
  await shows("#inspection", /None of the keys that this stands for is cached.*by update/s);
  await inspect("cache:page:x");
  await shows("#inspection", "The patterns are cache:page:{type}:{size}, cache:shop:{id}, ");
});

test("a bulk write hides neither a flush, nor that the record of a key has a gap", async ({ stack }) => {
  const rows = Array.from({ length: 300 }, (_, index) => [index - 299, 1, "x"]);
  await stack.sql("INSERT INTO tb_shop VALUES ?", [rows]);
  const proxy = await stack.embed({ caches: [SHOP.caches[0], USER] });
  const { page, shows, inspect } = await open(proxy.url);
  const first = await write(stack, "UPDATE tb_shop SET name = 'One' WHERE id = 1");
  await shows("#recent", first);
  const second = await write(stack, "UPDATE tb_shop SET name = 'All'");
  await stack.sql("TRUNCATE tb_user");
  await inspect("cache:shop:1");
  await shows("#inspection", new RegExp(`The record has a gap.*${second}\\b.*On record.*${first}\\b`, "s"));
  await shows("#recent", /20\d more keys of shop were invalidated/);

  const third = await write(stack, "UPDATE tb_shop SET name = 'Again' WHERE id > -60");
  await shows("#recent", third);
  expect(await page.innerText("#recent")).toMatch(
    new RegExp(`all of user\\s+ddl: TRUNCATE TABLE ${stack.name}.tb_user`),
  );
  // The filter finds what the list no longer holds.
  await page.fill("#filter", "SHOP:-299");
  await eventually(async () =>
    expect(await page.locator("#recent button").allInnerTexts()).toEqual(["cache:shop:-299"]),
  );
});

test("the list stands still under the pointer, with the focus in it, and while it is paused", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [SHOP.caches[0]] });
  const { page, shows, refreshed } = await open(proxy.url);
  const top = page.locator("#recent button").first();
  const ways = [
    { hold: () => top.hover(), release: () => page.mouse.move(0, 0) },
    { hold: () => page.press("#pause", "Tab"), release: () => page.focus("#key") },
    { hold: () => page.click("#pause"), release: () => page.click("#pause") },
  ];
  await stack.sql("DELETE FROM tb_shop WHERE id = 1");
  await shows("#recent", "cache:shop:1");
  for (const [index, { hold, release }] of ways.entries()) {
    const [shown, next] = [`cache:shop:${index + 1}`, `cache:shop:${index + 2}`];
    await hold();
    await stack.sql("DELETE FROM tb_shop WHERE id = ?", [index + 2]);
    await eventually(async () => expect((await proxy.get("/v1/status")).text).toContain(next));
    await refreshed();
    expect(await top.innerText()).toBe(shown);
    await release();
    await eventually(async () => expect(await top.innerText()).toBe(next));
  }
});

test("a purge needs a confirmation and the admin token, and is counted", async ({ stack }) => {
  const proxy = await stack.embed({ http: { adminToken: "root" } });
  const { page, shows, inspect } = await open(proxy.url);
  const cell = (label: string) => `#caches tbody tr:first-child [data-label="${label}"]`;
  const confirm = async (token: string) => {
    await page.fill("#admin-token", token);
    await page.click("#purge-confirm");
  };
  await Promise.all([proxy.warm("shop", 1), proxy.warm("shop", 2)]);
  await inspect("cache:shop:1");
  await page.click("#inspection .purge");
  await shows("#purge-question", "Purge the key cache:shop:1?");
  await confirm("guess");
  await shows("#purge-result", /Not purged: The token is wrong.*adminToken/);
  expect((await proxy.strongRead("shop", 1)).outcome).toBe("hit");
  await confirm("root");
  await shows("#inspection", /Not cached.*by purge/s);
  await shows(cell("Invalidated"), /^1$/);

  await page.click(`${cell("Control")} button`);
  await page.click("#purge-cancel");
  expect((await proxy.strongRead("shop", 2)).outcome).toBe("hit");
  await page.click(`${cell("Control")} button`);
  await confirm("root");
  await shows(cell("Last flush"), "purge: by an operator");
  await shows(cell("Flushes"), /^2$/);
  expect(await proxy.metric("cachetail_flushes_total", { cache: "shop", reason: "purge" })).toBe(1);
  expect((await proxy.strongRead("shop", 2)).outcome).toBe("miss");
  await shows(cell("Unchanged refills"), "33.3% of 3");
});

test("old items have a date, light traffic has a hit ratio, and an idle page announces nothing", async ({ stack }) => {
  const at = Date.now() - 3 * 86_400_000;
  const old = {
    at,
    cache: "shop",
    key: "cache:shop:9",
    flush: null,
    table: "a.b",
    operation: "update",
    transaction: null,
  };
  await stack.redis.client.xadd("cachetail:journal", "*", "v1", JSON.stringify(old));
  const proxy = await stack.embed();
  const { page, shows, inspect, refreshed } = await open(proxy.url);
  const date = new Date(at).toLocaleDateString("en-GB", { dateStyle: "medium" });
  await shows("#recent", new RegExp(`${date}, [\\d:]+\\s+cache:shop:9`));

  await proxy.warm("shop", 1);
  await inspect("cache:shop:1");
  await shows("#verdict", "Same as MySQL");
  await page.evaluate(`{
    window.announced = 0;
    const observer = new MutationObserver(() => window.announced++);
    for (const region of document.querySelectorAll("[role=status], [role=alert], [aria-live]"))
      observer.observe(region, { childList: true, characterData: true, subtree: true });
  }`);
  await refreshed();
  await refreshed();
  expect(await page.evaluate("window.announced")).toBe(0);
  expect(await page.innerText("#facts")).toMatch(/last 5 min\s+[\d.]+% of \d+ reads/);
  expect(await page.innerText("#hits")).toMatch(/[\d.]+% of \d+ reads/);
});

stackTest(BLOG)("the page lists the listener's queries, as text", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await client.run(`SELECT NOW() AS \`${MARKUP}\` FROM post`);
  const { page } = await open(proxy.url, PHONE);

  const rows = page.locator("#queries tbody tr");
  // The rows can be drawn before the page is shown, and hidden cells have no space between their texts.
  await rows.first().waitFor();
  expect(await rows.first().innerText()).toMatch(/^SELECT name FROM author WHERE id = \?\s.*\s+\w+\s+\d+\s+[\d.]+%\s/);
  expect(await rows.last().innerText()).toMatch(/<img src=x.*\s+100% not cached: It calls NOW/);
  expect(await page.locator("img").count()).toBe(0);
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(PHONE.width);
});

test("the inspector names no write that came after the fill, and remembers a flush that the journal has lost", async ({
  stack,
}) => {
  await stack.sql("INSERT INTO tb_shop VALUES ?", [Array.from({ length: 300 }, (_, index) => [index + 100, 1, "x"])]);
  const proxy = await stack.embed({ caches: [SHOP.caches[0], USER] });
  const { page, shows, inspect } = await open(proxy.url);
  await stack.sql("TRUNCATE tb_user");
  await proxy.caughtUp();
  await proxy.warm("shop", 1);
  await inspect("cache:shop:1");
  await shows("#inspection", /filled \d\.\d s ago/);
  const bulk = await write(stack, "UPDATE tb_shop SET name = 'All' WHERE id >= 100");
  await shows("#recent", "more keys of shop");
  await inspect("cache:shop:399");
  await shows("#inspection", bulk);
  await inspect("cache:shop:1");
  await shows("#inspection", "Same as MySQL");
  expect(await page.innerText("#inspection")).not.toMatch(new RegExp(`gap|${bulk}`));

  await page.fill("#filter", "user");
  await shows("#recent", /^(?!.*shop).*all of user/s);
  await page.fill("#filter", "cache:shop:399");
  await shows("#recent", "more keys of shop");

  for (const journal of await stack.redis.client.keys("*journal")) await stack.redis.client.xtrim(journal, "MAXLEN", 0);
  await inspect("user:1");
  await shows("#inspection", `by ddl: TRUNCATE TABLE ${stack.name}.tb_user`);
});

test.for([1, 2])("a key with 13 reads a second is hot, over %i workers", async (workers, { stack }) => {
  const proxy = await stack.start({ workers });
  const { shows } = await open(proxy.url);
  // Each read has a connection of its own, so that the workers take turns.
  const read = () =>
    get(`${proxy.url}/v1/caches/shop/1`, { agent: false }, (response) => response.resume()).on("error", () => {});
  const reading = setInterval(read, 1000 / 13);
  onTestFinished(() => clearInterval(reading));
  await shows("#hot", /cache:shop:1\s+1\d$/);
});

test("on a phone, Enter on a key shows its answer, with all its spaces", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [NAMED] });
  const { page, shows } = await open(proxy.url, PHONE);
  await stack.sql("INSERT INTO tb_shop VALUES (99, 1, 'two  spaces')");
  await shows("#recent", "named:two  spaces");
  await stack.sql("INSERT INTO tb_shop VALUES ?", [
    Array.from({ length: 20 }, (_, index) => [index + 100, 1, `s${index}`]),
  ]);
  await shows("#recent", "named:s19");
  await page.evaluate("scrollTo(0, document.body.scrollHeight)");
  await page.locator("#recent button", { hasText: "spaces" }).press("Enter");
  await shows("#inspection h3", "named:two  spaces");
  const [header, answer] = await Promise.all(
    ["header", "#inspection strong"].map((each) => page.locator(each).boundingBox()),
  );
  expect(answer?.y).toBeGreaterThan(header?.height ?? 0);
  expect(answer?.y).toBeLessThan(PHONE.height - 20);
});

test("the outcome of a purge does not stay on the page", async ({ stack }) => {
  const proxy = await stack.embed({ http: { adminToken: "root" } });
  const { page, shows } = await open(proxy.url);
  await page.clock.install();
  const purge = async (token: string) => {
    await page.click("#caches tbody tr:first-child .purge");
    await page.fill("#admin-token", token);
    await page.click("#purge-confirm");
  };
  await purge("guess");
  await shows("#purge-result", "The token is wrong");
  await page.click("#purge-cancel");
  expect(await page.innerText("main")).not.toContain("Not purged");
  await purge("root");
  await shows("#purged", "Purged all of");
  await page.clock.fastForward(30_000);
  await shows("#purged", /^$/);
});
