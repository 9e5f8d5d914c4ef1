import fc from "fast-check";
import { expect, onTestFinished } from "vitest";
import type { MysqlConfig } from "../../src/config/config.ts";
import { LiveCatalog } from "../../src/database/catalog.ts";
import { Weights } from "../../src/database/weights.ts";
import { connectorFor } from "../../src/drivers/mysql/connector.ts";
import { Session } from "../../src/drivers/mysql/session.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { canonical } from "../../src/schema/canonical.ts";
import { ENCODINGS } from "../../src/schema/charsets.ts";
import type { Table } from "../../src/schema/table.ts";
import { BinlogFeed } from "../../src/source/binlog/binlog-feed.ts";
import { decodeText } from "../../src/source/binlog/charsets.ts";
import { BinlogHistory } from "../../src/source/history.ts";
import { findStart } from "../../src/source/resume.ts";
import type { MysqlServer } from "../support/servers/mysql.ts";
import { stackTest } from "../support/stack-test.ts";
import { zongjiRows } from "../support/zongji-rows.ts";

const test = stackTest({ schema: "", caches: [] });
const SEED = 20_240_229;
const ROWS = 400;

async function open(mysql: MysqlServer, database: string) {
  const config = { ...mysql, user: "root", password: "", database, timeZone: "+00:00" } as unknown as MysqlConfig;
  const session = await Session.open(config, 30_000);
  onTestFinished(() => session.close());
  return { config, session };
}

const whole = (min: bigint, max: bigint) => fc.bigInt({ min, max }).map(String);
const digits = (count: number) => fc.stringMatching(RegExp(`^\\d{${count}}$`));
const decimal = (before: number, after: number) =>
  fc.tuple(fc.constantFrom("", "-"), digits(before), digits(after)).map(([s, a, b]) => `${s}${a}${b && "."}${b}`);
const moment = (from: string, to: string) =>
  fc.date({ min: new Date(from), max: new Date(to), noInvalidDate: true }).map((at) => at.toISOString());
const datetime = (from: string, to: string, fraction: number) =>
  fc.tuple(moment(from, to), digits(fraction)).map(([at, f]) => `${at.slice(0, 19).replace("T", " ")}${f && "."}${f}`);
const time = (fraction: number) =>
  fc
    .tuple(fc.integer({ min: -837, max: 837 }), moment("2000", "2001"), digits(fraction))
    .map(([hours, at, f]) => `${hours}${at.slice(13, 19)}${f && "."}${f}`);
const text = (unit: "grapheme" | fc.Arbitrary<string>, maxLength: number) => fc.string({ unit, maxLength });

/** A column's type, its values, and whether zongji is known to decode it rightly. */
const COLUMNS: [string, fc.Arbitrary<string | Buffer>, boolean][] = [
  ["TINYINT", whole(-128n, 127n), true],
  ["SMALLINT UNSIGNED", whole(0n, 65_535n), true],
  ["MEDIUMINT", whole(-(2n ** 23n), 2n ** 23n - 1n), true],
  ["INT UNSIGNED", whole(0n, 2n ** 32n - 1n), true],
  ["BIGINT", whole(-(2n ** 63n), 2n ** 63n - 1n), true],
  ["BIGINT UNSIGNED", whole(0n, 2n ** 64n - 1n), true],
  ["DECIMAL(65, 30)", decimal(35, 30), true],
  ["DECIMAL(10, 2)", decimal(8, 2), true],
  ["DECIMAL(18, 0)", decimal(18, 0), true],
  ["YEAR", whole(1901n, 2155n), true],
  ["DATE", moment("1000-01-01", "9999-12-31").map((at) => at.slice(0, 10)), true],
  ["DATETIME", datetime("1000-01-01", "9999-12-31", 0), true],
  ["DATETIME(5)", datetime("1000-01-01", "9999-12-31", 5), true],
  ["TIMESTAMP(3)", datetime("1970-01-02", "2038-01-18", 3), false],
  ...[0, 1, 4, 6].map((n): [string, fc.Arbitrary<string>, boolean] => [`TIME(${n})`, time(n), false]),
  ["VARCHAR(200) CHARSET utf8mb4", text("grapheme", 8), true],
  ["CHAR(100) CHARSET utf8mb4", text("grapheme", 8), true],
  ["TEXT CHARSET gbk", text(fc.constantFrom("杭", "州", "a", "\\", "丂"), 8), false],
  ["ENUM('a', 'b', 'c')", fc.constantFrom("a", "b", "c"), true],
  ["BINARY(4)", fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes)), false],
  ["BLOB", fc.uint8Array().map((bytes) => Buffer.from(bytes)), true],
];

test("random rows decode from the binlog as mysql2 and zongji read them", async ({ mysql, stack }) => {
  const { config, session } = await open(mysql, stack.name);
  await stack.sql(`CREATE TABLE t (id INT PRIMARY KEY, ${COLUMNS.map(([type], n) => `c${n} ${type} NULL`).join()})`);
  const table = (await (await LiveCatalog.open(session)).relation({ database: stack.name, name: "t" })) as Table;
  const { checkpoint } = await findStart(new BinlogHistory(connectorFor(config), systemClock), session, "a test");
  const feed = new BinlogFeed(connectorFor(config), session, checkpoint, systemClock);
  onTestFinished(() => feed.close());

  const rows = fc.sample(fc.tuple(...COLUMNS.map(([, values]) => fc.option(values))), { seed: SEED, numRuns: ROWS });
  await stack.sql("SET time_zone = '+00:00'; INSERT INTO t VALUES ?", [rows.map((row, id) => [id, ...row])]);

  const decoded: unknown[][] = [];
  while (decoded.length < ROWS) {
    const change = feed.next();
    if (!change) await feed.wait(100);
    const read = change?.kind === "rows" ? change.read(table) : [];
    if (typeof read === "string") throw new Error(read);
    for (const { images } of read) decoded.push(table.columns.map((column) => images[0]?.(column)));
  }

  const asKeys = (row: Record<string, unknown>) =>
    table.columns.map(({ name, type }) => {
      const value = row[name] as Buffer | string | number | null;
      return value === null ? null : canonical(type, Buffer.isBuffer(value) ? value.toString("hex") : String(value));
    });
  const selected = await session.query<Record<string, unknown>>("SELECT * FROM t ORDER BY id");
  expect(decoded).toEqual(selected.map(asKeys));
  expect(decoded.flat()).not.toContain(undefined);

  const trusted = (row: unknown[]) => row.filter((_, index) => COLUMNS[index - 1]?.[2] ?? true);
  const theirs = await zongjiRows(mysql, checkpoint, ROWS);
  expect(decoded.map(trusted)).toEqual(theirs.map(asKeys).map(trusted));
});

/** All of gb18030's sequences of four bytes that start with this one, in hex. */
function fourByteCodes(first: number): string[] {
  return Array.from({ length: 10 * 126 * 10 }, (_, n) =>
    Buffer.from([first, 0x30 + Math.floor(n / 1260), 0x81 + (Math.floor(n / 10) % 126), 0x30 + (n % 10)]).toString(
      "hex",
    ),
  );
}

test("every character of the supported character sets decodes as MySQL reads it, or not at all", async ({ mysql }) => {
  const hex = (n: number, bytes: number) => n.toString(16).padStart(bytes * 2, "0");
  const session = (await open(mysql, "mysql")).session;
  // MariaDB has no gb18030.
  for (const charset of Object.keys(ENCODINGS).filter((name) => name !== "gb18030" || !session.mariadb)) {
    const width = /^(latin|cp125)/.test(charset) ? 1 : charset === "utf32" ? 4 : 2;
    const wide = /^(ucs|utf)/.test(charset);
    const codes = Array.from({ length: width === 1 ? 256 : wide ? 0xd800 : 0x10000 }, (_, n) => n)
      .filter((n) => (wide ? n % 7 === 0 : n < 256 || n >= 0x8000))
      .map((n) =>
        charset === "utf16le" ? hex(n, 2).replace(/(..)(..)/, "$2$1") : hex(n, wide || n > 255 ? width : 1),
      );
    // The sequences of four bytes from these cover the rest of Unicode's first plane, and the start of the others.
    if (charset === "gb18030") codes.push(...[0x81, 0x82, 0x83, 0x84, 0x90].flatMap(fourByteCodes));
    let compared = 0;
    for (let start = 0; start < codes.length; start += 1000) {
      const some = codes.slice(start, start + 1000);
      const columns = some.map(
        (code, n) => `HEX(CONVERT(CONVERT(X'${code}' USING ${charset}) USING utf8mb4)) AS c${n}`,
      );
      const row = await session.one<Record<string, string | null>>(`SELECT ${columns.join()}`);
      const differing = some.filter((code, n) => {
        const theirs = Buffer.from(row[`c${n}`] ?? "", "hex").toString();
        const ours = decodeText(Buffer.from(code, "hex"), charset);
        // MySQL refuses to store what it would turn into "?" or drop.
        if (ours === undefined || theirs === "" || theirs.includes("?") || Array.from(theirs).length > 1) return false;
        compared++;
        return ours !== theirs;
      });
      expect(differing, charset).toEqual([]);
    }
    expect(compared, charset).toBeGreaterThan(200);
  }
});

test("texts that a collation takes as equal fold alike, in every collation of utf8mb4", async ({ mysql, stack }) => {
  const { session } = await open(mysql, stack.name);
  const pieces = [
    "a",
    "A",
    "á",
    "a\u0301",
    "ä",
    "ae",
    "æ",
    "ß",
    "ss",
    "ch",
    "Ch",
    "ll",
    "i",
    "İ",
    "ı",
    " ",
    "\u00a0",
    "\0",
    "\u00ad",
  ];
  const texts = [...new Set(["", ...pieces, ...pieces.flatMap((a) => ["a", "s", " ", "\0"].map((b) => a + b))])];
  await stack.sql("CREATE TABLE t (id INT, v VARCHAR(9) CHARSET utf8mb4); INSERT INTO t VALUES ?", [
    texts.map((value, id) => [id, value]),
  ]);
  const weights = new Weights((work) => work(session));
  const collations = await session.query<{ Collation: string }>("SHOW COLLATION WHERE Charset = 'utf8mb4'");
  const names = collations.map(({ Collation }) => Collation);

  for (const collation of mysql.flavor === "mariadb"
    ? [...names, "utf8mb4_uca1400_as_cs", "utf8mb4_uca1400_ai_ci"]
    : names) {
    const folded = await weights.fold({ charset: "utf8mb4", collation }, texts);
    const equal = await session.query<{ a: number; b: number }>(
      `SELECT x.id AS a, y.id AS b FROM t x, t y WHERE x.id < y.id AND x.v COLLATE ${collation} = y.v COLLATE ${collation}`,
    );
    const apart = equal.filter(({ a, b }) => folded[a] !== folded[b]).map(({ a, b }) => [texts[a], texts[b]]);
    expect(apart, collation).toEqual([]);
    expect(new Set(folded).size, collation).toBeGreaterThan(10);
  }
});
