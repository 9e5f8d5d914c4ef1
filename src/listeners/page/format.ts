import type { Gap, Invalidation } from "../../runtime/api-types.ts";

export const UNREADABLE = "Cannot be read";

export function count(number: number): string {
  return number.toLocaleString("en");
}

/** It rounds down, so that 100% means all. */
export function percent(share: number): string {
  return `${Math.floor(share * 1000) / 10}%`;
}

export function duration(ms: number): string {
  const minutes = ms / 60_000;
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (minutes < 2) return `${(ms / 1000).toFixed(1)} s`;
  return minutes < 120 ? `${Math.round(minutes)} min` : `${Math.round(minutes / 60)} h`;
}

/** For a column, in which one unit makes the rows easy to compare. */
export function seconds(ms: number): string {
  const options = { minimumFractionDigits: 1, maximumFractionDigits: 1, signDisplay: "negative" } as const;
  return `${(ms / 1000).toLocaleString("en", options)} s`;
}

/** In the browser's time zone, with the date unless that is today. */
export function moment(at: number): string {
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString("en-GB", { timeStyle: "medium", dateStyle: isToday ? undefined : "medium" });
}

export function causeOf(item: Invalidation | Gap): string {
  if ("flush" in item && item.flush) return `${item.flush.reason}: ${item.flush.detail}`;
  return [item.operation, item.table].filter(Boolean).join(" ");
}

export function describeGap(gap: Gap): string {
  const keys = gap.count === undefined ? "More keys" : `${count(gap.count)} more keys of ${gap.cache}`;
  return `${keys} were invalidated, and not recorded`;
}
