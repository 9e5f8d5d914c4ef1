import { appFields, originFields, queryFields } from "./cache-fields.ts";
import { type CacheItem, need, refuse } from "./cache-item.ts";
import type { OriginConfig, ServedCache } from "./config.ts";
import { checkReach } from "./protect.ts";
import { renderTemplate, type Template } from "./template.ts";

/** The settings that only a served cache has. */
export function readServed(item: CacheItem): Partial<ServedCache> {
  const { values, given, place, context } = item;
  refuse(item, Object.keys(appFields), "a cache that cachetail fills", "Remove it, or write owner: app.");
  if (given.has("origin")) {
    refuse(item, ["query", "bloom", "lists", ...Object.keys(queryFields)], "a cache served from an origin");
    need(item, "watch", 'A cache served from an origin needs "watch".', "List every table that the origin reads.");
  } else {
    need(
      item,
      "query",
      'A cache that cachetail fills needs a "query" or an "origin".',
      "Add one, or write owner: app.",
    );
    if (!context.cdcFormat)
      refuse(item, ["secondDelete"], "a cache served from a query, where leases refuse a stale fill");
    refuse(item, Object.keys(originFields), "a cache without an origin");
  }
  if (given.has("lists")) readLists(item);
  checkParamNames(item, "variants", values.variants);
  if (!given.has("lock")) refuse(item, ["lockWait"], "a cache without a lock");
  if (values.lock) checkReach(values.lock.literals, context, place.at("lock"));

  return {
    owner: "cachetail",
    origin: values.origin && readOrigin(item, values.origin),
    secondDeleteMs: given.has("origin") || context.cdcFormat ? values.secondDelete : undefined,
    emptyTtlMs: values.emptyTtl,
    ttlIsGiven: given.has("ttl"),
    emptyTtlIsGiven: given.has("emptyTtl"),
    logicalExpiry: values.logicalExpiry,
    lock: values.lock && withKeyParams(item, "lock", values.lock),
    lockWaitMs: values.lockWait,
    bloom: values.bloom,
    whenBehind: values.whenBehind,
    staleIfErrorMs: values.staleIfError,
    lists: values.lists ?? [],
    variants: values.variants ?? [],
    invalidateEveryMs: values.invalidateEvery,
  };
}

function readLists(item: CacheItem): void {
  const { lists, bloom } = item.values;
  if (!item.given.has("origin")) refuse(item, ["watch"], "a cache with lists, whose rules are derived from its query");
  if (bloom) refuse(item, ["bloom"], "a cache with lists");
  checkParamNames(item, "lists", lists);
}

function checkParamNames({ values: { key }, place }: CacheItem, field: string, names: readonly string[] = []): void {
  for (const name of names.filter((given) => key && !key.params.includes(given)))
    place
      .at(field)
      .error("config-unknown-param", `"${name}" is not a parameter of the key.`, "Use the key's parameters.");
}

function readOrigin(item: CacheItem, template: Template): OriginConfig {
  const url = withKeyParams(item, "origin", template);
  const sample = renderTemplate(
    url,
    url.params.map(() => "1"),
  );
  const fixedHost = /^https?:\/\/[^/?#@\\]+[/?]/i.test(`${url.literals[0]}${url.slots.length === 0 ? "/" : ""}`);
  if (!fixedHost || !URL.canParse(sample) || sample.includes("#")) {
    const message = 'It must be an http or https URL with no user and no "#", and with parameters only after the host.';
    const fix = 'Write it as in "http://127.0.0.1:8081/shop/{id}". Credentials go in "headers".';
    item.place.at("origin").error("config-bad-value", message, fix);
  }
  const { headers = {}, emptyStatus = [], emptyBody, errorBody } = item.values;
  return { url, headers, emptyStatuses: emptyStatus, emptyBody, errorBody };
}

/** Gives the template the key's parameters, so that the same values fill both. */
function withKeyParams({ values, place }: CacheItem, field: string, template: Template): Template {
  const params = values.key?.params ?? template.params;
  for (const name of template.params.filter((param) => !params.includes(param))) {
    const message = `{${name}} is not a parameter of the key.`;
    place.at(field).error("config-unknown-param", message, "Use the key's parameters.");
  }
  return { ...template, params };
}
