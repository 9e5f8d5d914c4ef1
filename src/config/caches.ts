import { z } from "zod";
import type { CacheConfig } from "./config.ts";
import { type Fields, readFields, readValue } from "./fields.ts";
import type { Findings, Path } from "./findings.ts";
import { duration, durationBetween, expected, integer, oneOf, parsed, text } from "./formats.ts";
import { parseTemplate, type Template } from "./template.ts";
import { readWatch } from "./watch.ts";

/** The lists' items are read one by one, so that a bad item hides nothing. */
function listOf(item: string): z.ZodArray<z.ZodUnknown> {
  return z
    .array(z.unknown(), expected(`a list, with "- " before each ${item}`))
    .min(1, `It must list at least one ${item}.`);
}

const commonFields = {
  name: text("a name")
    .regex(
      /^(?!\.+$)[\p{L}\p{M}\p{N}_.-]{1,100}$/u,
      'It is part of a URL, so it must be up to 100 letters, digits, "_", "-" and ".", with no spaces, and not only dots.',
    )
    .describe("The cache's name in URLs and logs."),
  key: parsed('a key such as "shop:{id}"', (key) => (key === "" ? "It is empty." : parseTemplate(key))).describe(
    'The key, with its parameters in braces, such as "shop:{id}".',
  ),
  owner: oneOf("app", "cachetail")
    .optional()
    .describe("Who fills the cache: cachetail if it has a query, otherwise app."),
  watch: listOf("table").optional().describe("The tables whose changes invalidate the cache."),
  fanOut: integer(1, 100_000)
    .prefault("1000")
    .describe("The most keys that one row's lookup may yield before the cache is flushed instead."),
};

const servedFields = {
  query: text("a SELECT").optional().describe("The SELECT that fills an entry, with the key's parameters as :name."),
  result: oneOf("row", "rows").prefault("row").describe("row answers with one object, rows with an array."),
  ttl: duration("1ms", "365d").prefault("30m").describe("How long an entry lives, with jitter."),
  emptyTtl: duration("1ms", "365d").prefault("2m").describe('How long "no such row" is remembered.'),
};

const secondDeleteDelay = durationBetween("1ms", "1d");

const appFields = {
  secondDelete: z
    .preprocess(
      (value) => (value === false ? "false" : value),
      parsed("a duration such as 1s, or false", (delay) => (delay === "false" ? undefined : secondDeleteDelay(delay))),
    )
    .prefault("1s")
    .describe("How long after the first delete the second comes, or false for none."),
};

export const cacheFields = { ...commonFields, ...servedFields, ...appFields };

export interface CacheContext {
  readonly database: string;
  /** Undefined when the file's prefix is bad. */
  readonly prefix: string | undefined;
}

/** The result is complete only if nothing was reported. */
export function readCaches(data: unknown, context: CacheContext, findings: Findings): CacheConfig[] {
  const format = listOf("cache").describe("It lists the caches, each with a name, a key, and a query or a watch.");
  const items = (readValue(format, data, ["caches"], findings) ?? []) as unknown[];
  const firstWithName = new Map<string, number>();
  return items.flatMap((item, index) => {
    const path = ["caches", index];
    const fields = readFields(cacheFields, "a cache setting", item, path, findings);
    if (!fields) return [];
    const { name } = fields.values;
    if (name !== undefined && firstWithName.has(name)) {
      findings.add(
        "config-duplicate-name",
        [...path, "name"],
        `caches[${firstWithName.get(name)}] has the same name.`,
        "Rename one of the two.",
      );
    } else if (name !== undefined) {
      firstWithName.set(name, index);
    }
    return readCache(fields, context, path, findings) ?? [];
  });
}

function readCache(
  { values, given }: Fields<typeof cacheFields>,
  context: CacheContext,
  path: Path,
  findings: Findings,
): CacheConfig | undefined {
  const watch = (values.watch ?? []).flatMap(
    (item, index) => readWatch(item, values.key, context.database, [...path, "watch", index], findings) ?? [],
  );
  const owner = given.has("owner") ? values.owner : given.has("query") ? "cachetail" : "app";
  if (owner === undefined) return undefined;

  const { name, key, fanOut, query, result, ttl, emptyTtl, secondDelete } = values;
  const common = { where: findings.where(path), name, key, watch, fanOut };
  const refuse = (fields: object, why: string, fix: string): void => {
    for (const field of Object.keys(fields).filter((field) => given.has(field))) {
      findings.add("config-conflict", [...path, field], `"${field}" does not apply to ${why}.`, fix);
    }
  };

  if (owner === "cachetail") {
    refuse(appFields, "a cache served from a query, where leases refuse a stale fill", "Remove it.");
    if (!given.has("query")) {
      findings.add(
        "config-missing-key",
        [...path, "query"],
        'A cache that cachetail fills needs a "query".',
        "Add one, or write owner: app.",
      );
    }
    return { ...common, owner, query, result, ttlMs: ttl, emptyTtlMs: emptyTtl } as CacheConfig;
  }

  refuse(
    servedFields,
    "an app-owned cache, which the application fills",
    `Remove it, or ${given.has("owner") ? 'remove "owner"' : 'add a "query"'} to have cachetail fill the cache.`,
  );
  if (!given.has("watch")) {
    findings.add(
      "config-missing-key",
      [...path, "watch"],
      'An app-owned cache needs "watch", or nothing would invalidate it.',
      'Add watch: [{ table: NAME }], or a "query" to have cachetail fill the cache.',
    );
  }
  if (key) checkAppKey(key, context.prefix, [...path, "key"], findings);
  return { ...common, owner, secondDeleteMs: secondDelete } as CacheConfig;
}

/** A flush of an app-owned cache deletes every key that matches its template. */
function checkAppKey(key: Template, prefix: string | undefined, path: Path, findings: Findings): void {
  const start = key.literals[0] ?? "";
  if (start === "") {
    findings.add(
      "config-unsafe-key",
      path,
      "An app-owned key must begin with literal text, or a flush could delete any key in Redis.",
      'Begin it as in "user:{id}".',
    );
  } else if (prefix !== undefined && (start.startsWith(prefix) || (key.slots.length > 0 && prefix.startsWith(start)))) {
    findings.add(
      "config-unsafe-key",
      path,
      "The key can begin with redis.prefix, so a flush could delete cachetail's own state.",
      "Change the key or redis.prefix.",
    );
  }
}
