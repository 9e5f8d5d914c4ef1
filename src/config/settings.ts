import { z } from "zod";
import { parseListen, parseMysqlUrl, parseRedisUrl } from "./address.ts";
import {
  asBoolean,
  duration,
  expected,
  flag,
  integer,
  oneOf,
  oneOrMore,
  orFalse,
  parsed,
  sizeUpTo,
  text,
} from "./formats.ts";
import { parseSqlUser } from "./sql-users.ts";
import { parseTable } from "./watch.ts";

export interface Setting<T = unknown> {
  readonly doc: string;
  readonly format: z.ZodType<T>;
  /** It is written as the file would write it, and passes through the same format. */
  readonly default?: string;
  readonly isList?: boolean;
}

export interface Section {
  readonly [name: string]: Setting | Section;
}

function setting<T>(doc: string, format: z.ZodType<T>, fallback?: string): Setting<T> {
  return { doc, format, default: fallback };
}

function list<T>(doc: string, item: z.ZodType<T>): Setting<T[] | undefined> {
  return { doc, format: oneOrMore(item).optional(), isList: true };
}

export const tlsFields = {
  ca: text("a file's path").optional().describe("The certificates to trust, in place of the system's."),
  cert: text("a file's path").optional().describe("A client certificate."),
  key: text("a file's path").optional().describe("The client certificate's private key, not encrypted."),
  verify: oneOf("name", "authority")
    .optional()
    .describe("authority takes a certificate from ca whatever host it names."),
};

/** The keys of the map that may stand in place of `tls: true`. */
export const tlsFiles: Section = Object.fromEntries(
  Object.entries(tlsFields).map(([key, format]) => [key, setting(format.description ?? "", format)]),
);

const filePath = text("a file's path");
const tls = setting(
  "true, or PEM files as { ca, cert, key }. The server's certificate is always verified.",
  z.preprocess(asBoolean, z.boolean("It must be true, false, or a map of ca, cert and key.")).optional(),
);
const socket = setting(
  "The path of a Unix socket, to connect to in place of the URL's host and port.",
  filePath.optional(),
);
const listenerTls = {
  cert: setting("The listener's certificate as a PEM file, with any intermediate ones after it.", filePath.optional()),
  key: setting("The certificate's private key as a PEM file, not encrypted.", filePath.optional()),
};
const address = parsed('a host and a port, such as 127.0.0.1:7480 or "[::1]:7480"', parseListen);
const token = text("a token")
  .regex(/^[!-~]+$/, "It must be printable ASCII with no space or line break, to fit an Authorization header.")
  .optional();
const auth = setting("none allows a listener beyond loopback without a token.", oneOf("none").optional());
// Braces would change the keys' hash tag, and the rest would change the patterns that SCAN is given.
const prefix = text("a prefix").regex(/^[^{}*?[\]\\]+$/, "It may not hold any of { } * ? [ ] \\.");
const topic = text("a topic").regex(
  /^[\w.-]{1,249}$/,
  'A topic has up to 249 ASCII letters, digits, ".", "_" and "-".',
);
const offset = z
  .string(expected("an offset such as +08:00"))
  .regex(
    /^([+-](0\d|1[0-3]):[0-5]\d|\+14:00)$/,
    "It must be an offset from -13:59 to +14:00, such as +08:00, or +00:00 for UTC.",
  );
const mysqlUrl = parsed("a MySQL URL", parseMysqlUrl);
const redisUrl = parsed("a Redis URL", parseRedisUrl);
const sqlUser = parsed("a user's name, such as app or app from 10.0.0.0/8", parseSqlUser);

/** Every key of the file but `caches`. */
export const settings = {
  mysql: {
    url: setting("The primary, as mysql://user:password@host:3306/database.", mysqlUrl),
    socket,
    tls,
    timeZone: setting("The offset in which queries run. Without it, the server's zone.", offset.optional()),
    replicas: list("Replicas that take the fills, each as a URL. They need GTIDs.", mysqlUrl),
    replicaWait: setting(
      "How long a fill waits for a replica before it goes to the primary.",
      duration("1ms", "1m"),
      "250ms",
    ),
    poolSize: setting("The most queries that one process runs at once.", integer(1, 1000), "16"),
    queueLimit: setting(
      "The most queries that may wait for a connection. Further reads get 503.",
      integer(0, 1_000_000),
      "1000",
    ),
    queryTimeout: setting("How long one query may take.", duration("1ms", "1h"), "10s"),
  },
  redis: {
    url: setting("The Redis that holds the caches, as redis://host:6379.", redisUrl),
    socket,
    tls,
    prefix: setting("Starts every key that cachetail keeps for itself.", prefix, "cachetail"),
    cluster: setting("redis.url leads to any node of a Redis Cluster.", flag, "false"),
    sentinel: {
      name: setting("The primary's name. With it, redis.url leads to a Sentinel.", text("a name").optional()),
      nodes: list("More Sentinels, each as host:port.", address),
      password: setting("The Sentinels' own password.", text("a password").optional()),
    },
  },
  queue: {
    url: setting("A Redis of its own for second deletes, for when the first evicts keys.", redisUrl.optional()),
    tls,
  },
  kafka: {
    brokers: list("Brokers to begin with, each as host:port.", address),
    tls,
    sasl: {
      mechanism: setting("How to log in.", oneOf("plain", "scram-sha-256", "scram-sha-512"), "plain"),
      username: setting("The user for SASL.", text("a name").optional()),
      password: setting("The password for SASL.", text("a password").optional()),
    },
    publish: {
      relay: setting("The topic from which other regions take the changes.", topic.optional()),
      canal: setting("The topic for rows as Canal flat JSON.", topic.optional()),
      tables: list(
        "The tables that go to the Canal topic. The default is all of the database.",
        parsed("a table's name", parseTable),
      ),
    },
    consume: {
      format: setting(
        "Take changes from Kafka, in this format, and not from the binlog.",
        oneOf("relay", "canal", "debezium", "maxwell").optional(),
      ),
      topics: list("The topics to read.", topic),
    },
  },
  http: {
    listen: setting("The host and port of the proxy. Port 0 picks a free one.", address, "127.0.0.1:7480"),
    tls: listenerTls,
    token: setting("The bearer token that reads need.", token),
    adminToken: setting("The bearer token that a purge needs. It allows reads too.", token),
    auth,
  },
  resp: {
    listen: setting("The host and port on which the caches are served over the Redis protocol.", address.optional()),
    tls: listenerTls,
    token: setting("The password for AUTH. The default is http.token.", token),
    auth,
  },
  sql: {
    listen: setting("The host and port on which MySQL clients connect.", address.optional()),
    tls: listenerTls,
    users: list(
      "Who may log in, each as app or as app from 10.0.0.0/8 fd00::/8. Required for a listener beyond loopback.",
      sqlUser,
    ),
    lendCertificateTo: list(
      "The users for whom MySQL is shown the client certificate of mysql.tls, written as in sql.users.",
      sqlUser,
    ),
    consistency: setting(
      "Which writes a read must see: those made through cachetail, all, or those older than maxStaleness.",
      oneOf("own-writes", "strong", "bounded"),
      "own-writes",
    ),
    ttl: setting("How long a result lives.", duration("1ms", "365d"), "30m"),
    never: list(
      "Tables whose reads always go to MySQL. A name without a database means that table in any.",
      parsed("a table's name", parseTable),
    ),
    readOnlyTransactions: setting("A READ ONLY transaction gives up its snapshot, for cheaper hits.", flag, "false"),
    stepAside: setting("Only relay a statement while caching it costs more than it saves.", flag, "true"),
    observe: setting("Cache nothing, and report what would have been cached.", flag, "false"),
    drain: setting(
      "After SIGTERM, how long connections get to leave at a moment when no statement fails.",
      duration("1ms", "1h"),
      "10s",
    ),
    maxConnections: setting("The most clients of one process. Further ones get error 1040.", integer(1, 9000), "4000"),
  },
  audit: {
    rate: setting(
      "Audit all the time, at this many keys in a second, and as many hits of each MySQL listener.",
      integer(1, 100_000).optional(),
    ),
    repair: setting("Invalidate what the audit finds.", flag, "false"),
  },
  log: {
    level: setting("The least severe level that is logged.", oneOf("error", "warn", "info"), "info"),
    format: setting("auto is text on a terminal and JSON elsewhere.", oneOf("auto", "json", "text"), "auto"),
  },
  maxStaleness: setting(
    "No read returns a value that was overwritten longer ago than this.",
    duration("500ms", "1h"),
    "5s",
  ),
  workers: setting("The number of processes that share the listeners.", integer(1, 256), "1"),
  nearCache: setting(
    "The memory in which each process keeps values, or false for none.",
    orFalse("a size such as 64MB", sizeUpTo("1GB"), 0),
    "64MB",
  ),
  protect: list("Patterns of keys that nothing may touch. A * is any text.", text("a pattern such as stock:*")),
  sweepRate: setting("The most keys that sweeps look at in a second.", integer(100, 10_000_000), "100000"),
} satisfies Section;

export function isSetting(node: Setting | Section): node is Setting {
  return typeof node.doc === "string";
}

/** Every setting by its dotted name, such as `mysql.poolSize` or `mysql.tls.ca`. */
export const allSettings: ReadonlyMap<string, Setting> = new Map(flatten(settings, ""));

function flatten(section: Section, start: string): [string, Setting][] {
  return Object.entries(section).flatMap(([key, node]) => {
    const name = start + key;
    if (!isSetting(node)) return flatten(node, `${name}.`);
    return node === tls ? [[name, node], ...flatten(tlsFiles, `${name}.`)] : [[name, node]];
  });
}
