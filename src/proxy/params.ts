import type { ServedDefinition } from "../mapping/definition.ts";
import { canonical, expectation } from "../schema/canonical.ts";
import { ReadError } from "./read-error.ts";

const MAX_PARAM_BYTES = 4096;

/** Checks what a caller sent against the parameters' types, and gives the canonical values. */
export function checkParams({ cache, params }: ServedDefinition, texts: readonly string[]): string[] {
  if (texts.length !== params.length) {
    const names = params.map(({ name }) => name).join(", ") || "none";
    throw new ReadError(
      "bad-parameter",
      `The cache "${cache.name}" takes ${params.length} parameter(s) (${names}), not ${texts.length}.`,
    );
  }
  return params.map(({ name, type }, index) => {
    const text = texts[index] ?? "";
    if (Buffer.byteLength(text) > MAX_PARAM_BYTES) {
      throw new ReadError("bad-parameter", `"${name}" is longer than ${MAX_PARAM_BYTES} bytes.`);
    }
    const value = canonical(type, text);
    if (value === undefined) throw new ReadError("bad-parameter", `"${name}" must be ${expectation(type)}.`);
    return value;
  });
}

/** Text keeps its spelling here: the entry's name holds only its weight, and a query can tell `Bob` from `bob`. */
export function variantOf({ params }: ServedDefinition, values: readonly string[]): string {
  const rest = values.filter((_, index) => !params[index]?.selects || params[index].type.kind === "text");
  return rest.map(encodeURIComponent).join(":");
}
