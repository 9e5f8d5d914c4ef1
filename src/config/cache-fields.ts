import { z } from "zod";
import type { BodyPattern } from "./config.ts";
import {
  duration,
  durationBetween,
  expected,
  flag,
  integer,
  oneOf,
  oneOrMore,
  orFalse,
  parsed,
  text,
} from "./formats.ts";
import { parseTemplate, type Template } from "./template.ts";

/** A list whose items the caller reads one by one, so that a bad item does not hide the problems of the others. */
export function listOf(item: string): z.ZodArray<z.ZodUnknown> {
  return z
    .array(z.unknown(), expected(`a list, with "- " before each ${item}`))
    .min(1, `It must list at least one ${item}.`);
}

function template(what: string): z.ZodType<Template, string> {
  return parsed(what, (given) => (given === "" ? "It is empty." : parseTemplate(given)));
}

function bodyPattern(description: string): z.ZodType<BodyPattern | undefined> {
  const value = z.union([z.string(), z.boolean(), z.null()], "It must be a value or null.");
  return z
    .record(z.string(), value, expected("a map such as { data: null }"))
    .refine((map) => Object.keys(map).length > 0, "The map is empty, so every body would match.")
    .optional()
    .describe(description);
}

/** The keys that both served and app-owned caches have. */
const commonFields = {
  name: text("a name")
    .regex(
      /^(?!\.+$)[\p{L}\p{M}\p{N}_.-]{1,100}$/u,
      'It is part of a URL, so it must be up to 100 letters, digits, "_", "-" and ".", with no spaces, and not only dots.',
    )
    .describe("The cache's name in URLs and logs."),
  key: template('a key such as "shop:{id}"').describe('The key, with its parameters in braces, such as "shop:{id}".'),
  owner: oneOf("app", "cachetail")
    .optional()
    .describe("Who fills the cache: cachetail if it has a query or an origin, otherwise app."),
  query: text("a SELECT").optional().describe("The SELECT that gives a value, with the key's parameters as :name."),
  watch: listOf("table").optional().describe("The tables whose changes invalidate the cache."),
  fanOut: integer(1, 100_000)
    .prefault("1000")
    .describe("The most keys that one row's lookup may yield before the cache is flushed instead."),
  ttl: duration("1ms", "365d").prefault("30m").describe("How long a value lives."),
  secondDelete: orFalse("a duration such as 1s", durationBetween("1ms", "1d"), undefined)
    .prefault("1s")
    .describe("How long after the first delete the second comes, or false for none."),
};

export const queryFields = {
  result: oneOf("row", "rows").prefault("row").describe("row gives one object, rows an array."),
  names: oneOf("column", "camelCase").prefault("column").describe("camelCase writes type_id as typeId."),
  dates: oneOf("text", "iso", "epochMs")
    .prefault("text")
    .describe("iso puts a T before the time, and epochMs writes milliseconds since 1970."),
  bigint: oneOf("number", "string").prefault("number").describe("string puts quotes around BIGINT values."),
};

export const originFields = {
  headers: z
    .record(
      z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
      text("a header's value").regex(/^[ -~]+$/, "It must be printable ASCII on one line."),
      expected("a map such as { X-Api-Key: secret }"),
    )
    .default({})
    .describe("Headers to send to the origin."),
  emptyStatus: oneOrMore(integer(200, 499))
    .prefault(["204", "404"])
    .describe('The statuses with which the origin says "no such row".'),
  emptyBody: bodyPattern('Fields of a body, and the values with which they together say "no such row".'),
  errorBody: bodyPattern("Fields of a body, and the values with which they together say that the origin has failed."),
  variants: oneOrMore(text("a parameter's name"))
    .optional()
    .describe("The parameters that only pick a variant, such as a page. A change removes all variants."),
};

export const servedFields = {
  origin: template('a URL such as "http://127.0.0.1:8081/shop/{id}"')
    .optional()
    .describe("The URL that gives a value as JSON, in place of a query."),
  ...originFields,
  emptyTtl: duration("1ms", "365d").prefault("2m").describe('How long "no such row" is remembered.'),
  logicalExpiry: flag.default(false).describe("Past its ttl, answer at once and refresh behind."),
  lock: template('a name such as "lock:shop:{id}"').optional().describe("Fill under this Redisson read-write lock."),
  lockWait: duration("1ms", "1m").prefault("1s").describe("How long a read waits for the lock before it bypasses."),
  bloom: flag.default(false).describe("Answer for keys that have no row from a Bloom filter."),
  lists: oneOrMore(text("a parameter's name"))
    .optional()
    .describe("The parameters that stand for several values, as in IN (:ids)."),
  invalidateEvery: orFalse("a duration such as 10s", durationBetween("1ms", "1d"), 0)
    .prefault("false")
    .describe("The cache takes its invalidations at most this often, and may be that much staler."),
  whenBehind: oneOf("bypass", "stale")
    .prefault("bypass")
    .describe("stale serves from the cache, marked, while the tailer lags."),
  staleIfError: orFalse("a duration such as 10m", durationBetween("1ms", "7d"), 0)
    .prefault("false")
    .describe("How stale a value may be served, marked, while MySQL or the origin is down."),
};

export const envelopeFields = {
  data: text("a field's name").default("data").describe("The field that holds the value."),
  expiry: text("a field's name").default("expireTime").describe("The field that holds when the value expires."),
};

export const appFields = {
  field: template('a field such as "{id}"').optional().describe("The value is this field of the hash that key names."),
  action: oneOf("delete", "expire", "rebuild").prefault("delete").describe("What a change does to a key."),
  type: oneOf("string", "list", "set", "zset", "geo", "hash").prefault("string").describe("What a rebuild writes."),
  envelope: z.unknown().optional().describe("The object in which the application wraps a value."),
  publish: text("a channel's name").optional().describe("A Redis channel on which each invalidation is published."),
  sweep: flag.default(true).describe("false leaves the keys alone when the cache is flushed."),
};

export const cacheFields = { ...commonFields, ...queryFields, ...servedFields, ...appFields };
