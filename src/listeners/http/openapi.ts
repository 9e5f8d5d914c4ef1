import { z } from "zod";
import type { ServedDefinition } from "../../plan/definition.ts";
import { MAX_LIST_ITEMS } from "../../plan/lists.ts";
import { VERSION } from "../../runtime/version.ts";
import { expectation } from "../../schema/canonical.ts";
import { batchFormat, CACHES } from "./reads.ts";

const json = (schema: object): object => ({ "application/json": { schema } });
const ANY_JSON = {};
const PROBLEM = { $ref: "#/components/schemas/Problem" };
const REFUSAL = { description: "A refusal", content: { "application/problem+json": { schema: PROBLEM } } };
const STRONG = {
  name: "Cache-Control",
  in: "header",
  description: "no-cache asks for a strong read.",
  schema: { type: "string" },
};
const RESULT = {
  type: "object",
  required: ["status"],
  properties: {
    status: { type: "integer" },
    outcome: { enum: ["hit", "miss", "bypass", "stale"] },
    value: {},
    error: PROBLEM,
  },
};

/** Builds the OpenAPI document that describes the read routes of these caches. */
export function openApi(definitions: readonly ServedDefinition[], needsToken: boolean): object {
  const batch = {
    operationId: "batch",
    parameters: [STRONG],
    requestBody: { required: true, content: json(z.toJSONSchema(batchFormat, { io: "input" })) },
    responses: {
      200: {
        description: "One result for each read, in order",
        content: json({ type: "object", properties: { results: { type: "array", items: RESULT } } }),
      },
      default: REFUSAL,
    },
  };
  const text = { type: "string" };
  return {
    openapi: "3.1.0",
    info: { title: "cachetail", version: VERSION },
    security: needsToken ? [{ token: [] }] : [],
    paths: { ...Object.fromEntries(definitions.map(pathItem)), "/v1/batch": { post: batch } },
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: {
        Problem: { type: "object", properties: { title: text, status: { type: "integer" }, code: text, detail: text } },
      },
    },
  };
}

function pathItem({ cache, params, fields }: ServedDefinition): [string, object] {
  const row = { type: "object", required: fields, properties: Object.fromEntries(fields.map((field) => [field, {}])) };
  const queryResult = cache.result === "rows" ? { type: "array", items: row } : row;
  const parameters = params.map(({ name, type, list }) => {
    const item = { type: type.kind === "integer" && type.bits < 64 ? "integer" : "string" };
    return {
      name,
      in: "path",
      required: true,
      description: type.kind === "text" || type.kind === "opaque" ? undefined : expectation(type),
      schema: list ? { type: "array", items: item, minItems: 1, maxItems: MAX_LIST_ITEMS } : item,
    };
  });
  const get = {
    operationId: `read-${cache.name}`,
    summary: cache.key.text,
    parameters: [...parameters, STRONG],
    responses: {
      200: {
        description: "The value",
        headers: { "Cache-Status": { schema: { type: "string" } }, ETag: { schema: { type: "string" } } },
        content: json(cache.origin ? ANY_JSON : queryResult),
      },
      304: { description: "The value has the ETag of If-None-Match" },
      default: REFUSAL,
    },
  };
  return [CACHES + [encodeURIComponent(cache.name), ...params.map(({ name }) => `{${name}}`)].join("/"), { get }];
}
