// Reads a value as an application may have written it.

import type { CollectionKind } from "../../config/config.ts";
import type { Element } from "../../database/elements.ts";
import type { Value } from "../../database/value.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { parseExactly } from "../../runtime/json.ts";
import { collectionDifferences } from "./collections.ts";
import { comparisonFor, differences, foldName, parseValue } from "./values.ts";

export interface Opened {
  /** Undefined for "no such row". */
  readonly value: unknown;
  /** Set if `action: expire` has been at its envelope, so that the application will refresh it. */
  readonly isExpired?: boolean;
  /** Set if the text held only the value of the query's one column. */
  readonly isBare?: boolean;
}

/** An empty text is the usual mark for "no such row", and a query of one column may be cached as a bare value. */
export function openValue({ cache, fields }: AppDefinition, text: string): Opened | undefined {
  const { envelope, result } = cache;
  const onlyField = result === "row" && fields.length === 1 ? fields[0] : undefined;
  if (text === "") return { value: result === "rows" ? [] : undefined };
  let value: unknown;
  try {
    value = parseExactly(text);
  } catch {
    // Text that is not JSON can only be a bare value.
    return onlyField === undefined ? undefined : { value: { [onlyField]: text }, isBare: true };
  }
  let isExpired = false;
  if (envelope) {
    const { [envelope.data]: data, [envelope.expiry]: expiry } = Object(value) as Record<string, unknown>;
    isExpired = /^(0$|2000\D)/.test(String(expiry));
    value = data;
  }
  const isBare = onlyField !== undefined && typeof value !== "object" && value !== undefined;
  return { value: isBare ? { [onlyField]: value } : value, isExpired, isBare };
}

/**
 * Whether a text that somebody else wrote may stay, given the query's result. Where there is no row, a text that holds
 * nothing like one stays too. It is probably no value of this cache, as a lock `user:lock:7` is none of `user:{name}`.
 */
export function mayStay(definition: AppDefinition, text: string, { json, empty }: Value): boolean {
  if (text === json && !definition.cache.envelope) return true;
  const opened = openValue(definition, text);
  if (empty) return !opened || opened.isBare === true || ![opened.value].flat().some((row) => isRow(definition, row));
  const how = { ...comparisonFor(definition.cache), exactColumns: true };
  return opened !== undefined && differences(opened.value, parseValue(json), how).length === 0;
}

/** The same for a collection. Only a hash shows by its names that it is no row. */
export function elementsMayStay(
  definition: AppDefinition,
  held: readonly Element[],
  truth: readonly Element[],
): boolean {
  const kind = definition.cache.type as CollectionKind;
  if (kind === "hash" && truth.length === 0) return !isRow(definition, Object.fromEntries(held));
  // An element of a list with one column is that column itself, and no row.
  const how = { ...comparisonFor(definition.cache), loosely: definition.fields.length > 1, exactColumns: true };
  return collectionDifferences(kind, held, truth, how).length === 0;
}

function isRow({ fields }: AppDefinition, value: unknown): boolean {
  const names = new Set(Object.keys(Object(value) as object).map(foldName));
  return fields.some((field) => names.has(foldName(field)));
}
