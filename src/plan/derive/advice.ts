import type { CacheConfig } from "../../config/config.ts";
import { type Problem, warning } from "../../runtime/problem.ts";
import { displayName } from "../../schema/table.ts";
import type { Rule } from "../definition.ts";
import { describeFilter } from "../filter.ts";
import { warnOfForcedFlushes } from "../forced-flushes.ts";
import type { KeySourceSearch } from "./key-source.ts";

/** Warns of what makes a cache less useful than its operator may expect. */
export function advise(cache: CacheConfig, rules: readonly Rule[], keys: KeySourceSearch | undefined): Problem[] {
  const problems: Problem[] = [];
  if (
    cache.owner === "app" &&
    cache.type !== "string" &&
    cache.key.params.length > 0 &&
    keys &&
    keys.kind !== "found"
  ) {
    const message = `Its keys cannot be listed, so a sweep or an audit does not find one that Redis lacks. ${keys.why}`;
    const fix = "Put the table that holds the key first, or fill the cache with: cachetail warm --query";
    problems.push(warning("keys-unlisted", cache.where, message, fix));
  }
  const meant =
    cache.watch.some((watch) => watch.flush) || (cache.owner === "cachetail" && cache.invalidateEveryMs > 0);
  const flushing = new Map(
    rules.filter(({ target }) => target.kind === "flush").map((rule) => [displayName(rule.table), rule]),
  );
  for (const [table, { why, filter }] of meant ? [] : flushing) {
    const ways =
      cache.owner === "cachetail"
        ? "tie its rows to the key with =, IN or a range, or set invalidateEvery"
        : "tie its rows to the key with equalities joined by AND";
    const writes = filter ? `Each write to ${table} of a row with ${describeFilter(filter)}` : `Each write to ${table}`;
    const fix = `That suits a table that seldom changes. Otherwise ${ways}.`;
    problems.push(warning("cache-flushes", cache.where, `${writes} flushes the whole cache. ${why}`, fix));
  }
  return [...problems, ...warnOfForcedFlushes(cache, rules)];
}
