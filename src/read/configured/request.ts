import { splitByTemplate } from "../../config/template.ts";
import { valuesAt } from "../../mapping/keys.ts";
import type { Definition, ServedDefinition } from "../../plan/definition.ts";
import { itemsOf, listOfItems, MAX_LIST_ITEMS } from "../../plan/lists.ts";
import type { Param } from "../../plan/param.ts";
import type { Plan } from "../../plan/plan.ts";
import { type Resolved, whyBroken } from "../../plan/resolve.ts";
import { canonicalValue, expectation } from "../../schema/canonical.ts";
import { ReadError } from "../read-error.ts";
import { cachesThatMayHave } from "./key-index.ts";

const MAX_PARAM_BYTES = 4096;

/** A parameter as a caller sends it. A list may come as its items, or as one text with commas between them. */
export type Given = string | readonly string[];

/** One read's cache and parameters. */
export interface ReadRequest {
  readonly definition: ServedDefinition;
  /** Canonical, in the key's order. */
  readonly values: readonly string[];
  /** The same for equal requests, and for no others. */
  readonly id: string;
}

export function requestOf(definition: ServedDefinition, values: readonly string[]): ReadRequest {
  return { definition, values, id: definition.id + (values.length === 1 ? values[0] : JSON.stringify(values)) };
}

export function requestByName(plan: Plan, cache: string, texts: readonly Given[]): ReadRequest {
  const definition = plan.servedNamed(cache);
  if (definition) return requestOf(definition, checkParams(definition, texts));
  const resolved = plan.resolved(cache);
  if (resolved?.cache.owner === "cachetail") throw brokenCache(resolved);
  throw new ReadError("no-such-cache", "No served cache has this name.");
}

export function brokenCache(resolved: Resolved): ReadError {
  return new ReadError("query-failed", `The cache "${resolved.cache.name}" is broken. ${whyBroken(resolved)}`);
}

/** For a key as a template spells it, such as `cache:shop:1`. */
export function requestByKey(plan: Plan, key: string): ReadRequest {
  const candidates = cachesThatMayHave(plan, key);
  const definitions = candidates.flatMap(({ cache }) => plan.servedNamed(cache.name) ?? []);
  const [request, other] = definitions.flatMap((definition) =>
    valuesAt(definition, [key]).map((values) => requestOf(definition, checkParams(definition, values))),
  );
  if (other)
    throw new ReadError(
      "bad-parameter",
      "The key can be read in several ways. Read it over HTTP, by the cache's name.",
    );
  if (request) return request;
  const broken = candidates.find(({ cache, usable }) => !usable && splitByTemplate(cache.key, key)?.length);
  if (broken) throw brokenCache(broken);
  throw new ReadError(
    "no-such-cache",
    "The key matches no served cache, or a parameter in it does not fit its column.",
  );
}

/** Checks what a caller sent against the parameters' types, and gives the canonical values. */
export function checkParams({ cache, params }: Definition, texts: readonly Given[]): string[] {
  if (texts.length !== params.length) {
    const names = params.map(({ name }) => name).join(", ") || "none";
    throw new ReadError(
      "bad-parameter",
      `The cache "${cache.name}" takes ${params.length} parameter(s) (${names}), not ${texts.length}.${params.some(({ list }) => list) ? " A list is one parameter." : ""}`,
    );
  }
  return params.map((param, index) => {
    const given = texts[index] ?? "";
    if (param.list) return checkList(param, typeof given === "string" ? itemsOf(given) : given);
    if (typeof given === "string") return checkValue(param, given);
    throw new ReadError(
      "bad-parameter",
      `"${param.name}" takes one value. Name it in the cache's "lists" to give several.`,
    );
  });
}

function checkList(param: Param, items: readonly string[]): string {
  if (items.length === 0 || items.length > MAX_LIST_ITEMS)
    throw new ReadError(
      "bad-parameter",
      `"${param.name}" must have 1 to ${MAX_LIST_ITEMS} items, not ${items.length}.`,
    );
  return listOfItems(items.map((item) => checkValue(param, item)));
}

function checkValue({ name, type, list }: Param, text: string): string {
  const what = list ? `Each item of "${name}"` : `"${name}"`;
  if (text.length * 3 > MAX_PARAM_BYTES && Buffer.byteLength(text) > MAX_PARAM_BYTES)
    throw new ReadError(
      "bad-parameter",
      `${what} ${list ? "may have at most" : "is longer than"} ${MAX_PARAM_BYTES} bytes.`,
    );
  const value = /\p{Surrogate}/u.test(text) ? undefined : canonicalValue(type, text);
  if (value === undefined) throw new ReadError("bad-parameter", `${what} must be ${expectation(type)}.`);
  return value;
}
