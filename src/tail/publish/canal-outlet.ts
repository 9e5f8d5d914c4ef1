import { LiveCatalog } from "../../database/catalog.ts";
import { readUniqueKeys } from "../../database/unique-keys.ts";
import { MAX_MESSAGE_BYTES, type Outgoing, type Producer } from "../../drivers/kafka/producer.ts";
import { isAboutValue, messageWithoutValues } from "../../runtime/problem.ts";
import type { Cell, Change, Image, Row, RowsChange, StatementChange } from "../../schema/change.ts";
import { classify } from "../../schema/statements/classify.ts";
import { type Column, displayName, type Table, type TableName, tableId, tablePattern } from "../../schema/table.ts";
import { RowsEvent } from "../../source/binlog/rows-event.ts";
import { keyword, tokenize } from "../../sql/tokens.ts";
import { canalText, jdbcType } from "./canal-values.ts";
import type { Outlet, OutletParts } from "./outlet.ts";

const DDL_TYPES: Readonly<Record<string, string>> = {
  CREATE: "CREATE",
  ALTER: "ALTER",
  DROP: "ERASE",
  TRUNCATE: "TRUNCATE",
  RENAME: "RENAME",
};
const DML_TYPES: Readonly<Record<string, string>> = {
  INSERT: "INSERT",
  REPLACE: "INSERT",
  LOAD: "INSERT",
  DELETE: "DELETE",
};
const MAX_SQL_LENGTH = 100_000;

/** What differs between the kinds of message. */
interface Fields {
  readonly type: string;
  readonly isDdl?: boolean;
  readonly sql?: string;
  readonly data?: readonly Cells[];
  readonly old?: readonly Cells[] | null;
  readonly pkNames?: readonly string[] | null;
  readonly mysqlType?: Readonly<Record<string, string>>;
  readonly sqlType?: Readonly<Record<string, number>>;
}

interface KnownTable {
  readonly table: Table;
  /** The fields that all messages about this table share. */
  readonly about: Pick<Fields, "mysqlType" | "pkNames">;
}

type Cells = Readonly<Record<string, Cell>>;

/**
 * Picks the JDBC type of a column in one message. Consumers convert the old and the new value by this one type, so if
 * either needs a wider type than usual, that one is used.
 */
function widestType(column: Column, data: Cells, old: Cells | undefined): number {
  const usualType = jdbcType(column, null);
  const oldType = jdbcType(column, old && Object.hasOwn(old, column.name) ? old[column.name] : null);
  return oldType === usualType ? jdbcType(column, data[column.name]) : oldType;
}

function estimateBytes(change: Change): number {
  if (change instanceof RowsEvent) {
    const [, rowsEvent] = change.events;
    return rowsEvent.length;
  }
  return change.kind === "statement" ? change.sql.length : 1;
}

/**
 * Publishes changes as Canal's flat JSON. All messages of a table go to one partition, so they stay in order even
 * across a change of a primary key or DDL. Rows that cannot be decoded become a message with no `data`.
 */
export class CanalOutlet implements Outlet {
  bytes = 0;
  readonly #producer: Producer;
  readonly #topic: string;
  readonly #patterns: readonly Pick<RegExp, "test">[];
  readonly #parts: OutletParts;
  /**
   * The columns of each published table. They are read again after each DDL statement, from the live schema, which may
   * by then be ahead of the binlog.
   */
  readonly #tables = new Map<string, KnownTable>();
  readonly #changes: Change[] = [];
  #batch = 0;

  private constructor(producer: Producer, topic: string, tables: readonly TableName[], parts: OutletParts) {
    this.#producer = producer;
    this.#topic = topic;
    this.#patterns = tables.map(tablePattern);
    this.#parts = parts;
  }

  static async open(
    producer: Producer,
    topic: string,
    tables: readonly TableName[],
    parts: OutletParts,
  ): Promise<CanalOutlet> {
    const outlet = new CanalOutlet(producer, topic, tables, parts);
    const catalog = await LiveCatalog.open(parts.session);
    for (const pattern of tables) await outlet.#learn(await catalog.matching(pattern), catalog);
    if (parts.start.lost !== undefined)
      outlet.add({ kind: "unknown", reason: "checkpoint-lost", detail: parts.start.lost });
    return outlet;
  }

  add(change: Change): void {
    if (change.kind === "rows" && !this.#wants(change.table)) return;
    this.#changes.push(change);
    this.bytes += estimateBytes(change);
  }

  async send(): Promise<void> {
    const messages: Outgoing[][] = [];
    this.#batch++;
    this.bytes = 0;
    for (const change of this.#changes.splice(0)) messages.push(await this.#messagesOf(change));
    await this.#producer.send(this.#topic, messages.flat());
  }

  async #messagesOf(change: Change): Promise<Outgoing[]> {
    if (change.kind === "unknown") return [this.#incomplete(change, change.detail)];
    try {
      return await (change.kind === "rows" ? this.#rows(change) : this.#statement(change));
    } catch (error) {
      // A value that cannot be decoded would end every run at this change, and so stop the invalidation of all caches.
      if (!isAboutValue(error)) throw error;
      return [this.#incomplete(change, messageWithoutValues(error))];
    }
  }

  #wants(table: TableName): boolean {
    return this.#patterns.some((pattern) => pattern.test(tableId(table)));
  }

  async #learn(names: readonly TableName[], given?: LiveCatalog): Promise<void> {
    const { session } = this.#parts;
    const catalog = given ?? (await LiveCatalog.open(session));
    for (const name of names) {
      const table = await catalog.relation(name);
      this.#tables.delete(displayName(name));
      if (table?.kind !== "table") continue;
      const [key] = await readUniqueKeys(session, table);
      const about = {
        mysqlType: Object.fromEntries(table.columns.map((column) => [column.name, column.columnType])),
        pkNames: key?.primary ? key.columns.map((column) => column.name) : null,
      };
      this.#tables.set(displayName(name), { table, about });
    }
  }

  async #rows(change: RowsChange): Promise<Outgoing[]> {
    const read = (): Row[] | string => {
      const known = this.#tables.get(displayName(change.table));
      return known && change instanceof RowsEvent ? change.read(known.table, canalText) : "schema-mismatch";
    };
    let rows = read();
    if (rows === "schema-mismatch") {
      await this.#learn([change.table]);
      rows = read();
    }
    const known = this.#tables.get(displayName(change.table));
    if (!known || typeof rows === "string")
      return [this.#incomplete(change, typeof rows === "string" ? rows : "schema-mismatch")];
    const { columns } = known.table;
    const cells = (image: Image, wanted: readonly Column[]): Cells =>
      Object.fromEntries(wanted.map((column) => [column.name, image(column)]));
    return rows.map((row) => {
      const [before, after] = row.images as [Image, Image?];
      const data = cells(after ?? before, columns);
      const changedColumns = after ? columns.filter((column) => row.changed(column)) : [];
      const old = after && cells(before, changedColumns);
      const values = [...Object.values(data), ...Object.values(old ?? {})];
      if (values.includes(undefined)) return this.#incomplete(change, "partial-row");
      const message = this.#message(change, change.table, {
        pkNames: known.about.pkNames,
        mysqlType: known.about.mysqlType,
        sqlType: Object.fromEntries(columns.map((column) => [column.name, widestType(column, data, old)])),
        type: change.operation.toUpperCase(),
        data: [data],
        old: old ? [old] : null,
      });
      return Buffer.byteLength(message.value) > MAX_MESSAGE_BYTES
        ? this.#incomplete(change, "a row is too large")
        : message;
    });
  }

  async #statement(change: StatementChange): Promise<Outgoing[]> {
    const statement = classify(change);
    if (statement.kind === "harmless" || statement.kind === "trigger" || statement.kind === "function") return [];
    if (change.sql.length > MAX_SQL_LENGTH) return [this.#incomplete(change, "a statement is too long")];
    const { sql, database } = change;
    const tokens = [...tokenize(sql, change.backslashEscapes)];
    const [verb = "", ...next] = tokens.slice(0, 3).map(keyword);
    if (statement.kind === "write") {
      const named = [...this.#tables.values()].filter(({ table }) =>
        tokens.some(({ text }) => text.toLowerCase() === table.name.toLowerCase()),
      );
      return named.map(({ table }) => this.#message(change, table, { type: DML_TYPES[verb] ?? "UPDATE", sql }));
    }
    if (!("tables" in statement))
      return [this.#message(change, { database, name: "" }, { type: "QUERY", isDdl: true, sql })];
    // `statement.tables` may include words that name no table. A real table existed before the statement, or after it.
    const names = [
      ...new Map(
        statement.tables.filter((name) => this.#wants(name)).map((name) => [displayName(name), name]),
      ).values(),
    ];
    const before = names.filter((name) => this.#tables.has(displayName(name)));
    await this.#learn(names);
    const real = names.filter((name) => before.includes(name) || this.#tables.has(displayName(name)));
    // Canal calls CREATE INDEX "CINDEX", and DROP INDEX "DINDEX".
    const type = next.includes("INDEX") ? `${verb[0]}INDEX` : (DDL_TYPES[verb] ?? "QUERY");
    return (real.length > 0 ? real : names.slice(-1)).map((table) =>
      this.#message(change, table, { type, isDdl: true, sql }),
    );
  }

  /** Makes the message for a change whose rows cannot be published, and logs and counts it. */
  #incomplete(change: Change, why: string): Outgoing {
    const { log, metrics, config } = this.#parts;
    const table = change.kind === "rows" ? change.table : { database: config.mysql.database, name: "" };
    log.warn("a change was published without its rows", { table: table.name, why });
    metrics.incompleteMessages.inc();
    return this.#message(change, table, { type: change.kind === "rows" ? change.operation.toUpperCase() : "QUERY" });
  }

  #message({ transaction }: Change, table: TableName, fields: Fields): Outgoing {
    const ts = this.#parts.clock.wallMs();
    // `es` is the time of the commit, which Canal gives in milliseconds but rounded down to a second.
    const es = Math.floor((transaction?.committedAtMs ?? ts) / 1000) * 1000;
    const gtid = /^[\da-f-]{36}:/.test(transaction?.id ?? "") ? transaction?.id : "";
    const {
      type,
      isDdl = false,
      sql = "",
      data = null,
      old = null,
      pkNames = null,
      mysqlType = null,
      sqlType = null,
    } = fields;
    return {
      key: displayName(table),
      value: JSON.stringify({
        id: this.#batch,
        database: table.database,
        table: table.name,
        es,
        ts,
        gtid,
        isDdl,
        sql,
        data,
        old,
        pkNames,
        mysqlType,
        sqlType,
        type,
      }),
    };
  }
}
