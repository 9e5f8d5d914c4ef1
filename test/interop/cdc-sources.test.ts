import { afterAll, beforeAll, describe, expect, onTestFailed, onTestFinished, test } from "vitest";
import type { CdcFormat } from "../../src/config/config.ts";
import type { Cell } from "../../src/schema/change.ts";
import type { Column, Table } from "../../src/schema/table.ts";
import { debezium } from "../../src/source/cdc/debezium.ts";
import { maxwell } from "../../src/source/cdc/maxwell.ts";
import type { Settings } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { startKafka } from "../support/servers/kafka.ts";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { startStack } from "../support/stack.ts";
import { TYPES, TYPES_CHANGES, TYPES_SCHEMA } from "./column-types.ts";
import { KEY_VALUES, type PeerName } from "./key-values.ts";
import { type Peer, startPeer } from "./peers.ts";

const kafka = await startKafka();
afterAll(kafka.stop);

const PEERS: [PeerName, CdcFormat][] = [
  ["Canal", "canal"],
  ["Canal in GBK", "canal"],
  ["Maxwell", "maxwell"],
  ["Debezium", "debezium"],
];

/** It has no second delete, which would flush again a second after the start and so hide a stale entry. */
function cacheOn(table: string, column: string): Settings {
  const query = `SELECT n FROM ${table} WHERE ${column} = :v`;
  return { name: table, key: `${table}:{v}`, query, secondDelete: false };
}

/** `%app` is the watched database, and `%archive` another. Each leaves `n` of item 1 at 2. */
const SWAPS = [
  "RENAME TABLE item TO %archive.item_old, item_new TO item",
  "RENAME TABLE %archive.spare TO %archive.moved, item TO item_old, item_new TO item",
  "DROP TABLE %archive.spare, item; CREATE TABLE item (id INT PRIMARY KEY, n INT); INSERT INTO item VALUES (2, 0), (1, 2)",
  "USE %archive; RENAME TABLE %app.item TO item_old, %app.item_new TO %app.item; USE %app",
];

/** The character sets for which Maxwell finds no table in Java, and stops. */
const UNKNOWN_TO_MAXWELL = "armscii8 dec8 eucjpms geostd8 hp8 keybcs2 koi8r koi8u latin7 macce swe7 utf16le".split(" ");

describe.for(PEERS)("with a real %s as the source", ([name, format]) => {
  let mysql: MysqlServer;
  let peer: Peer;
  beforeAll(async () => {
    // The Maxwell that Maven has is older than MySQL 8.
    mysql = await startMysql({ flavor: format === "debezium" ? "8.4" : "5.7" });
    peer = await startPeer(name, mysql);
    return () => peer.stop().then(mysql.stop);
  });

  async function start(schema: string, caches: Settings[]) {
    const stack = await startStack(mysql, { schema, caches });
    onTestFailed(() => console.error(stack.diagnostics()));
    onTestFinished(stack.stop);
    const topic = await kafka.topic();
    await peer.newMessages();
    const proxy = await stack.embed({
      mysql: { timeZone: "+00:00" },
      kafka: { brokers: kafka.brokers, consume: { format, topics: topic } },
    });
    let sent = 0;
    /** Runs the statements, and waits until cachetail has handled the program's messages for them. */
    async function write(sql: string): Promise<void> {
      await stack.sql(sql);
      const messages = await peer.newMessages();
      await kafka.send(topic, messages);
      sent += messages.length;
      await eventually(async () =>
        expect((await proxy.get("/v1/status")).body).toMatchObject({ checkpoint: `${topic}:0@${sent}` }),
      );
      // Either would flush every cache, and so hide a key that was missed.
      for (const reason of ["unreadable-message", "checkpoint-lost"])
        expect(await proxy.metric("cachetail_flushes_total", { cache: "beacon", reason }), reason).toBe(0);
    }
    return { stack, proxy, write };
  }

  test("no value of a key stays stale, and only those that its messages do not tell flush", async () => {
    // Each value has a table and a cache to itself, or the flush for one would cover for another.
    const cases = KEY_VALUES.map((known, index) => ({
      ...known,
      table: `t${index}`,
      label: `${known.type} ${known.value}`,
    }));
    const tables = cases.map(
      ({ table, type, value }) => `CREATE TABLE ${table} (v ${type}, n INT); INSERT INTO ${table} VALUES (${value}, 1)`,
    );
    const { stack, proxy, write } = await start(
      `SET sql_mode = '', time_zone = '+00:00'; ${tables.join(";")}`,
      cases.map(({ table }) => cacheOn(table, "v")),
    );
    const keys = new Map<string, string>();
    for (const { table, type } of cases) {
      const spelt = /BINARY|BLOB/.test(type) ? "HEX(v)" : type.startsWith("BIT") ? "v + 0" : "v";
      const [row] = await stack.sql<{ v: string }>(`SELECT CAST(${spelt} AS CHAR) AS v FROM ${table}`);
      keys.set(table, row?.v ?? "");
      expect((await proxy.warm(table, row?.v ?? "")).body, table).toEqual({ n: 1 });
    }
    await write(cases.map(({ table }) => `UPDATE ${table} SET n = 2`).join(";"));

    const found: Record<string, string> = {};
    for (const { table, label } of cases) {
      const { text } = await proxy.warm(table, keys.get(table) ?? "");
      const flushes = await proxy.metric("cachetail_flushes_total", { cache: table, reason: "partial-row" });
      found[label] = JSON.parse(text).n !== 2 ? "stale" : flushes > 0 ? "flush" : "exact";
    }
    expect(found).toEqual(
      Object.fromEntries(cases.map(({ label, flushedBy }) => [label, flushedBy.includes(name) ? "flush" : "exact"])),
    );
  });

  // Canal's character set has no bearing on the rest.
  if (name === "Canal in GBK") return;

  /** Item 1 and other 1 are cached with an `n` of 1. */
  async function startItems() {
    const tables = Object.entries({ item: 1, item_new: 2, other: 1 }).map(
      ([table, n]) => `CREATE TABLE ${table} (id INT PRIMARY KEY, n INT); INSERT INTO ${table} VALUES (1, ${n})`,
    );
    const byN = { name: "by-n", key: "n:{n}", query: "SELECT id FROM item WHERE n = :n", secondDelete: false };
    const { stack, proxy, write } = await start(tables.join(";"), [cacheOn("item", "id"), cacheOn("other", "id"), byN]);
    const named = (sql: string): string =>
      sql.replaceAll("%app", stack.name).replaceAll("%archive", `${stack.name}_archive`);
    await write(named("CREATE DATABASE %archive; CREATE TABLE %archive.spare (id INT)"));
    for (const cache of ["item", "other", "by-n"]) await proxy.warm(cache, 1);
    return { proxy, write: (sql: string) => write(named(sql)) };
  }

  test.for(SWAPS)("only the table's caches are flushed by %s", async (sql) => {
    const { proxy, write } = await startItems();
    await write(sql);
    expect((await proxy.warm("item", 1)).body).toEqual({ n: 2 });
    expect(await proxy.metric("cachetail_flushes_total", { cache: "item", reason: "ddl" })).toBeGreaterThan(0);
    expect((await proxy.read("other", 1)).outcome).toBe("hit");
  });

  test("a table that is moved to another database is flushed at once", async () => {
    const { proxy, write } = await startItems();
    await write("ALTER TABLE item RENAME %archive.item_old");
    expect(await proxy.metric("cachetail_flushes_total", { cache: "item", reason: "ddl" })).toBe(1);
  });

  test("DDL on another database's table of the same name flushes nothing", async () => {
    const { proxy, write } = await startItems();
    await write(`USE %archive; CREATE TABLE item (id INT); ALTER TABLE item ADD price DECIMAL(3,1) DEFAULT 1.5;
      USE %app; ALTER TABLE %archive.item ADD n INT; DROP TABLE %archive.item`);
    expect((await proxy.read("item", 1)).outcome).toBe("hit");
  });

  test("a write that is logged with its text gives only its keys", async () => {
    const { proxy, write } = await startItems();
    await write("SET binlog_rows_query_log_events = ON; UPDATE item SET n = 2");
    expect((await proxy.warm("item", 1)).body).toEqual({ n: 2 });
    expect((await proxy.read("other", 1)).outcome).toBe("hit");
  });

  // Debezium stops at such a row.
  test.runIf(format !== "debezium")("an update that is logged without its old values flushes", async () => {
    const { proxy, write } = await startItems();
    await write("SET binlog_row_image = MINIMAL; UPDATE item SET n = 2");
    expect((await proxy.warm("by-n", 1)).status).toBe(404);
  });

  // The others do not pass it on.
  test.runIf(format === "canal")("a write that is logged as a statement on two databases flushes", async () => {
    const { proxy, write } = await startItems();
    await write(
      "INSERT INTO %archive.spare VALUES (1); SET binlog_format = STATEMENT; UPDATE %archive.spare, item SET n = 2",
    );
    expect((await proxy.warm("item", 1)).body).toEqual({ n: 2 });
  });

  test.runIf(format === "canal")("what cachetail publishes for a row is what Canal publishes", async () => {
    const stack = await startStack(mysql, { schema: TYPES_SCHEMA, caches: [] });
    onTestFinished(stack.stop);
    const topic = await kafka.topic();
    const publish = { canal: topic, tables: "types" };
    const proxy = await stack.embed({ mysql: { timeZone: "+08:00" }, kafka: { brokers: kafka.brokers, publish } });
    await peer.newMessages();
    await stack.sql(TYPES_CHANGES);
    await proxy.caughtUp();
    // Canal garbles text that is not UTF-8, cuts the padding off a BINARY, and misspells dates and bytes inside JSON.
    const wrongInCanal = TYPES.filter(({ type }) => /CHARSET|^BINARY|JSON/.test(type)).map(({ name }) => name);
    const ignored = new Set(["ts", "gtid", ...wrongInCanal]);
    const comparable = (texts: string[]) =>
      texts
        .map((text) => JSON.parse(text, (field, value) => (ignored.has(field) ? undefined : value)))
        .filter(({ table }) => table === "types")
        // Canal's code for a type goes by the new value alone, and for a NULL by the binlog. So only the first is compared.
        .map((message, index) => ({ ...message, id: undefined, sqlType: index === 0 && message.sqlType }));
    const ours = comparable(await kafka.messages(topic));
    expect(ours).toHaveLength(5);
    expect(ours).toEqual(comparable(await peer.newMessages()));
  });

  test.runIf(format !== "canal")("no character that it decodes otherwise than MySQL is taken for a key", async () => {
    const charsets = (await mysql.sql<{ Charset: string }>("SHOW CHARSET"))
      .map((row) => row.Charset)
      .filter((charset) => charset !== "binary" && !(format === "maxwell" && UNKNOWN_TO_MAXWELL.includes(charset)));
    // Two line breaks part them, since a decoder that meets a byte it does not know may swallow the next.
    const all = Array.from({ length: 0xfffd }, (_, code) => String.fromCharCode(code)).filter((character) =>
      /[^\p{Cc}\p{Cs}]/u.test(character),
    );
    await mysql.sql("CREATE DATABASE app_text");
    const disagreements: string[] = [];
    for (const charset of charsets) {
      const table = `app_text.t_${charset}`;
      const results = await mysql.sql<{ v: string }[]>(
        `SET sql_mode = ''; CREATE TABLE ${table} (v MEDIUMTEXT CHARSET ${charset});
         INSERT INTO ${table} VALUES (?); SELECT v FROM ${table}`,
        [all.join("\n\n")],
      );
      const held = results.at(-1)?.[0]?.v.split("\n\n") ?? [];
      const message = JSON.parse((await peer.newMessages()).find((text) => text.includes('"v":"')) ?? "");
      const row = message.data ?? message.payload.after;
      const given: string[] = row.v.split("\n\n");
      expect(given, charset).toHaveLength(all.length);
      for (const [index, text] of given.entries()) {
        if (text === held[index]) continue;
        disagreements.push(charset);
        row.v = text;
        expect(textIn(format, message, charset), `${held[index]} in ${charset}`).toBeUndefined();
      }
    }
    expect(disagreements).toContain("gbk");
  });
});

/** What cachetail takes from an inserted row for its column `v`. */
function textIn(format: CdcFormat, message: Record<string, unknown>, charset: string): Cell {
  const column = { name: "v", type: { kind: "text", charset } } as Column;
  const [change] = (format === "maxwell" ? maxwell : debezium)(message, "").changes;
  const rows = change?.kind === "rows" ? change.read({} as Table) : "";
  if (typeof rows === "string") throw new Error("The message has no rows.");
  return rows[0]?.images[0]?.(column);
}
