import { z } from "zod";
import { cacheFields, envelopeFields } from "../src/config/cache-fields.ts";
import type { FieldFormats } from "../src/config/fields.ts";
import { isSetting, type Section, settings, tlsFields } from "../src/config/settings.ts";
import { watchFields } from "../src/config/watch.ts";

type Schema = Record<string, unknown> & { type?: string | string[]; default?: unknown; description?: string };

const VARIABLE = { type: "string", pattern: "\\$\\{" };

/** The formats take text, which an editor's YAML reader gives as numbers and booleans too. */
function widen(schema: Schema): Schema {
  const { description, default: fallback, type, enum: choices, items, anyOf, additionalProperties } = schema;
  const about = {
    description,
    default: typeof fallback === "string" && /^(\d+|false)$/.test(fallback) ? JSON.parse(fallback) : fallback,
  };
  if (choices || type === "boolean") return { ...about, anyOf: [{ type, enum: choices }, VARIABLE] };
  if (type === "array") return { ...about, anyOf: [{ type, items: widen(items as Schema) }, widen(items as Schema)] };
  if (type === "object") return { ...about, type, additionalProperties: widen(additionalProperties as Schema) };
  if (anyOf) return { ...about, anyOf: (anyOf as Schema[]).map(widen) };
  const types = [type ?? []].flat();
  return {
    ...about,
    type: types.includes("string") ? [...types, "number", ...(schema.takesFalse ? ["boolean"] : [])] : type,
  };
}

function leaf(format: z.ZodType, about: Schema = {}): Schema {
  return widen({
    takesFalse: format.safeParse(false).success,
    ...(z.toJSONSchema(format, { io: "input", unrepresentable: "any" }) as Schema),
    ...about,
  });
}

function map(properties: Record<string, Schema>): Schema {
  return {
    type: "object",
    properties,
    patternProperties: { "^<<$": {} },
    additionalProperties: false,
  };
}

/** `nested` stands in for the keys that have a reader of their own. */
function fields(shape: FieldFormats, nested: Record<string, Schema> = {}): Schema {
  const entries = Object.entries(shape).map(([name, format]) => [
    name,
    nested[name] ? { description: format.description, ...nested[name] } : leaf(format),
  ]);
  return map(Object.fromEntries(entries));
}

function section(nodes: Section): Record<string, Schema> {
  const entries = Object.entries(nodes).map(([name, node]) => {
    if (!isSetting(node)) return [name, { ...map(section(node)), type: ["object", "null"] }];
    if (name === "tls")
      return [name, { description: node.doc, anyOf: [{ type: "boolean" }, VARIABLE, fields(tlsFields)] }];
    return [name, leaf(node.format, { description: node.doc, default: node.default })];
  });
  return Object.fromEntries(entries);
}

/** The JSON Schema of a config file, for editors. The rules that relate keys are left to `cachetail check`. */
export function configSchema(): Schema {
  const cache = fields(cacheFields, {
    watch: { type: "array", items: fields(watchFields) },
    envelope: { anyOf: [{ const: true }, fields(envelopeFields)] },
  });
  const caches = {
    description: "The caches, each with a name, a key, and a query or a watch.",
    type: "array",
    items: cache,
  };
  const root = map({ ...section(settings), caches });
  return JSON.parse(
    JSON.stringify({
      $schema: "http://json-schema.org/draft-07/schema#",
      title: "cachetail",
      ...root,
      patternProperties: { "^x-": {} },
    }),
  );
}
