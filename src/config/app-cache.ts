import { envelopeFields, queryFields, servedFields } from "./cache-fields.ts";
import { type CacheItem, need, refuse } from "./cache-item.ts";
import type { AppCache, CollectionKind, Envelope } from "./config.ts";
import { readFields } from "./fields.ts";
import { checkReach } from "./protect.ts";
import type { Template } from "./template.ts";

/** The settings that only an app-owned cache has. */
export function readAppOwned(item: CacheItem): Partial<AppCache> {
  const { values, given, place, context } = item;
  const { action, type, sweep, secondDelete, publish } = values;
  const serve = `${given.has("owner") ? 'remove "owner"' : 'add a "query"'} to have cachetail fill the cache`;
  const refused = [...Object.keys(servedFields), ...(action === "rebuild" ? [] : ["ttl"])];
  refuse(item, refused, "an app-owned cache, which the application fills", `Remove it, or ${serve}.`);
  if (!given.has("query")) {
    refuse(item, Object.keys(queryFields), "a cache without a query");
    if (action === "rebuild") need(item, "query", '"action: rebuild" needs a "query".', 'Add one, and "owner: app".');
    else {
      const message = 'An app-owned cache needs "watch", or nothing would invalidate it.';
      need(item, "watch", message, 'Add watch: [{ table: NAME }], or a "query" to have cachetail fill the cache.');
    }
  }

  const parts = values.key && keyPartsOf(values.key, values.field);
  if (parts) checkReach([...parts.key.literals, ...(parts.prefix ? [""] : [])], context, place.at("key"));
  if (parts?.prefix) {
    const what = 'a key that ends in "*", which stands for many';
    refuse(item, ["field", "query", ...(sweep === false ? ["sweep"] : [])], what);
    if (action === "rebuild") refuse(item, ["action"], what);
  } else if (sweep === false && type === "string") {
    const message =
      "After TRUNCATE, DDL, a cascade, a lost checkpoint, or a lookup that is too slow or too wide, this cache's keys stay stale until they expire.";
    place.at("sweep").warn("sweep-off", message, "Remove it, unless the keys have a short TTL.");
  }
  const own = { ...parts, action, type, envelope: readEnvelope(item), sweep, secondDeleteMs: secondDelete, publish };
  if (type && type !== "string") checkCollection(item, type);
  // An application would not fill an expired key again. An envelope needs some time, and its key does not expire by that.
  return { owner: "app", ...own, ...(given.has("ttl") || own.envelope ? {} : { ttlMs: 0 }) };
}

function checkCollection(item: CacheItem, type: CollectionKind): void {
  const { values } = item;
  if (values.action && values.action !== "rebuild")
    refuse(item, ["type"], `"action: ${values.action}"`, 'Remove it, or write "action: rebuild".');
  refuse(item, ["field", "envelope", "result"], `a ${type}`);
  if (values.sweep === false) refuse(item, ["sweep"], `a ${type}, whose unfinished rebuilds a sweep makes up for`);
}

/** A key that ends in one `*` is a prefix, and one that ends in `**` ends in a literal star. Other stars are literal. */
function keyPartsOf(key: Template, field: Template | undefined): Pick<AppCache, "key" | "field" | "prefix"> {
  const end = key.literals.at(-1) ?? "";
  const params = [...new Set([...key.params, ...(field?.params ?? [])])];
  return {
    key: { ...key, params, literals: key.literals.with(-1, end.replace(/\*$/, "")) },
    field: field && { ...field, params },
    prefix: /(?<!\*)\*$/.test(end),
  };
}

function readEnvelope({ values, place }: CacheItem): Envelope | undefined {
  if (!values.envelope && values.action !== "expire") return undefined;
  const given = !values.envelope || values.envelope === true ? {} : values.envelope;
  return readFields(envelopeFields, "an envelope setting", given, place.at("envelope"))?.values as Envelope;
}
