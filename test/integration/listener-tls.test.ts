import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import { listening } from "../support/cachetail.ts";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { startChild } from "../support/servers/child.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { SHOP, SHOP_CACHE } from "../support/shop.ts";
import { connectThrough, createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({ ...SHOP, caches: [SHOP_CACHE] });
const CLIENT = new URL("../../dist/client/index.js", import.meta.url).href;

test("every listener takes TLS, and the HTTP and Redis listeners nothing else", async ({ stack }) => {
  const dir = tempDir("listener-tls");
  onTestFinished(dir.remove);
  const authority = await makeAuthority(dir.path, "ca");
  const tls = await makeCertificate(dir.path, "cachetail", "IP:127.0.0.1, DNS:localhost", authority);
  const ca = readFileSync(authority.cert, "utf8");
  const settings = { http: { tls }, resp: { listen: "127.0.0.1:0", tls }, sql: { ...SQL_LISTENER, tls } };
  const cachetail = await listening(stack.spawn(["run"], settings));
  const respUrl = String((await cachetail.logged("listening")).resp);
  expect([cachetail.url, respUrl].map((url) => new URL(url).protocol)).toEqual(["https:", "rediss:"]);

  for (const [url, request] of [
    [cachetail.url, "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"],
    [respUrl, "PING\r\nPING\r\n"],
  ] as const) {
    const plain = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
    let answer = "";
    plain.on("data", (bytes) => (answer += bytes.toString())).write(request);
    await new Promise((resolve) => plain.once("close", resolve));
    expect(answer).not.toMatch(/200|PONG/);
  }

  const misses = [901, 902].map((id) => `GET /v1/caches/shop/${id} HTTP/1.1\r\nHost: a\r\n\r\n`).join("");
  const halfClosing = connectTls({ host: "127.0.0.1", port: Number(new URL(cachetail.url).port), ca }).end(misses);
  expect((await text(halfClosing)).match(/HTTP\/1.1 404/g)).toHaveLength(2);

  const [{ name } = {}] = await stack.sql("SELECT name FROM tb_shop WHERE id = 1");
  const script = `const { Client } = await import("${CLIENT}");
    console.log(JSON.stringify(await new Client({ url: "${cachetail.url}" }).get("shop", 1)));`;
  const library = startChild(process.execPath, ["--input-type=module", "-e", script], {
    NODE_EXTRA_CA_CERTS: authority.cert,
  });
  await library.exited;
  expect(JSON.parse(library.stdout())).toMatchObject({ name });

  const redis = new Redis(respUrl, { tls: { ca } }).on("error", () => {});
  onTestFinished(() => redis.disconnect());
  expect(JSON.parse((await redis.get("cache:shop:1")) ?? "")).toMatchObject({ name });

  const client = await connectThrough(cachetail, { ...(await createAccount(stack)), ssl: { ca } });
  expect((await client.query("SELECT name FROM tb_shop WHERE id = 1"))[0]).toEqual([{ name }]);
  expect((await cachetail.kill("SIGTERM")).code).toBe(0);
});
