import { execFile } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { copyCheckout, ROOT } from "../support/checkout.ts";
import { proxyClient } from "../support/proxy-client.ts";
import { runChild, startChild } from "../support/servers/child.ts";
import { startMysql } from "../support/servers/mysql.ts";
import { startRedis } from "../support/servers/redis.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { connectThrough } from "../support/sql-listener.ts";

function npm(cwd: string, ...args: string[]): Promise<unknown> {
  // The compiler reports on stdout, which the error's message leaves out.
  return promisify(execFile)("npm", args, { cwd }).catch((error: Error & { stdout: string }) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
}

async function gitUrlOfCopy(folder: string): Promise<string> {
  const copy = copyCheckout(folder);
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "All"]])
    await runChild("git", ["-C", copy, ...args]);
  return `git+file://${copy}`;
}

async function tarballIn(folder: string): Promise<string> {
  // Its scripts would rewrite dist under the other tests.
  const copy = copyCheckout(folder);
  await npm(copy, "pack", "--pack-destination", folder);
  return join(folder, readdirSync(folder).find((name) => name.endsWith(".tgz")) ?? "");
}

test.for([
  ["a git URL", gitUrlOfCopy],
  ["a tarball", tarballIn],
] as const)("installed from %s, cachetail runs all three ways in", { timeout: 400_000 }, async ([, packageIn]) => {
  const folder = tempDir("package");
  onTestFinished(folder.remove);
  const prefix = join(folder.path, "global");
  await npm(
    folder.path,
    "install",
    "--global",
    "--prefix",
    prefix,
    "--prefer-offline",
    "--no-audit",
    "--no-fund",
    await packageIn(folder.path),
  );
  const program = join(prefix, "bin/cachetail");

  const mysql = await startMysql();
  onTestFinished(mysql.stop);
  const redis = await startRedis();
  onTestFinished(redis.stop);
  await mysql.sql(readFileSync(join(ROOT, "demo/shop.sql"), "utf8"));
  const config = join(folder.path, "shop.yaml");
  cpSync(join(ROOT, "demo/shop.yaml"), config);

  // From another folder, so that no path relative to the checkout can work by accident.
  const cachetail = startChild("sh", ["-c", 'cd "$1" && exec "$2" run -c shop.yaml', "sh", folder.path, program], {
    DEMO_ADMIN_TOKEN: "secret",
    DEMO_MYSQL_PORT: String(mysql.port),
    DEMO_REDIS_PORT: String(redis.port),
  });
  onTestFinished(async () => {
    await cachetail.kill();
  });
  const listening = /^.*"message":"listening".*\n/m;
  await cachetail.printed(listening);
  const { url, sql } = JSON.parse(listening.exec(cachetail.stderr())?.[0] ?? "") as { url: string; sql: string };

  const read = async (): Promise<object> => {
    const response = await fetch(`${url}/v1/caches/shop/1`);
    return { hit: response.headers.get("cache-status")?.includes("; hit"), row: await response.json() };
  };
  // Only a hit proves that the scripts ran: a bypass would give the right row without them.
  await expect.poll(read, { timeout: 20_000 }).toMatchObject({ hit: true, row: { score: 37 } });
  await mysql.sql("UPDATE shop.tb_shop SET score = 49 WHERE id = 1");
  await expect.poll(read, { timeout: 20_000 }).toMatchObject({ hit: true, row: { score: 49 } });

  await redis.client.set("user:1:profile", "old");
  await mysql.sql("UPDATE shop.tb_user SET name = 'Grace' WHERE id = 1");
  await expect.poll(() => redis.client.get("user:1:profile"), { timeout: 20_000 }).toBe(null);

  const client = await connectThrough(Number(sql.split(":").at(-1)), {
    user: "app",
    password: "demo",
    database: "shop",
  });
  const score = async () => (await client.query("SELECT score FROM tb_shop WHERE id = 1"))[0];
  const hitsAfterRead = async () => {
    await score();
    return await proxyClient(url).metric("cachetail_reads_total", { cache: "sql", outcome: "hit" });
  };
  await expect.poll(hitsAfterRead, { timeout: 20_000 }).toBeGreaterThan(0);
  await client.query("UPDATE tb_shop SET score = 50 WHERE id = 1");
  expect(await score()).toEqual([{ score: 50 }]);
  expect(await cachetail.kill("SIGTERM")).toEqual({ code: 0, signal: null });
});
