// The lists of recent invalidations and of hot keys.

import type { Gap, Invalidation, Overview, Recent } from "../../runtime/api-types.ts";
import { get } from "./api.ts";
import { alarm, byId, type Content, element, remark, styled, table } from "./dom.ts";
import { causeOf, describeGap, moment, UNREADABLE } from "./format.ts";
import { keyButton } from "./inspector.ts";
import { SteadyList } from "./steady-list.ts";

const recentList = new SteadyList("recent");
const hotList = new SteadyList("hot");
const filter = byId<HTMLInputElement>("filter");
const pauseButton = byId("pause");

/** The filter for which the list was last drawn. A new one redraws it, even while it is paused. */
let drawnFor = "";
let isSearching = false;

pauseButton.addEventListener("click", () => {
  const isPaused = pauseButton.textContent === "Pause";
  pauseButton.textContent = isPaused ? "Resume" : "Pause";
  recentList.setPaused(isPaused);
});
filter.addEventListener("input", () => void search());

export function showKeyLists(overview: Overview): void {
  const hot = overview.hotKeys.map(({ key, readsPerSecond }) => [keyButton(key), readsPerSecond]);
  const hasListener = overview.processes.some(({ listener }) => listener);
  const ofListener = hasListener ? " The MySQL listener's statements have no keys, and are under Queries." : "";
  hotList.offer(table(["Key", "Reads/s"], hot, `None has been found with ten reads a second.${ofListener}`));
  if (overview.redisError !== null) recentList.offer(alarm(`${UNREADABLE}: ${overview.redisError}.`));
  else if (filter.value === "" && drawnFor === "") recentList.offer(tableOf(overview, "None yet."));
  else void search();
}

/** The status has only the last few items, so cachetail is asked to search all that it has. */
async function search(): Promise<void> {
  if (isSearching) return;
  isSearching = true;
  const text = filter.value;
  const reply = await get<Recent>(`v1/invalidations?filter=${encodeURIComponent(text)}`);
  isSearching = false;
  if (text !== filter.value) return search();
  const content = reply.outcome === "data" ? tableOf(reply.data, "None has this text.") : alarm(reply.message);
  if (text === drawnFor) recentList.offer(content);
  else recentList.force(content);
  drawnFor = text;
}

function tableOf({ invalidations, gaps }: Recent, whenEmpty: string): HTMLElement {
  const rows = [...gaps, ...invalidations]
    .sort((a, b) => b.at - a.at)
    .map((item) => [moment(item.at), subjectOf(item), causeOf(item), element("code", item.transaction ?? "")]);
  return table(["Time", "Key", "Cause", "Transaction"], rows, whenEmpty);
}

function subjectOf(item: Invalidation | Gap): Content {
  if ("skipped" in item) return remark(describeGap(item));
  if (item.key === null)
    return styled("flush", element("strong", item.part ? `${item.cache}: ${item.part}` : `all of ${item.cache}`));
  return item.byGuard ? element("code", item.key) : keyButton(item.key);
}
