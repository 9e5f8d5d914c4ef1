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
import { parseTable } from "./watch.ts";

/** `default` is written as the file would write it, and passes through the same format. */
export interface Setting {
  readonly doc: string;
  readonly format: z.ZodType;
  readonly default?: string;
}

export interface Section {
  readonly [name: string]: Setting | Section;
}

const tls = {
  doc: "true, or PEM files as { ca, cert, key }. The server's certificate and name are always verified.",
  format: z
    .preprocess(
      asBoolean,
      z.union(
        [z.boolean(), z.record(z.string(), z.unknown())],
        "It must be true, false, or a map of ca, cert and key.",
      ),
    )
    .optional(),
};

const address = parsed('a host and a port, such as 127.0.0.1:7480 or "[::1]:7480"', parseListen);
const token = text("a token")
  .regex(/^[!-~]+$/, "It must be printable ASCII with no space or line break, to fit an Authorization header.")
  .optional();
const auth = { doc: "none allows a listener beyond loopback without a token.", format: oneOf("none").optional() };
const topic = text("a topic").regex(
  /^[\w.-]{1,249}$/,
  'A topic has up to 249 ASCII letters, digits, ".", "_" and "-".',
);
const mysqlUrl = parsed("a MySQL URL", parseMysqlUrl);
const redisUrl = parsed("a Redis URL", parseRedisUrl);

/** Every key of the file but `caches`. */
export const settings = {
  mysql: {
    url: {
      doc: "The primary, as mysql://user:password@host:3306/database.",
      format: mysqlUrl,
    },
    tls,
    timeZone: {
      doc: "The offset in which queries run. Without it, the server's zone.",
      format: z
        .string(expected("an offset such as +08:00"))
        .regex(
          /^([+-](0\d|1[0-3]):[0-5]\d|\+14:00)$/,
          "It must be an offset from -13:59 to +14:00, such as +08:00, or +00:00 for UTC.",
        )
        .optional(),
    },
    replicas: {
      doc: "Replicas that take the fills, each as a URL. They need GTIDs.",
      format: oneOrMore(mysqlUrl).optional(),
    },
    replicaWait: {
      doc: "How long a fill waits for a replica before it goes to the primary.",
      format: duration("1ms", "1m"),
      default: "250ms",
    },
    poolSize: {
      doc: "The most queries that one process runs at once.",
      format: integer(1, 1000),
      default: "16",
    },
    queueLimit: {
      doc: "The most queries that may wait for a connection. Further reads get 503.",
      format: integer(0, 1_000_000),
      default: "1000",
    },
    queryTimeout: {
      doc: "How long one query may take.",
      format: duration("1ms", "1h"),
      default: "10s",
    },
  },
  redis: {
    url: {
      doc: "The Redis that holds the caches, as redis://host:6379.",
      format: redisUrl,
    },
    tls,
    prefix: {
      doc: "Starts every key that cachetail keeps for itself.",
      // Braces would change the keys' hash tag, and the rest would change the patterns that SCAN is given.
      format: text("a prefix").regex(/^[^{}*?[\]\\]+$/, "It may not hold any of { } * ? [ ] \\."),
      default: "cachetail",
    },
    cluster: { doc: "redis.url leads to any node of a Redis Cluster.", format: flag, default: "false" },
    sentinel: {
      name: { doc: "The primary's name. With it, redis.url leads to a Sentinel.", format: text("a name").optional() },
      nodes: { doc: "More Sentinels, each as host:port.", format: oneOrMore(address).optional() },
      password: { doc: "The Sentinels' own password.", format: text("a password").optional() },
    },
  },
  queue: {
    url: {
      doc: "A Redis of its own for second deletes, for when the first evicts keys.",
      format: redisUrl.optional(),
    },
    tls,
  },
  kafka: {
    brokers: { doc: "Brokers to begin with, each as host:port.", format: oneOrMore(address).optional() },
    tls,
    sasl: {
      mechanism: { doc: "How to log in.", format: oneOf("plain", "scram-sha-256", "scram-sha-512"), default: "plain" },
      username: { doc: "The user for SASL.", format: text("a name").optional() },
      password: { doc: "The password for SASL.", format: text("a password").optional() },
    },
    publish: {
      relay: { doc: "The topic from which other regions take the changes.", format: topic.optional() },
      canal: { doc: "The topic for rows as Canal flat JSON.", format: topic.optional() },
      tables: {
        doc: "The tables that go to the Canal topic. The default is all of the database.",
        format: oneOrMore(parsed("a table's name", parseTable)).optional(),
      },
    },
    consume: {
      format: {
        doc: "Take changes from Kafka, in this format, and not from the binlog.",
        format: oneOf("relay", "canal", "debezium", "maxwell").optional(),
      },
      topics: { doc: "The topics to read.", format: oneOrMore(topic).optional() },
    },
  },
  http: {
    listen: {
      doc: "The host and port of the proxy. Port 0 picks a free one.",
      format: address,
      default: "127.0.0.1:7480",
    },
    token: { doc: "The bearer token that reads need.", format: token },
    adminToken: { doc: "The bearer token that a purge needs. It allows reads too.", format: token },
    auth,
  },
  resp: {
    listen: {
      doc: "The host and port on which the caches are served over the Redis protocol.",
      format: address.optional(),
    },
    token: { doc: "The password for AUTH. The default is http.token.", format: token },
    auth,
  },
  audit: {
    rate: { doc: "Audit all the time, at this many keys in a second.", format: integer(1, 100_000).optional() },
    repair: { doc: "Invalidate what the audit finds.", format: flag, default: "false" },
  },
  log: {
    level: {
      doc: "The least severe level that is logged.",
      format: oneOf("error", "warn", "info"),
      default: "info",
    },
    format: {
      doc: "auto is text on a terminal and JSON elsewhere.",
      format: oneOf("auto", "json", "text"),
      default: "auto",
    },
  },
  maxStaleness: {
    doc: "No read returns a value that was overwritten longer ago than this.",
    format: duration("500ms", "1h"),
    default: "5s",
  },
  workers: { doc: "The number of processes that share the listeners.", format: integer(1, 256), default: "1" },
  nearCache: {
    doc: "The memory in which each process keeps values, or false for none.",
    format: orFalse("a size such as 64MB", sizeUpTo("1GB"), 0),
    default: "64MB",
  },
  protect: {
    doc: "Patterns of keys that nothing may touch. A * is any text.",
    format: oneOrMore(text("a pattern such as stock:*")).optional(),
  },
  sweepRate: {
    doc: "The most keys that sweeps look at in a second.",
    format: integer(100, 10_000_000),
    default: "100000",
  },
} satisfies Section;

export function isSetting(node: Setting | Section): node is Setting {
  return typeof node.doc === "string";
}
