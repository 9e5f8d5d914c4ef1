// Asks MySQL for all that decides a session's replies. Global defaults and `init_connect` set these too, so they cannot
// be inferred from the client's statements.

import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type Identity, serverIdSql } from "../../../drivers/mysql/session.ts";
import { type Dialect, dialectOf, type ServerVersion } from "../../../sql/dialect.ts";
import type { Login, Reply } from "../conversation.ts";
import { rowsOf } from "./own-commands.ts";

export interface Settings {
  /** The same for two sessions only if they have the same account, roles, database, variables and framing. */
  readonly fingerprint: string;
  /** Whether the server's `init_connect` does more than set variables, and so may have created a temporary table. */
  readonly initRunsCode: boolean;
  /** False if a setting makes replies depend on more than that, or gives SQL a meaning that the analysis lacks. */
  readonly allowCaching: boolean;
  /** False under `sql_select_limit=0`. */
  readonly allowsRows: boolean;
  /** Whether COMMIT and ROLLBACK do no more than end the transaction, and say no more than that. */
  readonly endsPlainly: boolean;
  /** With one character for each byte. "" for none. */
  readonly database: string;
  readonly dialect: Dialect;
  /** How many bytes a character in its statements may have and still reach MySQL as the same UTF-8. */
  readonly utf8Bytes: 1 | 3 | 4;
  readonly server: Identity;
  /** The server's clock when they were asked for, in the seconds of `server.boot`. */
  readonly askedAt: number;
  readonly idleTimeoutMs: number;
  /** The same for sessions that get the same bytes from SHOW GRANTS. */
  readonly grantee: string;
  /** The name of its account, without the host. Undefined if it has an active role. */
  readonly userWithoutRoles: string | undefined;
  /** As the variables were when they were asked for. The client's own SETs are followed from there. */
  readonly autocommit: boolean;
  readonly logsWrites: boolean;
  /** Those of its next transaction. They do not change a reply, so they are not in the fingerprint. */
  isolation: string;
  readOnly: boolean;
}

/** These can change a reply or refuse a query, whether or not the session has set them. */
const VARIABLES = `collation_connection time_zone lc_time_names default_week_format
  div_precision_increment group_concat_max_len max_sort_length max_allowed_packet max_join_size
  sql_big_selects sql_safe_updates sql_buffer_result sql_notes optimizer_switch
  session_track_system_variables session_track_state_change`.split(/\s+/);
const MYSQL_8_VARIABLES = ["default_collation_for_utf8mb4", "windowing_use_high_precision", "cte_max_recursion_depth"];
const MARIADB_VARIABLES = ["old_mode", "system_versioning_asof"];
/** A limit of 0 is none. */
const MARIADB_IDLE_SECONDS = `LEAST(@@wait_timeout, COALESCE(NULLIF(@@idle_readonly_transaction_timeout, 0),
  NULLIF(@@idle_transaction_timeout, 0), @@wait_timeout))`;
const UNFOLLOWED_MODES = /PAD_CHAR_TO_FULL_LENGTH|EMPTY_STRING_IS_NULL|ORACLE/;
/** With these words, `init_connect` could lock tables or set the level of one transaction, which no variable shows. */
const UNFOLLOWED_INIT = /\b(CALL|EXECUTE|LOCK|SET\s+TRANSACTION)\b|@@(tx|transaction)_/i;

export interface SettingsQuery {
  readonly sql: string;
  read(reply: Reply): Settings;
}

/** A client that connects for each request needs the same query each time. */
const queries = new LRUCache<string, SettingsQuery>({ max: 100 });

/** `alsoSet` has the names of the variables that the session has set. */
export function settingsQuery(login: Login, alsoSet: ReadonlySet<string>): SettingsQuery {
  const key = [login.serverVersion, login.capabilities, login.extendedCapabilities, ...alsoSet].join("\0");
  const query = queries.get(key) ?? makeQuery(login, alsoSet);
  queries.set(key, query);
  return query;
}

function makeQuery(login: Login, alsoSet: Iterable<string>): SettingsQuery {
  const { id, mariadb } = dialectOf("", login.serverVersion).server as ServerVersion;
  const transaction = id >= (mariadb ? 110_100 : 50_720) ? "transaction" : "tx";
  const ofConnection = {
    serverId: serverIdSql(mariadb),
    // It is built on the server's start time, and takes far less time to read than the uptime.
    boot: "(UUID_SHORT() >> 24) & 4294967295",
    now: "UNIX_TIMESTAMP()",
    isolation: `@@${transaction}_isolation`,
    readOnly: `@@${transaction}_read_only + 0`,
    idleSeconds: mariadb ? MARIADB_IDLE_SECONDS : "@@wait_timeout",
    autocommit: "@@autocommit + 0",
    logsWrites: "@@sql_log_bin + 0",
  };
  const ofReplies = {
    account: "CURRENT_USER()",
    roles: mariadb || id >= 80_000 ? "CURRENT_ROLE()" : "NULL",
    database: "DATABASE()",
    sqlMode: "@@sql_mode",
    clientCharset: "@@character_set_client",
    connectionCharset: "@@character_set_connection",
    resultsCharset: "@@character_set_results",
    autoIsNull: "@@sql_auto_is_null + 0",
    tracking: "@@session_track_transaction_info",
    selectLimit: "@@sql_select_limit",
    completion: "@@completion_type",
    trackedGtids: mariadb ? "NULL" : "@@session_track_gtids",
    init: "@@global.init_connect",
  };
  const ofVersion = id < 80_000 ? [] : MYSQL_8_VARIABLES;
  const others = [...new Set([...VARIABLES, ...(mariadb ? MARIADB_VARIABLES : ofVersion), ...alsoSet])].sort();
  const named = { ...ofConnection, ...ofReplies };
  const columns = [...Object.values(named), ...others.map((name) => `@@${name}`)];
  return {
    // As bytes, the values are not turned into `character_set_results`. The LIMIT overrides `sql_select_limit`.
    sql: `SELECT ${columns.map((column) => `CAST(${column} AS BINARY) AS v`).join(", ")} LIMIT 1`,
    read(reply) {
      const values = rowsOf(reply)[0] ?? [];
      const row = Object.fromEntries(Object.keys(named).map((name, at) => [name, values[at]])) as typeof named;
      const deciding = [
        login.capabilities,
        login.extendedCapabilities,
        others,
        values.slice(Object.keys(ofConnection).length),
      ];
      return {
        fingerprint: hash("sha256", JSON.stringify(deciding), "base64url").slice(0, 22),
        initRunsCode: row.init.split(";").some((statement) => !/^\s*(SET\s[^(]*)?$/i.test(statement)),
        allowCaching:
          row.autoIsNull === "0" &&
          row.tracking === "OFF" &&
          !UNFOLLOWED_MODES.test(row.sqlMode) &&
          !UNFOLLOWED_INIT.test(row.init) &&
          // In this character set some ASCII bytes are other letters.
          ![row.clientCharset, row.connectionCharset].includes("swe7"),
        allowsRows: row.selectLimit !== "0",
        endsPlainly: row.completion === "NO_CHAIN" && row.trackedGtids !== "ALL_GTIDS",
        database: row.database,
        dialect: dialectOf(row.sqlMode, login.serverVersion),
        utf8Bytes: utf8BytesOf([row.clientCharset, row.connectionCharset]),
        server: { id: row.serverId, boot: Number(row.boot) },
        askedAt: Number(row.now),
        idleTimeoutMs: Number(row.idleSeconds) * 1000,
        grantee: JSON.stringify([row.serverId, row.boot, row.account, row.roles]),
        userWithoutRoles: (mariadb ? !row.roles : !row.roles || row.roles === "NONE")
          ? row.account.slice(0, row.account.lastIndexOf("@"))
          : undefined,
        autocommit: row.autocommit === "1",
        logsWrites: row.logsWrites === "1",
        isolation: row.isolation,
        readOnly: row.readOnly === "1",
      };
    },
  };
}

function utf8BytesOf(charsets: readonly string[]): Settings["utf8Bytes"] {
  if (charsets.every((charset) => charset === "utf8mb4")) return 4;
  return charsets.every((charset) => charset.startsWith("utf8")) ? 3 : 1;
}

/**
 * Whether the session's connection leads to this run of this server. The start time that a session reads gains a second
 * for each 16 million calls of `UUID_SHORT`, so it stays near the true one. That of a later run is nearer to the present,
 * for as long as the tailed run is still trusted.
 */
export function reaches({ server, askedAt }: Settings, tailed: Identity): boolean {
  const lateBy = server.boot - tailed.boot;
  return server.id === tailed.id && (lateBy === 0 || (lateBy > 0 && lateBy < askedAt - server.boot));
}
