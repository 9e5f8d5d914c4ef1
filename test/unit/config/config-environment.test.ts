import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { afterAll, describe, expect, test } from "vitest";
import { variableOf } from "../../../src/config/environment.ts";
import { loadConfig } from "../../../src/config/load.ts";
import { allSettings } from "../../../src/config/settings.ts";
import { NO_FILE } from "../../../src/config/source.ts";
import { formatProblems } from "../../../src/runtime/problem.ts";

const folder = mkdtempSync(join(tmpdir(), "cachetail-environment-"));
const file = join(folder, "c.yaml");
afterAll(() => rmSync(folder, { recursive: true }));

const CACHES = 'caches: [{ name: shop, key: "shop:{id}", query: SELECT 1 }]\n';
const BASE = `${CACHES}redis: { url: "redis://cache" }\nmysql:\n  url: mysql://u:p@db/shop\n`;
const SERVERS = { CACHETAIL_MYSQL_URL: "mysql://u:p@other/app", CACHETAIL_REDIS_URL: "redis://other" };

function load(text: string, env: NodeJS.ProcessEnv): ReturnType<typeof loadConfig> {
  writeFileSync(file, text);
  return loadConfig(file, env);
}

describe("beside a file", () => {
  test("a variable wins over the file, and the file over the default", () => {
    const env = { CACHETAIL_MYSQL_POOL_SIZE: "3", CACHETAIL_NEAR_CACHE: "false", CACHETAIL_HTTP_ADMIN_TOKEN: "007" };
    expect(load(`${BASE}  poolSize: 2\n  queueLimit: 5\n`, env).config).toMatchObject({
      mysql: { poolSize: 3, queueLimit: 5, queryTimeoutMs: 10_000 },
      nearCacheBytes: 0,
      http: { adminToken: "007" },
    });
  });

  test("the file may hold only caches", () => {
    expect(load(CACHES, SERVERS).config).toMatchObject({ mysql: { database: "app" }, caches: [{ name: "shop" }] });
  });

  test("an empty variable counts as unset", () => {
    expect(load(`${BASE}workers: 2\n`, { CACHETAIL_WORKERS: "" }).config?.workers).toBe(2);
  });

  test("a list is split at commas in a variable, and not in the file", () => {
    const keys = ["a", "b", "a, b"];
    const protectedKeys = (env: NodeJS.ProcessEnv): string[] => {
      const { config } = load(`${BASE}protect: a, b\n`, env);
      return keys.filter((key) => config?.protects(key));
    };
    expect(protectedKeys({})).toEqual(["a, b"]);
    expect(protectedKeys({ CACHETAIL_PROTECT: "a, b" })).toEqual(["a", "b"]);
  });

  test("a PEM file turns TLS on, and is never dropped in silence", () => {
    const [ca = ""] = rootCertificates;
    writeFileSync(join(folder, "ca.pem"), ca);
    const withCa = `${BASE}  tls: { ca: ca.pem }\n`;
    expect(load(BASE, { CACHETAIL_MYSQL_TLS_CA: "ca.pem" }).config?.mysql.tls).toEqual({ ca });
    expect(load(withCa, { CACHETAIL_MYSQL_TLS: "true" }).config?.mysql.tls).toEqual({ ca });
    expect(load(withCa, { CACHETAIL_MYSQL_TLS: "false" }).config?.mysql).toMatchObject({ tls: undefined });
    expect(load(`${BASE}  tls: false\n`, { CACHETAIL_MYSQL_TLS_CA: "ca.pem" }).problems).toMatchObject([
      { code: "config-conflict", where: "CACHETAIL_MYSQL_TLS_CA mysql.tls.ca" },
    ]);
  });

  test("the rules that relate settings see the variables", () => {
    const open = { CACHETAIL_HTTP_LISTEN: "0.0.0.0:7480" };
    expect(load(BASE, open).problems).toMatchObject([
      { code: "config-open-listener", where: "CACHETAIL_HTTP_LISTEN http.listen" },
    ]);
    expect(load(BASE, { ...open, CACHETAIL_HTTP_TOKEN: "t" }).problems).toEqual([]);
  });

  test.each([
    ["CACHETAIL_MYSQL_POOL_SIZE", "10s"],
    ["CACHETAIL_REDIS_CLUSTER", "no"],
    ["CACHETAIL_AUDIT_REPAIR", "0"],
    ["CACHETAIL_MAX_STALENESS", "5"],
    ["CACHETAIL_MYSQL_REPLICAS", "mysql://u:hunter2,x@db/shop"],
    ["CACHETAIL_MYSQL_TLS_CA", "hunter2"],
  ])("%s=%s is refused under the variable's name", (variable, value) => {
    const { config, problems } = load(BASE, { [variable]: value });
    expect(config).toBeUndefined();
    expect(problems[0]?.where.split(" ")[0]).toBe(variable);
    expect(formatProblems(problems)).not.toContain("hunter2");
  });

  test.each([...allSettings.keys()].map(variableOf))("%s is read, and its value is not printed", (variable) => {
    const blank = load(BASE, { [variable]: " " }).problems;
    expect(blank.map(({ where }) => where.split(" ")[0])).toContain(variable);
    expect(formatProblems(load(BASE, { [variable]: "{hunter2} x" }).problems)).not.toContain("hunter2");
  });

  test("a variable that the file refers to means only what the file makes of it", () => {
    const text = `${BASE}maxStaleness: \${CACHETAIL_MAX_STALENESS}s\nworkers: \${CACHETAIL_WORKER}\n`;
    expect(load(text, { CACHETAIL_MAX_STALENESS: "9", CACHETAIL_WORKER: "2" })).toMatchObject({
      config: { maxStalenessMs: 9000, workers: 2 },
      problems: [],
    });
  });

  test("what Kubernetes sets for services named after cachetail is passed over", () => {
    const services = ["", "HTTP_", "RESP_", "REDIS_", "MYSQL_", "KAFKA_", "QUEUE_", "REDIS_SENTINEL_"];
    const endings = [
      "PORT",
      "SERVICE_HOST",
      "SERVICE_PORT",
      "SERVICE_PORT_HTTP",
      "PORT_7480_TCP",
      "PORT_7480_TCP_ADDR",
    ];
    const names = services.flatMap((service) => endings.map((ending) => `CACHETAIL_${service}${ending}`));
    const env = Object.fromEntries([...names, "CACHETAIL_URL"].map((name) => [name, "tcp://10.0.0.1:7480"]));
    expect(load(BASE, env).problems).toEqual([]);
  });

  test("a near miss is a warning", () => {
    expect(load(BASE, { CACHETAIL_MYSQL_POOLSIZE: "3" })).toMatchObject({
      config: { mysql: { poolSize: 16 } },
      problems: [{ severity: "warning", message: expect.stringContaining("Did you mean CACHETAIL_MYSQL_POOL_SIZE?") }],
    });
  });
});

describe("with no file", () => {
  test("a process can publish to Kafka", () => {
    const kafka = { CACHETAIL_KAFKA_BROKERS: "a:9092,b:9092", CACHETAIL_KAFKA_PUBLISH_RELAY: "changes" };
    expect(loadConfig(NO_FILE, { ...SERVERS, ...kafka })).toMatchObject({
      config: { caches: [], kafka: { brokers: [{ host: "a" }, { host: "b" }], publish: { relay: "changes" } } },
      problems: [],
    });
  });

  test("a process that publishes nothing is warned that it has no caches", () => {
    expect(loadConfig(NO_FILE, SERVERS)).toMatchObject({
      config: { caches: [] },
      problems: [{ severity: "warning", code: "config-no-caches" }],
    });
  });

  test("a missing setting is named by its variable", () => {
    const { config, problems } = loadConfig(NO_FILE, { ...SERVERS, CACHETAIL_REDIS_URL: "" });
    expect(config).toBeUndefined();
    expect(problems[0]).toMatchObject({ code: "config-missing-key", where: "CACHETAIL_REDIS_URL redis.url" });
  });
});
