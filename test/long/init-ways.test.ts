// Runs the config that `init --way` writes, as a user who has only the grants that it prints.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { type Cachetail, listening, startCachetail } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { SHOP, SHOP_CACHE } from "../support/shop.ts";
import { connectThrough, createAccount } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

// As installed, most servers have GTIDs off, and so need the marker row.
const test = stackTest({ ...SHOP, caches: [SHOP_CACHE] }, { gtid: false });

interface Outcome {
  readonly file: string;
  readonly code: number | null;
  readonly output: string;
}

async function init(stack: Stack, ...args: string[]): Promise<Outcome> {
  const dir = tempDir("init");
  onTestFinished(dir.remove);
  const file = join(dir.path, "new.yaml");
  const child = startCachetail(["init", "--redis", stack.redis.url, ...args], file, { MYSQL_URL: stack.mysqlUrl() });
  return { file, code: (await child.exited).code, output: child.stdout() + child.stderr() };
}

/** Gives a new user the printed grants, expects `check` to miss none, and runs the config on free ports. */
async function runAsPrinted(stack: Stack, { file, output }: Outcome): Promise<Cachetail> {
  const user = `${stack.name}_least`;
  const grants = (output.match(/GRANT .*;/g) ?? []).join("").replaceAll("TO cachetail;", `TO ${user};`);
  await stack.sql(`CREATE USER ${user} IDENTIFIED BY 'secret'; ${grants}`);
  const text = readFileSync(file, "utf8");
  writeFileSync(file, text.replace(`//${stack.name}:`, `//${user}:`).replace(/(?<=listen: 127.0.0.1:)\d+/g, "0"));
  const env = { MYSQL_PASSWORD: "secret", CACHETAIL_REDIS_PREFIX: user };

  const check = startCachetail(["check", "--json"], file, env);
  expect((await check.exited).code, check.stdout()).toBe(0);
  expect(check.stdout()).not.toContain("GRANT");

  const child = startCachetail(["run"], file, env);
  onTestFinished(async () => {
    await child.kill();
  });
  const cachetail = await listening(child);
  await eventually(async () => expect((await cachetail.get("/readyz")).status).toBe(200));
  return cachetail;
}

test("--way app-keys deletes a row's keys for a change of any column", async ({ stack }) => {
  await stack.sql(`
    CREATE TABLE \`my.orders\` (\`order id\` INT, \`\${x}\` INT, code INT UNIQUE, password CHAR(9),
      PRIMARY KEY (\`order id\`, \`\${x}\`));
    INSERT INTO \`my.orders\` VALUES (1, 2, 7, 'old')`);
  const written = await init(stack, "--way", "app-keys", "--tables", "my*");
  expect(written.output).toMatch(/with 2 cache.*first run deletes every key.*--dry-run/s);
  const cachetail = await runAsPrinted(stack, written);

  const keys = ["cache:my_orders:1:2", "cache:my_orders-by-code:7"];
  for (const key of keys) await stack.redis.client.set(key, "the application's value");
  await stack.sql("UPDATE `my.orders` SET password = 'new'");
  await eventually(async () => {
    // The sweep of a first start deletes the keys too, so the journal must show that the change did.
    const { text } = await cachetail.get("/v1/invalidations");
    for (const key of keys) expect(text).toContain(key);
    expect(await stack.redis.client.exists(keys)).toBe(0);
  });
});

test("--way listener caches an application's SELECT, and shows its write", async ({ stack }) => {
  const written = await init(stack, "--way", "listener");
  expect(written.output).toMatch(/point the application at 127.0.0.1:7406.*cachetail queries/s);
  const account = await createAccount(stack);
  const cachetail = await runAsPrinted(stack, written);

  const application = await connectThrough(cachetail, account);
  const select = "SELECT name FROM tb_shop WHERE id = 1";
  await eventually(async () => {
    await application.query(select);
    expect((await cachetail.get("/metrics")).text).toMatch(
      /^cachetail_reads_total\{cache="sql",outcome="hit"\} [1-9]/m,
    );
  });
  await application.query("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  expect((await application.query(select))[0]).toEqual([{ name: "Ramen" }]);
});

test("the default way is served", async ({ stack }) => {
  const [plain, served] = [await init(stack, "--json"), await init(stack, "--way", "served")];
  expect(JSON.parse(plain.output)).toMatchObject({ way: "served" });
  expect(readFileSync(plain.file, "utf8")).toBe(readFileSync(served.file, "utf8"));
});

test.for([
  { args: ["--way", "http"], fix: "app-keys, listener, served" },
  { args: ["--way", "listener", "--tables", "tb_shop"], fix: "sql.never" },
])("$args is refused, and writes nothing", async ({ args, fix }, { stack }) => {
  const { file, code, output } = await init(stack, ...args);
  expect([code, output, existsSync(file)]).toEqual([2, expect.stringContaining(fix), false]);
});
