// A rule may lead to single keys and still flush, because the tailer cannot read the row or cannot trust the lookup.
// The tailer finds that out from each change. This file foresees it, for `explain` and `check`. The rules themselves are
// left as they are, since they go into the definition's id.

import type { CacheConfig } from "../config/config.ts";
import { type Problem, warning } from "../runtime/problem.ts";
import { readablePart } from "../schema/charsets.ts";
import { type Column, displayName, type Table, tableId } from "../schema/table.ts";
import type { Rule } from "./definition.ts";

export interface ForcedFlush {
  /**
   * Which writes flush: all writes to the table, whatever they change; those that concern the rule; or only those among
   * them with a text that cannot be read.
   */
  readonly on: "any-write" | "relevant-write" | "unreadable-text";
  /** Both are sentences for an operator. */
  readonly why: string;
  readonly fix: string;
}

/** Says why the rule's cache is flushed although the rule does not ask for it. Returns undefined if it is not. */
export function forcedFlushOf(cache: CacheConfig, rule: Rule): ForcedFlush | undefined {
  return byLogging(cache, rule.table) ?? byOwnTable(cache, rule) ?? byCharset(cache, rule);
}

/** Gives one warning for each table with a forced flush, unless a rule flushes for that table anyway. */
export function warnOfForcedFlushes(cache: CacheConfig, rules: readonly Rule[]): Problem[] {
  const flushing = new Set(rules.filter(({ target }) => target.kind === "flush").map(({ table }) => tableId(table)));
  const warnings = new Map<string, Problem>();
  for (const rule of rules) {
    const forced = flushing.has(tableId(rule.table)) ? undefined : forcedFlushOf(cache, rule);
    if (!forced) continue;
    const table = displayName(rule.table);
    const effect = forced.on === "unreadable-text" ? `A write to ${table} can flush` : `Each write to ${table} flushes`;
    warnings.set(table, warning("cache-flushes", cache.where, `${effect} the whole cache. ${forced.why}`, forced.fix));
  }
  return [...warnings.values()];
}

function byLogging({ cdcFormat }: CacheConfig, { logging }: Table): ForcedFlush | undefined {
  const fix = "That suits a table that seldom changes. Otherwise remove that cause.";
  if (logging?.asStatements) {
    return { on: "any-write", why: "It is versioned by transaction, so MariaDB logs its writes without rows.", fix };
  }
  // Another program's messages name their columns, so the layout in the binlog does not matter to them.
  if (cdcFormat || !logging?.unreadable) return undefined;
  return { on: "any-write", why: `Its rows cannot be read from the binlog. ${logging.unreadable}`, fix };
}

/** This is the case in which tail/crossings.ts finds that a lookup relies on itself. */
function byOwnTable(cache: CacheConfig, { table, target }: Rule): ForcedFlush | undefined {
  // An app-owned cache without sweeps ignores the flush, and gets the keys that the lookup finds.
  const canFlush = cache.owner === "cachetail" || cache.sweep;
  const crossesItself = target.kind === "lookup" && target.via.some((other) => tableId(other) === tableId(table));
  if (!canFlush || !crossesItself) return undefined;
  return {
    on: "relevant-write",
    why: `The lookup of its keys goes through ${table.name} itself, where a change may hide them.`,
    fix: "That suits a table that seldom changes. Otherwise keep the key in a column of each row.",
  };
}

function byCharset({ cdcFormat }: CacheConfig, { target, why }: Rule): ForcedFlush | undefined {
  // Another program decodes the text itself.
  if (cdcFormat) return undefined;
  for (const { name, type } of decodedColumns(target)) {
    // An ENUM is logged as the number of its label.
    if (type.kind !== "text" || type.labels) continue;
    const part = readablePart(type.charset);
    const start = `The column ${name} is in ${type.charset}`;
    const fix = `Convert ${name} to utf8mb4.`;
    if (part === "none") return { on: "relevant-write", why: `${start}, which cannot be read from the binlog.`, fix };
    if (part === "ascii") {
      const found = `${start}, of which only ASCII can be read from the binlog, so other text flushes.`;
      return { on: "unreadable-text", why: `${found} For ASCII: ${why}`, fix };
    }
  }
  return undefined;
}

/** The columns without whose values the target flushes. */
export function decodedColumns(target: Rule["target"]): readonly Column[] {
  if (target.kind === "exact") return target.columns;
  return target.kind === "lookup" ? target.inputs : [];
}
