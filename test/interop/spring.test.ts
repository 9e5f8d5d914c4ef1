// Runs the Java and the settings of docs/spring-boot.md.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import type { Settings } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { startRelay } from "../support/relay.ts";
import { runChild } from "../support/servers/child.ts";
import { classPath, JAVA, SPRING_CACHE } from "../support/servers/maven.ts";
import { findProgram } from "../support/servers/programs.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { settled } from "../support/settled.ts";
import { createAccount } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { QUICK_START } from "./java.ts";
import { startPeer } from "./sql-clients/peer.ts";

const PAGE = readFileSync(new URL("../../docs/spring-boot.md", import.meta.url), "utf8");
const SELECT = /SELECT id, name, update_time FROM tb_shop/;
const shop = (name: string) => `Shop[id=1, name=${name}, updateTime=2024-01-02T03:04:05]`;
const test = stackTest({
  schema: `CREATE TABLE tb_shop (id BIGINT PRIMARY KEY, name VARCHAR(20), update_time DATETIME);
    INSERT INTO tb_shop VALUES (1, 'Noodles', '2024-01-02 03:04:05')`,
  caches: [],
});
const classes = tempDir("spring");

const sectionOf = (heading: string) => PAGE.split("\n## ").find((text) => text.startsWith(heading)) ?? "";
const blockOf = (text: string, language: string, index = 0) =>
  [...text.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))][index]?.[1] ?? "";

/** Compiles the page's service, as the section changes it, and gives the folder of its classes. */
async function compile(section: string): Promise<string> {
  const ownJava = blockOf(section, "java");
  const folder = join(classes.path, ownJava === "" ? "plain" : "changed");
  if (existsSync(folder)) return folder;
  const annotation = /`(@Cacheable\(.*?\))`/.exec(section)?.[1];
  const service = blockOf(PAGE, "java").replace(/@Cacheable.*/, (plain) => annotation ?? plain);
  const source = join(classes.path, "SpringShop.java");
  writeFileSync(source, readFileSync(new URL("SpringShop.java", import.meta.url), "utf8") + service + ownJava);
  const options = ["-proc:none", "-parameters", "-cp", await classPath(SPRING_CACHE), "-d", folder];
  await runChild(await findProgram({ ...JAVA, command: "javac" }), [`-J${QUICK_START}`, ...options, source]);
  return folder;
}
afterAll(classes.remove);

interface Choices {
  /** Which of the section's configs to use. */
  readonly config?: number;
  /** These are laid over the page's settings of each cache, and over its properties. */
  readonly cache?: Settings;
  readonly properties?: Settings;
}

/** Starts cachetail and the application as a section says, on free ports. */
async function start(stack: Stack, heading: string, choices: Choices = {}) {
  const section = sectionOf(heading);
  const account = await createAccount(stack);
  const config = parse(blockOf(section, "yaml", choices.config).replace(/:74\d\d/, ":0")) as { caches?: Settings[] };
  const caches = config.caches?.map((cache) => ({ ...cache, ...choices.cache }));
  const proxy = await stack.embed({ ...config, caches, maxStaleness: "10m" });
  await settled(stack, proxy);
  const { sql, resp } = await proxy.logged("listening");
  const port =
    String(sql ?? resp)
      .split(":")
      .at(-1) ?? "";
  const ofPage = blockOf(section, "properties")
    .replace(/74\d\d/, port)
    .replace(/\/shop$/m, `/${stack.name}`);
  const properties = {
    "spring.datasource.url": `jdbc:mysql://${new URL(stack.mysqlUrl()).host}/${stack.name}?allowPublicKeyRetrieval=true&sslMode=DISABLED`,
    "spring.datasource.username": account.user,
    "spring.datasource.password": account.password,
    "spring.data.redis.host": "127.0.0.1",
    "spring.data.redis.port": stack.redis.port,
    ...Object.fromEntries([...ofPage.matchAll(/^(.+?)=(.*)$/gm)].map(([, name, value]) => [name, value])),
    ...choices.properties,
  };
  const path = [await compile(section), await classPath(SPRING_CACHE)].join(delimiter);
  const flags = Object.entries(properties).map(([name, value]) => `--${name}=${String(value)}`);
  const application = startPeer(
    [await findProgram(JAVA), QUICK_START, "-cp", path, "shop.SpringShop", ...flags],
    0,
    account,
  );
  onTestFinished(async () => {
    await application.stop();
  });
  const warm = () =>
    eventually(async () => {
      const before = stack.relay.count(SELECT);
      await application.ask("read", 1);
      expect(stack.relay.count(SELECT)).toBe(before);
    }, 60_000);
  const becomes = (value: string) => eventually(async () => expect(await application.ask("read", 1)).toBe(value));
  return { proxy, application, warm, becomes };
}

test.for([
  ["Keep your keys", 0],
  ["Keep your keys", 1],
  ["The MySQL listener", 0],
  ["The Redis protocol", 0],
] as const)(
  "%s, config %i: reads are cached, and show a write from elsewhere and the application's own",
  async ([heading, config], { stack }) => {
    const { proxy, application, warm } = await start(stack, heading, { config });
    expect(await application.ask("read", 1)).toBe(shop("Noodles"));
    expect([await application.ask("read", 9), await application.ask("read", 9)]).toEqual(["null", "null"]);

    await warm();
    await stack.sql("UPDATE tb_shop SET name = 'Ramen'; INSERT INTO tb_shop VALUES (9, 'New', NULL)");
    await settled(stack, proxy);
    expect(await application.ask("read", 1)).toBe(shop("Ramen"));
    expect(await application.ask("read", 9)).toContain("New");

    await warm();
    stack.relay.freezeBinlog();
    await application.ask("rename", 1, "Udon");
    expect(await application.ask("read", 1)).toBe(shop("Udon"));
  },
);

const rename = (name: string) => `UPDATE tb_shop SET name = '${name}' WHERE id = 1`;

test("Caffeine: a copy goes after a change, a flush or a gap, and so does a load that is under way", async ({
  stack,
}) => {
  let heartbeats = 0;
  const toRedis = await startRelay(stack.redis.port, () => ({
    reply: (bytes) => void (heartbeats += Number(bytes.includes("heartbeat"))),
  }));
  onTestFinished(toRedis.stop);
  // Neither a second delete nor a late heartbeat may make up for a drop that was missed.
  const { proxy, application, warm, becomes } = await start(stack, "Caffeine", {
    cache: { secondDelete: false },
    properties: { "spring.data.redis.port": toRedis.port, "shop.max-staleness": "10m" },
  });
  const commitAndPublish = async (statement: string) => {
    await stack.sql(statement);
    await proxy.caughtUp();
    const before = heartbeats;
    await eventually(() => expect(heartbeats).toBeGreaterThan(before + 1));
  };
  /** Has a load read the shop, and holds its result until the statement's message has gone to the application. */
  const overtakeLoad = async (name: string, statement: string) => {
    await commitAndPublish(rename(name));
    const load = stack.relay.holdReply(SELECT);
    const reading = eventually(async () => expect(await application.ask("read", 1)).toBe(shop(name)));
    await load.reached;
    await commitAndPublish(statement);
    load.release();
    await reading;
  };

  await warm();
  await stack.sql(rename("Ramen"));
  await becomes(shop("Ramen"));

  await warm();
  for (const link of toRedis.links) link.hold();
  await commitAndPublish(rename("Missed"));
  expect(await application.ask("read", 1)).toBe(shop("Ramen"));
  for (const link of toRedis.links) link.cut();
  await becomes(shop("Missed"));

  await overtakeLoad("Soba", rename("Udon"));
  await becomes(shop("Udon"));

  await warm();
  await stack.sql("TRUNCATE tb_shop");
  await becomes("null");

  await stack.sql("INSERT INTO tb_shop VALUES (1, 'Noodles', '2024-01-02 03:04:05')");
  await overtakeLoad("Pho", "TRUNCATE tb_shop");
  await becomes("null");
});

test("Caffeine: no copy is used while the tailer is stalled", async ({ stack }) => {
  const { application, warm, becomes } = await start(stack, "Caffeine");
  await warm();
  const thaw = stack.relay.freezeBinlog();
  await application.ask("rename", 1, "Udon");
  expect(await application.ask("read", 1)).toBe(shop("Udon"));
  for (const name of ["Ramen", "Soba"]) {
    await stack.sql(rename(name));
    await becomes(shop(name));
  }

  thaw();
  await warm();
  expect(await application.ask("read", 1)).toBe(shop("Soba"));
});
