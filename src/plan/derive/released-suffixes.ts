// Version 0.2 added a text to the hashes of two rare kinds of cache, whose changes 0.1 could misread. Nothing is misread
// any more. The texts stay because those caches would otherwise start empty after an upgrade from 0.2.

import type { CacheConfig, CdcFormat } from "../../config/config.ts";
import { Writes } from "../../schema/statements/writes.ts";
import { type Catalog, type Column, type TableName, tableId, type ValueType } from "../../schema/table.ts";
import { quoteName } from "../../sql/tokens.ts";
import type { Rule } from "../definition.ts";

/** For the id and the layout of a cache whose keys come from Kafka, and depend on a column of certain types. */
export function kafkaSuffix({ cdcFormat }: CacheConfig, rules: readonly Rule[]): string[] {
  const applies = cdcFormat && rules.flatMap(decidingColumns).some(({ type }) => wasMisread(cdcFormat, type));
  return applies ? [`keys from ${cdcFormat}`] : [];
}

function decidingColumns({ target, when }: Rule): Column[] {
  const tested = when.map(({ column }) => column);
  if (target.kind === "flush") return tested;
  return [...tested, ...(target.kind === "exact" ? target.columns : target.inputs)];
}

function wasMisread(format: CdcFormat, type: ValueType): boolean {
  if (type.kind === "time" || (type.kind === "text" && type.labels)) return format === "maxwell";
  const readCorrectly = format === "canal" ? /^(utf8|ascii)/ : /^(utf|ucs2|ascii)/;
  return type.kind === "text" && !readCorrectly.test(type.charset);
}

/** For the layout of a cache whose table is written by another table's trigger that has an escape in a string. */
export async function triggerSuffix(rules: readonly Rule[], catalog: Catalog): Promise<string[]> {
  const databases = rules.map(({ table }) => table.database);
  const writes = await Writes.read(databases, catalog);
  const othersWrittenWith = ({ database, name }: TableName): TableName[] =>
    writes
      .tablesOf({ kind: "statement", sql: quoteName(name), database, databases: [], backslashEscapes: true })
      ?.filter((table) => table.name !== name) ?? [];
  const escaped = writes.triggers.filter(({ sql }) => /\w''|''\w|\\/.test(sql));
  const written = new Set(escaped.flatMap(({ table }) => othersWrittenWith(table)).map(tableId));
  return rules.some(({ table }) => written.has(tableId(table))) ? ["triggers read with their escapes"] : [];
}
