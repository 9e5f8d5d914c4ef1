// The table of the MySQL listener's shapes.

import type { Queries, ShapeReport } from "../../runtime/api-types.ts";
import { get } from "./api.ts";
import { alarm, byId, type Content, element, show, table, tableMapping } from "./dom.ts";
import { count, percent, seconds, UNREADABLE } from "./format.ts";
import { SteadyList } from "./steady-list.ts";

const MAX_SHOWN = 100;
const HEADS = ["Shape", "Database", "Reads", "Hit ratio", "Net saving for MySQL"];

const list = new SteadyList("queries");
const filter = byId<HTMLInputElement>("query-filter");
const order = byId<HTMLSelectElement>("query-order");
/** The search for which the list was last drawn. A new one redraws it, even under the pointer. */
let drawnFor = "";

for (const control of [filter, order]) control.addEventListener("input", () => void refreshQueries());

function searchText(): string {
  return new URLSearchParams({ filter: filter.value, sort: order.value, limit: String(MAX_SHOWN) }).toString();
}

export async function refreshQueries(): Promise<void> {
  const search = searchText();
  const reply = await get<Queries>(`v1/queries?${search}`);
  if (search !== searchText()) return;
  if (reply.outcome !== "data") return show("queries-scope", `${UNREADABLE}, so these are out of date`);
  const { observe, total, queries } = reply.data;
  if (total > 0) byId("listener").hidden = false;
  const scope = observe
    ? "sql.observe is on, so these are the hits that there would be"
    : "through the MySQL listener, all processes";
  show("queries-scope", total > queries.length ? `${scope}; the first ${queries.length} of ${count(total)}` : scope);
  const content = table(HEADS, queries.map(rowOf), filter.value ? "None has this text." : "None yet.");
  if (search === drawnFor) list.offer(content);
  else list.force(content);
  drawnFor = search;
}

function rowOf(report: ShapeReport): Content[] {
  const { shape, database, reads, hits, savedMs, audited, stale } = report;
  const ofAudit = stale > 0 ? alarm(`${count(stale)} of ${count(audited)} audited hits were stale.`) : "";
  const cell = element("div", element("code", shape), ofAudit, detailsOf(report));
  return [cell, database, reads, reads > 0 ? percent(hits / reads) : "-", seconds(savedMs)];
}

/** Tells what became of the reads that did not hit. The largest share comes first, and shows without a click. */
function detailsOf({ id, reads, misses, refills, unchangedRefills, bypasses, tables }: ShapeReport): Content {
  const afterWrites = `${count(refills)} of ${count(misses)} came after a write, and ${count(unchangedRefills)} of those brought the same result.`;
  const fates = [
    ...bypasses.map((each) => ({ reads: each.count, what: `not cached: ${each.why}`, more: `Fix: ${each.fix}` })),
    ...(misses > 0 ? [{ reads: misses, what: "missed.", more: afterWrites }] : []),
  ];
  const [first, ...others] = fates
    .sort((one, other) => other.reads - one.reads)
    .map((fate) => ({ head: `${percent(fate.reads / reads)} ${fate.what}`, more: fate.more }));
  if (!first) return "";
  const details = element(
    "details",
    element("summary", first.head),
    element("p", first.more),
    ...others.map(({ head, more }) => element("p", `${head} ${more}`)),
    ...tables.map(tableMapping),
  );
  // One that is open must not pass to another shape when the order changes.
  details.dataset.shape = id;
  return details;
}
