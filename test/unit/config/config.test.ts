import { generateKeyPairSync } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { rootCertificates } from "node:tls";
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import type { Config } from "../../../src/config/config.ts";
import { parseDuration } from "../../../src/config/duration.ts";
import { loadConfig } from "../../../src/config/load.ts";
import { formatProblems } from "../../../src/runtime/problem.ts";

const folder = mkdtempSync(join(tmpdir(), "cachetail-config-"));
const file = join(folder, "c.yaml");
afterAll(() => rmSync(folder, { recursive: true }));

const MYSQL = "mysql:\n  url: mysql://u:p@db/shop\n";
const REDIS = "redis:\n  url: redis://cache\n";
const CACHES = 'caches:\n  - name: shop\n    key: "shop:{id}"\n    query: SELECT 1\n';
const BASE = MYSQL + REDIS + CACHES;
const APP = `${MYSQL + REDIS}caches:\n  - name: user\n    key: "user:{id}"\n    watch:\n      - table: t\n`;

function load(text: string | Buffer, env: NodeJS.ProcessEnv = {}): ReturnType<typeof loadConfig> {
  writeFileSync(file, text);
  return loadConfig(file, env);
}

function good(text: string, env?: NodeJS.ProcessEnv): Config {
  const { config, problems } = load(text, env);
  if (!config) throw new Error(formatProblems(problems));
  return config;
}

/** One line for each problem: code, place, message and fix. */
function bad(text: string | Buffer, env?: NodeJS.ProcessEnv): string[] {
  const { config, problems } = load(text, env);
  expect(config).toBeUndefined();
  return problems.map(({ code, where, message, fix }) =>
    `${code} ${where.replace(`${file}:`, "")}: ${message} ${fix ?? ""}`.trim(),
  );
}

test.each([
  [`${APP}protect: ["user:*"]\n`, "config-protected"],
  [`${BASE}    lock: "lock:{id}"\nprotect: lock:*\n`, "config-protected"],
  [`${BASE}protect: "*"\n`, "config-protected"],
  [`${BASE}    lock: "lock:{other}"\n`, "config-unknown-param"],
  [`${BASE}    lock: "{id}"\n`, "config-unsafe-key"],
  [`${BASE}    action: expire\n`, "config-conflict"],
  [`${APP}    action: rebuild\n`, "config-missing-key"],
  [`${APP}    bloom: true\n`, "config-conflict"],
  [APP.replace("user:{id}", "cache*"), "config-unsafe-key"],
  [`${APP}    origin: "http://{id}.example/shop"\n`, "config-bad-value"],
  [`${APP}    origin: "http://example{id}"\n`, "config-bad-value"],
  [`${APP}    origin: "file:///{id}"\n`, "config-bad-value"],
  [`${BASE}nearCache: 64\n`, "config-bad-value"],
])("a setting that could do harm is refused: %#", (text, code) => {
  expect(bad(text).map((line) => line.split(" ")[0])).toEqual([code]);
});

describe("values", () => {
  test("the least file gets the documented defaults", () => {
    const config = good(BASE);
    expect(config).toMatchObject({
      mysql: {
        host: "db",
        port: 3306,
        user: "u",
        password: "p",
        database: "shop",
        poolSize: 16,
        queueLimit: 1000,
        queryTimeoutMs: 10_000,
        tls: undefined,
      },
      redis: { host: "cache", port: 6379, db: 0, tls: undefined },
      prefix: "cachetail",
      http: { listen: { host: "127.0.0.1", port: 7480 } },
      log: { level: "info", format: "auto" },
      maxStalenessMs: 5000,
      caches: [
        {
          where: `${file}:6:5 caches[0]`,
          owner: "cachetail",
          result: "row",
          ttlMs: 1_800_000,
          emptyTtlMs: 120_000,
          fanOut: 1000,
          watch: [],
        },
      ],
    });
    expect(config.queue).toBe(config.redis);
  });

  test("the example loads", () => {
    const example = fileURLToPath(new URL("../../../config/example.yaml", import.meta.url));
    const { config, problems } = loadConfig(example, { MYSQL_PASSWORD: "x" });
    expect(problems).toEqual([]);
    expect(config?.caches.map(({ owner }) => owner)).toEqual(["cachetail", "cachetail", "app"]);
  });

  test("a Redis URL carries user, password, database and TLS", () => {
    expect(good(`${BASE}queue:\n  url: rediss://me:a%2Fb@c#d@[::1]:7000/3\n`).queue).toEqual({
      host: "::1",
      port: 7000,
      username: "me",
      password: "a/b@c#d",
      db: 3,
      tls: {},
    });
  });

  test.each([
    ["", 1000],
    ["    secondDelete: 250ms\n", 250],
    ["    secondDelete: false\n", undefined],
    ["    secondDelete: ${X:-false}\n", undefined],
  ])("a cache without a query is app-owned: %j", (line, secondDeleteMs) => {
    expect(good(APP + line).caches[0]).toMatchObject({ owner: "app", secondDeleteMs });
  });

  test("a watch keeps its values as typed", () => {
    const lines = `      - table: other.log_*
        columns: [a, b]
        when: { id: [9007199254740993, 007, 1.50], on: true, off: false, word: "true", gone: null, url: "a://b@c" }
        lookup: SELECT id FROM u WHERE t = :id
`;
    expect(good(APP + lines).caches[0]?.watch).toEqual([
      { where: `${file}:9:9 caches[0].watch[0]`, database: "shop", table: "t", params: {}, flush: false, when: {} },
      {
        where: `${file}:10:9 caches[0].watch[1]`,
        database: "other",
        table: "log_*",
        params: {},
        flush: false,
        columns: ["a", "b"],
        when: {
          id: ["9007199254740993", "007", "1.50"],
          on: ["1"],
          off: ["0"],
          word: ["true"],
          gone: [null],
          url: ["a://b@c"],
        },
        lookup: "SELECT id FROM u WHERE t = :id",
      },
    ]);
  });

  test.each([
    ["listen: 127.0.0.1:0", "127.0.0.1", 0],
    ['listen: "[::1]:80"', "::1", 80],
    ["listen: localhost:80", "localhost", 80],
    ["listen: 0.0.0.0:80\n  token: t", "0.0.0.0", 80],
    ['listen: "[::]:80"\n  auth: none', "::", 80],
  ])("listener %j", (lines, host, port) => {
    expect(good(`${BASE}http:\n  ${lines}\n`).http.listen).toEqual({ host, port });
  });

  test.each([
    ["500ms", 500],
    ["30m", 1_800_000],
    ["30 min", 1_800_000],
    ["1h30m", 5_400_000],
    ["1.5s", 1500],
    ["2 Days", 172_800_000],
  ])("%s is %i ms", (text, ms) => {
    expect(parseDuration(text)).toBe(ms);
  });

  test.each(["", "30", "-1s", "1,5s", "1M", "1m30m", "1h30", "s", "1e3s"])("%j is no duration", (text) => {
    expect(parseDuration(text)).toBeTypeOf("string");
  });

  test("TLS files are read relative to the config file, and checked", () => {
    writeFileSync(join(folder, "ca.pem"), rootCertificates[0] ?? "");
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    writeFileSync(join(folder, "key.pem"), privateKey.export({ type: "pkcs8", format: "pem" }));
    const withTls = (tls: string): string => `${MYSQL}  tls: ${tls}\n${REDIS}${CACHES}`;
    expect(good(withTls("true")).mysql.tls).toEqual({});
    expect(good(withTls("{ ca: ca.pem }")).mysql.tls).toEqual({ ca: rootCertificates[0] });
    expect(bad(withTls("{ ca: key.pem }"))).toEqual([expect.stringContaining("no certificate")]);
    expect(bad(withTls("{ cert: ca.pem }"))).toEqual([expect.stringContaining("needs both")]);
    expect(bad(withTls("{ cert: ca.pem, key: key.pem }"))).toEqual([expect.stringContaining("not the key")]);
    expect(bad(withTls("{ c.a: ca.pem }"))).toEqual([expect.stringContaining('Did you mean "ca"?')]);
  });
});

describe("variables", () => {
  test("any password arrives in a URL as it is", () => {
    const text = `mysql:\n  url: mysql://u:\${P}@\${SERVER}/shop\nredis:\n  url: redis://:\${P}@cache\n${CACHES}`;
    const unit = fc.oneof(
      fc.constantFrom("@", "#", "/", "%", ":", "?a=", "%41", "${X}", " ", "\n", "密"),
      fc.string({ minLength: 1 }),
    );
    fc.assert(
      fc.property(fc.string({ unit, minLength: 1 }), (password) => {
        expect(good(text, { P: password, SERVER: "db:3307" })).toMatchObject({
          mysql: { password, host: "db", port: 3307 },
          redis: { password },
        });
      }),
    );
  });

  test.each(["${URL}", "mysql://${LOGIN}@db/shop"])("%s may hold URL syntax", (url) => {
    const env = { URL: "mysql://u:a%40b@db/shop", LOGIN: "u:a@b" };
    expect(good(`mysql:\n  url: ${url}\n${REDIS}${CACHES}`, env).mysql).toMatchObject({ user: "u", password: "a@b" });
  });

  test("defaults and escapes apply, and comments are left alone", () => {
    const text = `${MYSQL}  poolSize: \${N:-4} # \${UNSET}\n${REDIS}${CACHES}http:\n  token: a$\${b}$c\${E:-d}\${E}\n`;
    expect(good(text, { E: "" })).toMatchObject({ mysql: { poolSize: 4 }, http: { token: "a${b}$cd" } });
  });
});

describe("problems", () => {
  test("all come in one run, in the file's order, each once", () => {
    const text = `mysql:
  url: mysql://u:\${PASSWORD}@db/shop
  poolSize: 10s
redis:
  ulr: redis://cache
maxStaleness: 5
caches:
  - name: a
    key: "a:{id}"
    qeury: SELECT 1
    tll: 5m
    secondDelete: 1s
  - name: a
    key: "{id}"
    fanOut: many
`;
    expect(bad(text, { PASSWROD: "x" })).toEqual(
      [
        /^config-unset-variable 2:3 mysql.url: .*Did you mean PASSWROD\?/,
        /^config-bad-value 3:3 mysql.poolSize/,
        /^config-unknown-key 5:3 redis.ulr: .*Did you mean "url"\?/,
        /^config-bad-value 6:1 maxStaleness: A bare number/,
        /^config-unknown-key 10:5 caches\[0].qeury: .*"query"/,
        /^config-unknown-key 11:5 caches\[0].tll: "tll" is not a cache setting. Did you mean "ttl"\?$/,
        /^config-conflict 12:5 caches\[0].secondDelete/,
        /^config-duplicate-name 13:5 caches\[1].name/,
        /^config-missing-key 13:5 caches\[1].watch/,
        /^config-unsafe-key 14:5 caches\[1].key/,
        /^config-bad-value 15:5 caches\[1].fanOut/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test.each<[string | Buffer, string]>([
    [MYSQL + CACHES, 'redis.url: "url" is required'],
    [MYSQL + REDIS, '"caches" is required'],
    [BASE.replace("mysql:\n", "msyql:\n"), 'Did you mean "mysql"?'],
    [BASE.replace("caches", "cache"), 'Did you mean "caches"?'],
    [BASE.replace("/shop", "/shop?ssl=true"), 'Options after "?"'],
    [BASE.replace("//cache", "//cache?password=a@b"), 'Options after "?"'],
    [BASE.replace("/shop", ""), "no database"],
    [BASE.replace("//cache", "//word@cache"), "a user or a password"],
    [BASE.replace("redis://cache", "rediss://cache\n  tls: false"), "rediss:// asks"],
    [BASE.replace("//cache", '//cache\n  prefix: "a{b}"'), "may not hold"],
    [`${BASE}queue:\n  tls: true\n`, "needs queue.url"],
    [`${BASE}maxStaleness: 499ms\n`, "from 500ms to 1h"],
    [`${BASE}maxStaleness: 30d\n`, "from 500ms to 1h"],
    [`${BASE}http:\n  listen: 0.0.0.0:80\n`, "config-open-listener"],
    [`${BASE}http:\n  listen: 127.0.0.1.example:80\n`, "config-open-listener"],
    [`${BASE}http:\n  listen: 7480\n`, "a host and a port"],
    [`${BASE}http:\n  token: \${T:-}\n`, "It is empty"],
    [`${BASE}http:\n  token: #abc\n`, "no value"],
    [`${BASE}http:\n  token: t\n  auth: none\n`, "contradicts"],
    [`${BASE}http:\n  token: \${A:-\${B:-c}}\n`, "config-bad-variable"],
    [`${BASE}log:\n  level: INFO\n`, 'Did you mean "info"?'],
    [`${BASE}__proto__: { a: 1 }\n`, "not a top-level setting"],
    [BASE.replace("name: shop", "name: a/b"), "part of a URL"],
    [BASE.replace("name: shop", "name: .."), "part of a URL"],
    [BASE.replace('"shop:{id}"', "{id}"), "needs quotes"],
    [`${APP}    ttl: 1m\n`, '"ttl" does not apply to an app-owned cache'],
    [`${APP}    owner: cachetail\n`, 'needs a "query"'],
    [APP.replace("user:{id}", "cachetail:{id}"), "redis.prefix"],
    [APP.replace("user:{id}", "cache{id}"), "redis.prefix"],
    [`${APP}        params: { user_id: id }\n`, 'params.user_id: "user_id" is not a parameter'],
    [`${APP}    type: set\n`, '"type" does not apply to "action: delete"'],
    [`${BASE}    type: set\n`, '"type" does not apply to a cache that cachetail fills'],
    [
      `${BASE}    owner: app\n    action: rebuild\n    type: list\n    result: rows\n`,
      '"result" does not apply to a list',
    ],
    [
      `${BASE}    owner: app\n    action: rebuild\n    type: geo\n    sweep: false\n`,
      '"sweep" does not apply to a geo',
    ],
    [`${BASE}    variants: [id]\n`, '"variants" does not apply to a cache without an origin'],
    [`${APP}        lookup: SELECT 1\n        flush: true\n`, '"flush" does not apply'],
    [`${APP}        lookup: SELECT 1\n        params: { id: a }\n`, '"params" does not apply'],
    [`${APP}        when: { a: [] }\n`, "list is empty"],
    [APP.replace("table: t", "table: a.b.c"), "one table"],
    [APP.replace("table: t", "table: *_log"), "in quotes"],
    ["", "config-empty"],
    ["# nothing\n", "config-empty"],
    ["- a\n", "must be a map"],
    [`${BASE}    query: SELECT 2\n`, "9:5 caches[0]: This key is already set on line 8"],
    [BASE.replace("  url", "\turl"), "2:1: The line is indented with a tab"],
    [BASE.replace("key: ", "key："), "full-width colon"],
    [BASE.replace("url: ", "url："), "full-width colon"],
    [BASE.replace('"shop:{id}"', "“shop:{id}”"), "curly quotes"],
    [`\`\`\`yaml\n${BASE}\`\`\`\n`, "code fence"],
    [`// note\n${JSON.stringify(parse(BASE), null, 2)}`, "// or /* comments"],
    [`${BASE}---\n${BASE}`, "more than one"],
    [`${BASE}log: &a { level: *a }\n`, "config-too-large"],
    [`${BASE}log: &a { <<: *a }\n`, "config-too-large"],
    [Buffer.from(`\ufeff${BASE}`, "utf16le"), "not UTF-8"],
    [`${BASE}#${"x".repeat(1024 * 1024)}`, "larger than 1 MiB"],
  ])("case %# is one problem that names its cause", (text, cause) => {
    expect(bad(text)).toEqual([expect.stringContaining(cause)]);
  });

  test("a missing file is a problem, not an exception", () => {
    expect(loadConfig(join(folder, "none"), {}).problems).toMatchObject([{ code: "config-unreadable" }]);
  });

  test.each([
    "http:\n  token: *hunter2",
    "http:\n  token: !hunter2 x",
    "http:\n  token: |hunter2",
    'http:\n  token: "hunter2\\q"',
    'http:\n  token: "hunter2',
    "http:\n  token: hunter2: x",
    "http:\n  token: [hunter2]",
    "http:\n  token: { hunter2 }",
    "http:\n  token:hunter2",
    "http:\n  tokn: hunter2",
    "http: { token: a,hunter2 }",
    "http: { token:hunter2 }",
    "queue:\n  url: redis://:hunter2%@cache",
    "queue:\n  url: redis://u:hunter2",
    "queue:\n  url: http://:hunter2@cache",
    "queue:\n  url: redis://q\n  tls: { ca: hunter2 }",
    "maxStaleness: ${SECRET}",
    "log:\n  level: ${SECRET}",
  ])("no secret is printed for %j", (lines) => {
    expect(bad(`${BASE}${lines}\n`, { SECRET: "hunter2" }).join("\n")).not.toContain("hunter2");
  });
});

describe("files as people save them", () => {
  const clean = `${MYSQL + REDIS}caches:\n  - name: 店铺 # 注释\n    key: "店铺:{编号}"\n    query: |\n      SELECT 1\n      FROM t\n`;
  const withoutPlaces = (config: Config): string =>
    JSON.stringify(config, (key, value) => (key === "where" ? undefined : value));

  test.each([
    ["a BOM", `\ufeff${clean}`],
    ["CRLF", clean.replaceAll("\n", "\r\n")],
    ["CR", clean.replaceAll("\n", "\r")],
    ["document marks", `%YAML 1.1\n---\n${clean}...\n`],
    ["JSON indented with tabs", JSON.stringify(parse(clean), null, "\t")],
    ["a section that is commented out", `${clean}log:\n  # level: debug\n`],
  ])("%s changes nothing", (_, text) => {
    expect(good(text).caches[0]).toMatchObject({
      name: "店铺",
      key: { params: ["编号"] },
      query: "SELECT 1\nFROM t\n",
    });
    expect(withoutPlaces(good(text))).toBe(withoutPlaces(good(clean)));
  });

  test("own keys win over merged ones, and the first merge over the second", () => {
    const anchors = "x-a: &a { ttl: 1s, emptyTtl: 2s }\nx-b: &b { emptyTtl: 3s, result: rows }\nx-unused: ${UNSET}\n";
    expect(good(`${anchors}${BASE}    ttl: 4s\n    <<: [*a, *b]\n`).caches[0]).toMatchObject({
      ttlMs: 4000,
      emptyTtlMs: 2000,
      result: "rows",
    });
  });

  test("merged keys come first wherever the merge is written, since their order is part of a cache's id", () => {
    const lines = "    origin: http://h/{id}\n    emptyBody: { own: &one 1, <<: { merged: *one } }\n";
    const [cache] = good(APP + lines).caches;
    expect(JSON.stringify(cache)).toContain('"emptyBody":{"merged":"1","own":"1"}');
  });

  test("an alias means the anchor above it, though a merge that is put first has an anchor of the same name", () => {
    const body = "{ first: &n 1, second: *n, <<: { merged: &n 2 }, third: *n }";
    const [cache] = good(`${APP}    origin: http://h/{id}\n    emptyBody: ${body}\n`).caches;
    expect(JSON.stringify(cache)).toContain('"emptyBody":{"merged":"2","first":"1","second":"1","third":"2"}');
  });

  test.for([
    ["lists", 30, (aliases: string) => `[${aliases}]`],
    ["merges", 30, (aliases: string) => `{ <<: [${aliases}] }`],
    ["a few merges of many keys", 4, (aliases: string) => `{ <<: [${aliases}] }`],
  ] as const)("aliases that multiply through %s are refused, even if unused", ([, levels, wrap]) => {
    const keys = Array.from({ length: 300 }, (_, index) => `k${index}: v`).join(", ");
    const anchors = Array.from(
      { length: levels },
      (_, level) => `x-${level + 1}: &a${level + 1} ${wrap(`*a${level} , `.repeat(9))}\n`,
    );
    expect(bad(`x-0: &a0 { ${keys} }\n${anchors.join("")}${BASE}`)).toEqual([
      expect.stringContaining("config-too-large"),
    ]);
  });

  test("an anchor that holds both itself and a mistaken merge is reported, and does not end the process", () => {
    expect(bad(`${BASE}log: &a { level: *a, <<: 1 }\n`)).toContainEqual(expect.stringContaining("config-too-large"));
  });

  test("an anchor's mistakes are reported where they are written, and only if it is used", () => {
    const anchor = "x-a: &a\n  ttl: 5\n  ttl: 6s\n  lock: *nothing\n  <<: 1\n";
    expect(load(anchor + BASE).problems).toEqual([]);
    expect(bad(`${anchor}${BASE}    <<: *a\n`).map((line) => line.split(": ")[0])).toEqual([
      "config-bad-value 2:3 caches[0].ttl",
      "config-duplicate-key 3:3 caches[0]",
      "config-syntax 4:3 caches[0].lock",
      "config-syntax 5:3 caches[0]",
    ]);
  });

  test.each(["007", "1e3", "0x1F", "12345678901234567890", "1.10"])("the token %s stays as typed", (token) => {
    expect(good(`${BASE}http:\n  token: ${token}\n`).http.token).toBe(token);
  });
});
