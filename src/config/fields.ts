import type { z } from "zod";
import type { Findings, Path } from "./findings.ts";
import { nearest } from "./suggest.ts";

export type Shape = Readonly<Record<string, z.ZodType>>;

export interface Fields<S extends Shape> {
  /** The values that are good, defaults included. */
  readonly values: Partial<z.output<z.ZodObject<S>>>;
  /** The keys that the file gives or misspells, good or not. */
  readonly given: ReadonlySet<string>;
}

export function isMap(value: unknown): value is Readonly<Record<string, unknown>> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Reads a map one key at a time. Parsed as a whole, one bad value would hide the good ones from the rules that
 * relate them, and those problems would only show in the next run.
 */
export function readFields<S extends Shape>(
  shape: S,
  noun: string,
  data: unknown,
  path: Path,
  findings: Findings,
): Fields<S> | undefined {
  const given = checkKeys(Object.keys(shape), noun, data, path, findings);
  if (!given || !isMap(data)) return undefined;
  const values: Record<string, unknown> = {};
  for (const [name, format] of Object.entries(shape)) {
    if (data[name] === undefined && given.has(name)) continue;
    values[name] = readValue(format, data[name], [...path, name], findings);
  }
  return { values: values as Fields<S>["values"], given };
}

/** Undefined when the value is bad. */
export function readValue(format: z.ZodType, value: unknown, path: Path, findings: Findings): unknown {
  const result = format.safeParse(value);
  if (result.success) return result.data;
  if (value === undefined) {
    findings.add("config-missing-key", path, `"${path.at(-1)}" is required.`, `Add it. ${format.description}`);
    return undefined;
  }
  for (const issue of result.error.issues) {
    findings.add("config-bad-value", [...path, ...(issue.path as Path)], issue.message);
  }
  return undefined;
}

/** Reports unknown keys. Returns the known keys that are given or misspelt, or undefined if `data` is no map. */
export function checkKeys(
  known: readonly string[],
  noun: string,
  data: unknown,
  path: Path,
  findings: Findings,
): Set<string> | undefined {
  const choices = `The keys here are ${known.join(", ")}.`;
  if (!isMap(data)) {
    const message =
      typeof data === "string" && /[：\u00a0\u3000]/.test(data)
        ? "It has a full-width colon (：), or a no-break or full-width space, so YAML reads it as text."
        : "It must be a map of `key: value` lines, with a space after each colon.";
    findings.add("config-bad-value", path, message, choices);
    return undefined;
  }
  const given = new Set<string>();
  for (const [name, value] of Object.entries(data)) {
    const meant = known.includes(name) ? name : nearest(name, known);
    if (meant) given.add(meant);
    if (meant === name) continue;
    const here = [...path, name];
    if (/[\u00a0\u3000\u200b\ufeff]/.test(name)) {
      findings.addUnnamed(
        "config-unknown-key",
        here,
        "The key has a no-break, full-width or invisible space in or before it.",
        "Use ordinary spaces.",
      );
    } else if (meant) {
      findings.add("config-unknown-key", here, `"${name}" is not ${noun}. Did you mean "${meant}"?`);
    } else if (value !== null && /^[\p{L}\p{N}_.$-]{1,40}$/u.test(name)) {
      findings.add("config-unknown-key", here, `"${name}" is not ${noun}.`, choices);
    } else {
      // In `{ token: abc,def }` the end of the secret has become a key.
      findings.addUnnamed(
        "config-unknown-key",
        here,
        `This is not ${noun}. Inside { }, a value with a comma needs quotes.`,
        choices,
      );
    }
  }
  return given;
}
