import { isLoopback } from "./address.ts";
import type { Config, SqlConfig } from "./config.ts";
import type { Settings } from "./read-settings.ts";
import { readListenerTls } from "./tls.ts";

/** The cache that holds the listener's entries, under the name by which operators know it. */
export const SQL_CACHE = "sql";

/** The caches of the config, and the listener's if it is on. */
export function cacheNamesOf({ caches, sql }: Config): string[] {
  return [...caches.map(({ name }) => name), ...(sql ? [SQL_CACHE] : [])];
}

/** Undefined when the MySQL listener is off. */
export function readSql(settings: Settings): SqlConfig | undefined {
  const { values, given, at } = settings;
  const { listen, users, consistency, ttl, never = [], readOnlyTransactions, observe, maxConnections } = values.sql;
  const { lendCertificateTo, stepAside, drain } = values.sql;
  const tls = readListenerTls(settings, "sql");
  if (!given.has("sql.listen") && [...given].some((name) => name.startsWith("sql."))) {
    at("sql.listen").missing('"listen" is required.', 'Add it, as in listen: 127.0.0.1:7406, or remove "sql".');
  }
  if (!listen) return undefined;
  if (!isLoopback(listen.host) && !given.has("sql.users")) {
    const message =
      "The address is not loopback and sql.users is not set. MySQL sees cachetail's address and not the client's, so whoever reaches it could log in to an account that is meant for this host alone.";
    at("sql.listen").error("config-open-listener", message, "List the accounts that may log in, as in users: [app].");
  }
  if (lendCertificateTo && !given.has("mysql.tls.cert")) {
    const fix = 'Give mysql.tls a "cert" and a "key", or remove this setting.';
    at("sql.lendCertificateTo").conflict("mysql.tls has no client certificate to lend.", fix);
  }
  if (given.has("kafka.consume.format") || given.has("kafka.consume.topics")) {
    const message = "The MySQL listener needs the binlog itself, and kafka.consume takes changes from Kafka.";
    at("sql.listen").conflict(message, 'Remove "sql" or kafka.consume.');
  }
  return {
    listen,
    tls,
    users,
    lendCertificateTo,
    consistency,
    ttlMs: ttl,
    never: never.map(({ database = "*", name }) => ({ database, name })),
    readOnlyTransactions,
    observe,
    stepAside,
    drainMs: drain,
    maxConnections,
  } as SqlConfig;
}
