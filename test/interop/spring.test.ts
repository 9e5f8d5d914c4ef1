// Runs the Java and the settings of docs/spring-boot.md.

import { readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import { eventually } from "../support/eventually.ts";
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

const blockOf = (text: string, language: string) =>
  new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s").exec(text)?.[1] ?? "";

beforeAll(async () => {
  const source = join(classes.path, "SpringShop.java");
  writeFileSync(source, readFileSync(new URL("SpringShop.java", import.meta.url), "utf8") + blockOf(PAGE, "java"));
  const options = ["-proc:none", "-parameters", "-cp", await classPath(SPRING_CACHE), "-d", classes.path];
  await runChild(await findProgram({ ...JAVA, command: "javac" }), [...options, source]);
});
afterAll(classes.remove);

/** Starts cachetail and the application as a section says, on free ports. */
async function start(stack: Stack, heading: string) {
  const section = PAGE.split("\n## ").find((text) => text.startsWith(heading)) ?? "";
  const account = await createAccount(stack);
  const proxy = await stack.embed({ ...parse(blockOf(section, "yaml").replace(/:74\d\d/, ":0")), maxStaleness: "10m" });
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
  };
  const path = [classes.path, await classPath(SPRING_CACHE)].join(delimiter);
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
  return { proxy, application, warm };
}

test.for(["Keep your keys", "The MySQL listener", "The Redis protocol"])(
  "%s: reads are cached, and show a write from elsewhere and the application's own",
  async (heading, { stack }) => {
    const { proxy, application, warm } = await start(stack, heading);
    expect(await application.ask("read", 1)).toBe(shop("Noodles"));
    expect([await application.ask("read", 9), await application.ask("read", 9)]).toEqual(["null", "null"]);

    await warm();
    await stack.sql("UPDATE tb_shop SET name = 'Ramen'; INSERT INTO tb_shop VALUES (9, 'New', NULL)");
    await proxy.caughtUp();
    expect(await application.ask("read", 1)).toBe(shop("Ramen"));
    expect(await application.ask("read", 9)).toContain("New");

    await warm();
    stack.relay.freezeBinlog();
    await application.ask("rename", 1, "Udon");
    expect(await application.ask("read", 1)).toBe(shop("Udon"));
  },
);
