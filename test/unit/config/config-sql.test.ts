import { expect, test } from "vitest";
import { loadConfig } from "../../../src/config/load.ts";
import { type Settings, writeConfig } from "../../support/cachetail.ts";

function load(settings: Settings, env: NodeJS.ProcessEnv = {}): ReturnType<typeof loadConfig> {
  const file = writeConfig({ mysql: { url: "mysql://u:p@db/shop" }, redis: { url: "redis://cache" }, ...settings });
  try {
    return loadConfig(file.path, env);
  } finally {
    file.remove();
  }
}

const listen = "127.0.0.1:7406";

test("sql.listen is enough, without caches", () => {
  const { config, problems } = load({ sql: { listen } });
  expect(problems).toEqual([]);
  expect(config?.caches).toEqual([]);
  expect(config?.sql).toEqual({
    listen: { host: "127.0.0.1", port: 7406 },
    consistency: "own-writes",
    ttlMs: 1_800_000,
    never: [],
    readOnlyTransactions: false,
    observe: false,
    stepAside: true,
    drainMs: 10_000,
    maxConnections: 4000,
  });
});

test("a table of sql.never without a database is that table in any", () => {
  const { config } = load({ sql: { listen, never: ["sessions", "audit.*"] } }, { CACHETAIL_SQL_USERS: "app, report" });
  expect(config?.sql?.never).toEqual([
    { database: "*", name: "sessions" },
    { database: "audit", name: "*" },
  ]);
  expect(config?.sql?.users).toEqual([{ name: "app" }, { name: "report" }]);
});

test("an item of sql.users may name networks, in the file and in a variable", () => {
  const users = ["app from 10.0.0.0/8  fd00::/8", "me@example.com FROM 192.168.1.5 ::1", "admin@server", "from"];
  const expected = [
    {
      name: "app",
      networks: [
        { address: "10.0.0.0", prefixBits: 8, family: "ipv4" },
        { address: "fd00::", prefixBits: 8, family: "ipv6" },
      ],
    },
    {
      name: "me@example.com",
      networks: [
        { address: "192.168.1.5", prefixBits: 32, family: "ipv4" },
        { address: "::1", prefixBits: 128, family: "ipv6" },
      ],
    },
    { name: "admin@server" },
    { name: "from" },
  ];
  expect(load({ sql: { listen, users } }).config?.sql?.users).toEqual(expected);
  expect(load({ sql: { listen } }, { CACHETAIL_SQL_USERS: users.join(", ") }).config?.sql?.users).toEqual(expected);
});

test.each(["", " 10.0.0.0/33", " ::/129", " 10.0.%", " db.example.com", " 10.0.0.0/", " 10.0.0.1, 10.0.0.2"])(
  "app from%s is refused, with the form to use",
  (networks) => {
    const { problems } = load({ sql: { listen, users: [`app from${networks}`] } });
    expect(problems).toMatchObject([{ code: "config-bad-value", message: expect.stringContaining("10.0.0.0/8") }]);
  },
);

test("a network that a comma has split from its user is refused", () => {
  const { problems } = load({ sql: { listen } }, { CACHETAIL_SQL_USERS: "app from 10.0.0.0/8, 192.168.0.0/16" });
  expect(problems).toMatchObject([{ code: "config-bad-value", message: expect.stringContaining("not by commas") }]);
});

test.each([
  [{ sql: { listen: "0.0.0.0:7406" } }, "config-open-listener"],
  [{ sql: { listen, users: [] } }, "config-bad-value"],
  [{ sql: { listen, users: [" "] } }, "config-bad-value"],
  [{ sql: { listen, lendCertificateTo: ["app"] } }, "config-conflict"],
  [{ sql: { listen, tls: true } }, "config-bad-value"],
  [{ sql: { listen, tls: { cert: "none.pem", key: "none.pem" } } }, "config-tls-file"],
  [{ sql: { listen, tls: { cert: "none.pem" } } }, "config-missing-key"],
  [{ sql: { observe: true }, caches: [{ name: "a", key: "a", query: "SELECT 1" }] }, "config-missing-key"],
  [{ sql: { listen }, caches: [{ name: "sql", key: "a", query: "SELECT 1" }] }, "config-duplicate-name"],
  [{ sql: { listen }, kafka: { brokers: "k:9092", consume: { format: "relay", topics: "t" } } }, "config-conflict"],
])("%j is refused", (settings, code) => {
  const { config, problems } = load(settings);
  expect(config).toBeUndefined();
  expect(problems[0]?.code).toBe(code);
});
