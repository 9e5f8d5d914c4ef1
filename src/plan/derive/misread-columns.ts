import type { CdcFormat } from "../../config/config.ts";
import type { Column, ValueType } from "../../schema/table.ts";
import type { Rule } from "../definition.ts";

/**
 * Whether version 0.1 could read a wrong value from messages of this format, in a column that decides the keys.
 * Entries that it stored may then be stale, so the definition needs a different id from the one that it had then.
 */
export function wasMisread(format: CdcFormat, rules: readonly Rule[]): boolean {
  return rules.some(({ target, when }) => {
    return [...keyColumnsOf(target), ...when.map(({ column }) => column)].some(({ type }) => isAffected(format, type));
  });
}

function keyColumnsOf(target: Rule["target"]): readonly Column[] {
  if (target.kind === "exact") return target.columns;
  return target.kind === "lookup" ? target.inputs : [];
}

function isAffected(format: CdcFormat, type: ValueType): boolean {
  if (type.kind === "time") return format === "maxwell";
  if (type.kind !== "text") return false;
  if (type.labels) return format === "maxwell";
  // Debezium and Maxwell decode every form of Unicode correctly, but Canal only UTF-8.
  const decodedCorrectly = format === "canal" ? /^(utf8|ascii)/ : /^(utf|ucs2|ascii)/;
  return !decodedCorrectly.test(type.charset);
}
