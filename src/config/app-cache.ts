import { envelopeFields, queryFields, servedFields } from "./cache-fields.ts";
import type { CacheItem } from "./cache-item.ts";
import type { AppCache, Envelope } from "./config.ts";
import { readFields } from "./fields.ts";
import type { Template } from "./template.ts";

/** The settings that only an app-owned cache has. */
export function readAppOwned(item: CacheItem): Partial<AppCache> {
  const { values, given } = item;
  const { action, sweep, secondDelete } = values;
  const serve = `${given.has("owner") ? 'remove "owner"' : 'add a "query"'} to have cachetail fill the cache`;
  const refused = [...Object.keys(servedFields), ...(action === "rebuild" ? [] : ["ttl"])];
  item.refuse(refused, "an app-owned cache, which the application fills", `Remove it, or ${serve}.`);
  if (!given.has("query")) {
    item.refuse(Object.keys(queryFields), "a cache without a query");
    if (action === "rebuild") item.need("query", '"action: rebuild" needs a "query".', 'Add one, and "owner: app".');
    else {
      const message = 'An app-owned cache needs "watch", or nothing would invalidate it.';
      item.need("watch", message, 'Add watch: [{ table: NAME }], or a "query" to have cachetail fill the cache.');
    }
  }

  const shape = values.key && shapeOf(values.key, values.field);
  if (shape) item.checkReach("key", [...shape.key.literals, ...(shape.prefix ? [""] : [])]);
  if (shape?.prefix) {
    const what = 'a key that ends in "*", which stands for many';
    item.refuse(["field", "query", ...(sweep === false ? ["sweep"] : [])], what);
    if (action === "rebuild") item.refuse(["action"], what);
  } else if (sweep === false) {
    const message =
      "After TRUNCATE, DDL, a cascade or a lost checkpoint, this cache's keys stay stale until they expire.";
    item.findings.warn("sweep-off", [...item.path, "sweep"], message, "Remove it, unless the keys have a short TTL.");
  }
  return { owner: "app", ...shape, action, envelope: readEnvelope(item), sweep, secondDeleteMs: secondDelete };
}

/** One `*` at the end makes the key a prefix, and two stand for a literal one. Any other is literal. */
function shapeOf(key: Template, field: Template | undefined): Pick<AppCache, "key" | "field" | "prefix"> {
  const end = key.literals.at(-1) ?? "";
  const params = [...new Set([...key.params, ...(field?.params ?? [])])];
  return {
    key: { ...key, params, literals: key.literals.with(-1, end.replace(/\*$/, "")) },
    field: field && { ...field, params },
    prefix: /(?<!\*)\*$/.test(end),
  };
}

function readEnvelope({ values, path, findings }: CacheItem): Envelope | undefined {
  if (!values.envelope && values.action !== "expire") return undefined;
  const given = !values.envelope || values.envelope === true ? {} : values.envelope;
  return readFields(envelopeFields, "an envelope setting", given, [...path, "envelope"], findings)?.values as Envelope;
}
