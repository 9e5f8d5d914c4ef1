// What the model of MySQL answers to each statement that the core sends. An unknown statement ends the run.
import type { BinlogFile, MysqlServer } from "./mysql-server.ts";
import { REBUILT_CACHES } from "./rebuilt-caches.ts";
import {
  CACHES,
  type Cache,
  DATABASE,
  type Row,
  shopsOfFamily,
  type TableName,
  type TableState,
  TRIGGER,
} from "./shop.ts";

export type Rows = Record<string, string | number | null>[];

/** A statement that must wait. It gives its rows once `attempt` does, or `onTimeout` after the limit. */
export interface Waiting {
  readonly attempt: () => Rows | undefined;
  readonly limitMs: number;
  readonly onTimeout: Rows | Error;
}

export type Result = Rows | Waiting | Error;

export function mysqlError(errno: number, message: string): Error {
  return Object.assign(new Error(message), { errno, sqlState: "HY000" });
}

type Handler = (server: MysqlServer, values: readonly string[], match: RegExpExecArray) => Result;

const SETTINGS = {
  log_bin: "ON",
  binlog_format: "ROW",
  binlog_row_image: "FULL",
  gtid_mode: "ON",
  sync_binlog: "1",
  innodb_flush_log_at_trx_commit: "1",
  log_replica_updates: "ON",
};

const tableOf = (server: MysqlServer, name = ""): TableState | undefined => server.visibleData[name as TableName];

const INDEXED: Readonly<Record<string, readonly string[]>> = { shop: ["kind_id"], kind: ["family_id"] };

function lookedUp({ lookupMs }: MysqlServer, column: string, shops: readonly Row[]): Result {
  const rows = shops.map(({ id }) => ({ [column]: id }));
  return lookupMs > 0 ? { attempt: () => undefined, limitMs: lookupMs, onTimeout: rows } : rows;
}

const HANDLERS: readonly [RegExp, Handler][] = [
  [/^SET /, () => []],
  [/^SELECT SUM\(CRC32/, () => [{ checksum: "0" }]],
  [
    /^SELECT (IF\(@@global.gtid_mode|@@global.read_only)/,
    (server) => [
      {
        gtids: server.gtids(server.executed),
        readOnly: Number(server.readOnly),
        innodbReadOnly: 0,
        unlogged: null,
        durable: 1,
      },
    ],
  ],
  [
    /^SELECT WAIT_FOR_EXECUTED_GTID_SET\(\?, ([\d.]+)/,
    (server, [gtids = ""], [, seconds]) => ({
      attempt: () => (server.executed >= server.countIn(gtids) ? [{ timedOut: "0" }] : undefined),
      limitMs: Number(seconds) * 1000,
      onTimeout: [{ timedOut: "1" }],
    }),
  ],
  [
    /^SHOW BINARY LOG STATUS/,
    ({ files }) => {
      const { name, size } = files.at(-1) as BinlogFile;
      return [{ File: name, Position: size, Binlog_Do_DB: "", Binlog_Ignore_DB: "" }];
    },
  ],
  [
    /^SELECT DISTINCT \* FROM \(SELECT t0.`id` AS `(\w+)` FROM `db`.`shop` AS t0 WHERE t0.`kind_id` = \?\s\)/,
    (server, [kind], [, name = ""]) =>
      lookedUp(
        server,
        name,
        server.visibleData.shop.rows.filter((row) => row.kind_id === Number(kind)),
      ),
  ],
  [
    /^SELECT DISTINCT \* FROM \(SELECT t\d.`id` AS `(\w+)` FROM .*`shop`.* WHERE .*t\d.`family_id` = \?/,
    (server, [family], [, name = ""]) => lookedUp(server, name, shopsOfFamily(server.visibleData, Number(family))),
  ],
  [
    /^SHOW GLOBAL VARIABLES/,
    () => Object.entries(SETTINGS).map(([Variable_name, Value]) => ({ Variable_name, Value })),
  ],
  [/^SELECT @@global.log_replica_updates/, () => [{ logs: 1 }]],
  [/^SHOW BINARY LOGS/, ({ files }) => files.map(({ name, size }) => ({ Log_name: name, File_size: size }))],
  [
    /^SHOW BINLOG EVENTS IN '(.*)'/,
    (server, _, [, name]) => [
      { Event_type: "Previous_gtids", Info: server.gtids(server.files.find((file) => file.name === name)?.after ?? 0) },
    ],
  ],
  [
    /^SELECT GTID_SUBSET/,
    (server, [some = "", all = ""]) => [{ logged: Number(server.countIn(some) <= server.countIn(all)) }],
  ],
  [
    /^SELECT 1 FROM `\w+`.`(\w+)`/,
    (server, _, [, name]) => (tableOf(server, name) ? [] : mysqlError(1146, "No such table")),
  ],
  [/^SELECT DATABASE\(\)/, () => [{ db: DATABASE }]],
  [
    /^SELECT CONCAT_WS\(',', (NULLIF\(@@global.gtid_owned, ''\), )?@@global.gtid_executed\)/,
    (server, _, [, withOwned]) => [
      { gtids: [withOwned && server.ownedGtids, server.gtids(server.executed)].filter(Boolean).join(",") },
    ],
  ],
  [/^SELECT @@global.gtid_owned/, ({ ownedGtids }) => [{ owned: ownedGtids }]],
  [
    /^SHOW GRANTS/,
    ({ showsTriggers }) => [
      { grants: `GRANT SELECT${showsTriggers ? ", TRIGGER" : ""} ON \`${DATABASE}\`.* TO cachetail` },
    ],
  ],
  [/^SELECT ROUTINE_SCHEMA/, () => []],
  [/^SELECT TRIGGER_NAME/, () => [{ name: TRIGGER.name, owner: TRIGGER.table }]],
  [/^SHOW CREATE TRIGGER/, () => [{ "SQL Original Statement": TRIGGER.sql }]],
  [/^SELECT TABLE_NAME AS name FROM information_schema.VIEWS/, () => []],
  [/^SELECT TABLE_NAME AS name FROM information_schema.TABLES .* LIKE '%partitioned%'/, () => []],
  [/^SELECT TABLE_NAME AS name, VIEW_DEFINITION/, () => [{ name: null, text: null }]],
  [
    /^SELECT TABLE_NAME AS owner, COLUMN_NAME/,
    ({ visibleData }) =>
      Object.entries(visibleData).map(([owner, { columns }]) => ({
        owner,
        name: "id",
        position: columns.indexOf("id") + 1,
        dataType: "int",
        columnType: "int",
        keyKind: "PRI",
        extra: "",
      })),
  ],
  [
    /^SHOW INDEX FROM `db`.`(\w+)`/,
    (_, __, [, table = ""]) =>
      ["id", ...(INDEXED[table] ?? [])].map((name) => ({
        Key_name: name,
        Column_name: name,
        Index_type: "BTREE",
      })),
  ],
  [
    /^SELECT TABLE_TYPE/,
    (server, [, name]) => (tableOf(server, name) ? [{ type: "BASE TABLE", engine: "InnoDB" }] : []),
  ],
  [
    /^SELECT COLUMN_NAME/,
    (server, [, table]) =>
      (tableOf(server, table)?.columns ?? []).map((name) => ({
        name,
        dataType: "int",
        columnType: "int",
        charset: null,
        collation: null,
        extra: "",
        expression: "",
      })),
  ],
  [
    /^SHOW CREATE TABLE `db`.`(\w+)`/,
    (_, __, [, name]) => [{ "Create Table": `CREATE TABLE \`${name}\` (\n  PRIMARY KEY (id)\n)` }],
  ],
  [/^SELECT COUNT\(\*\) AS n FROM `db`.`shop`/, ({ visibleData }) => [{ n: visibleData.shop.rows.length }]],
  [
    /^SELECT DISTINCT (`\w+` AS `key 0`.*) FROM `db`.`shop`/,
    ({ visibleData }, _, [, list = ""]) => {
      const columns = [...list.matchAll(/`(\w+)` AS/g)].map(([, name = ""]) => name);
      const keys = visibleData.shop.rows.map((row) =>
        Object.fromEntries(columns.map((name, at) => [`key ${at}`, row[name] ?? 0])),
      );
      return [...new Map(keys.map((key) => [JSON.stringify(key), key])).values()];
    },
  ],
  [
    /^SELECT \* FROM \((.*)\n\) AS collection WHERE `member` IN /,
    (server, [kind = "", ...members], [, query = ""]) =>
      (execute(server, query, [kind]) as Rows).filter(({ member }) => members.includes(String(member))),
  ],
];

const CACHE_BY_SQL = new Map(
  [...CACHES, ...REBUILT_CACHES].map((cache) => [cache.settings.query.replaceAll(/:\w+/g, "?"), cache]),
);

export function cacheOfSql(sql: string): Cache | undefined {
  return CACHE_BY_SQL.get(sql);
}

export function execute(server: MysqlServer, sql: string, values: readonly string[]): Result {
  const cache = cacheOfSql(sql);
  if (cache) {
    const rows = cache.select(server.visibleData, values.map(Number));
    return rows.map((row) => Object.fromEntries(cache.columns.map((name, index) => [name, row[index] ?? null])));
  }
  const withoutHints = sql.replace(/\/\*\+.*?\*\/ /, "");
  for (const [pattern, handler] of HANDLERS) {
    const match = pattern.exec(withoutHints);
    if (match) return handler(server, values, match);
  }
  throw new Error(`The model of MySQL does not know this statement: ${sql}`);
}
