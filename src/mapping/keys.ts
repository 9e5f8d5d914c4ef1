import { renderTemplate, splitByTemplate, type Template, withAnyEnd } from "../config/template.ts";
import type { AppDefinition, Definition } from "../plan/definition.ts";
import { canonicalParam } from "../plan/lists.ts";
import type { Param } from "../plan/param.ts";
import { escapeGlob, escapeRegExp } from "../runtime/patterns.ts";
import type { ValueType } from "../schema/table.ts";

/** Where an application keeps a value: a key, or a field of a hash. */
export type KeyRef<Name = string> = readonly [key: Name, field?: Name];

/** Where an application may have stored these canonical values, once for each way to print them, the usual way first. */
export function keyRefsOf({ cache: { key, field }, params }: AppDefinition, values: readonly string[]): KeyRef[] {
  const keyRefOf = (row: readonly string[]): KeyRef =>
    field ? [renderTemplate(key, row), renderTemplate(field, row)] : [renderTemplate(key, row)];
  if (params.every(({ type }) => type.kind === "text" || (type.kind === "integer" && !type.zerofill)))
    return [keyRefOf(values)];
  let rows: string[][] = [[]];
  params.forEach(({ type }, index) => {
    const texts = [...new Set(spellings(type, values[index] ?? ""))];
    rows = rows.flatMap((row) => texts.map((text) => [...row, text]));
  });
  return rows.map(keyRefOf);
}

/** The canonical values that lead to a key: none if it is not the cache's, several if it is ambiguous. */
export function valuesAt({ cache, params }: Definition, [key, field = ""]: KeyRef): string[][] {
  const ofFields = cache.owner === "app" && cache.field ? splitByTemplate(cache.field, field) : [[]];
  const ways = (splitByTemplate(cache.key, key) ?? []).flatMap((ofKey) =>
    (ofFields ?? []).map((ofField) => params.map((param, index) => valueOf(param, ofKey[index] ?? ofField[index]))),
  );
  return ways.filter((values): values is string[] => !values.includes(undefined));
}

/** In a key as operators write it, this stands for any value of a parameter that picks no rows, such as a page. */
export const ANY_VALUE = "*";

/** The same as `valuesAt` for a served cache, where `ANY_VALUE` stays as it is. */
export function valuesAtPattern({ cache, params, guarding }: Definition, key: string): string[][] {
  const isAny = (param: Param, text: string | undefined): boolean => text === ANY_VALUE && !param.selects && !guarding;
  return (splitByTemplate(cache.key, key) ?? [])
    .map((texts) =>
      params.map((param, index) => (isAny(param, texts[index]) ? ANY_VALUE : valueOf(param, texts[index]))),
    )
    .filter((values): values is string[] => !values.includes(undefined));
}

/** The same for a cache whose key is a prefix. Each way ends with the rest of the key, and the last way has the least rest. */
export function valuesUnder({ cache, params }: AppDefinition, key: string): string[][] {
  const open = withAnyEnd(cache.key);
  // A star that was typed is no part of a parameter.
  const star = key.endsWith("*") ? "*" : "";
  return (splitByTemplate(open, key.slice(0, key.length - star.length)) ?? [])
    .map((texts) => [...params.map((param, index) => valueOf(param, texts[index])), `${texts.at(-1)}${star}`])
    .filter((values): values is string[] => !values.includes(undefined));
}

function valueOf(param: Param, text: string | undefined): string | undefined {
  return text === undefined ? undefined : canonicalParam(param, text);
}

function spellings(type: ValueType, text: string): string[] {
  const [whole = "", fraction = ""] = text.split(".");
  const withDigits = (start: string, digits: number): string =>
    digits > 0 ? `${start}.${fraction.padEnd(digits, "0")}` : start;
  switch (type.kind) {
    case "integer":
      return [text, text.padStart(type.zerofill ?? 0, "0")];
    case "year":
      return [text, text.padStart(4, "0")];
    case "decimal": {
      const filled = whole.padStart(type.zerofill ? type.precision - type.scale : 0, "0");
      return [text, withDigits(whole, type.scale), withDigits(filled, type.scale)];
    }
    case "time":
    case "datetime":
      return [text, withDigits(whole, type.fraction)].flatMap((time) => [time, time.replace(" ", "T")]);
    case "binary": {
      const uuid = text.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12})$/, "$1-$2-$3-$4-$5");
      const utf8 = Buffer.from(text, "hex").toString();
      return [text, text.toUpperCase(), uuid, uuid.toUpperCase(), ...(/[\ufffd\p{Cc}]/u.test(utf8) ? [] : [utf8])];
    }
    default:
      return [text];
  }
}

export interface KeyPattern {
  /** For SCAN. It finds too much: `user:*` also finds `user:1:profile`. */
  readonly glob: string;
  /** Tells which of those keys are the cache's. */
  readonly exact: RegExp;
}

const VALUE_PATTERNS: Partial<Record<ValueType["kind"], string>> = {
  integer: "-?\\d+",
  year: "\\d+",
  decimal: "-?\\d+(?:\\.\\d+)?",
  date: "\\d{4}-\\d\\d-\\d\\d",
  time: "-?[\\d:.]+",
  datetime: "\\d{4}-\\d\\d-\\d\\d[ T][\\d:.]+",
};

/** `open` lets any text follow. */
export function patternOf({ params }: Definition, { slots, literals }: Template, open = false): KeyPattern {
  const patterns = slots.map((slot) => {
    const type = params.find((param) => param.name === slot)?.type;
    return (type && VALUE_PATTERNS[type.kind]) ?? ".*";
  });
  const source = literals.map((text, index) => escapeRegExp(text) + (patterns[index] ?? ""));
  return {
    glob: literals.map(escapeGlob).join("*") + (open ? "*" : ""),
    exact: new RegExp(`^${source.join("")}${open ? "" : "$"}`, "s"),
  };
}
