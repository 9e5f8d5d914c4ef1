// The facts, the charts, and the table of caches.

import type { CacheMapping, CacheStatus, Overview, Traffic } from "../../runtime/api-types.ts";
import { chart } from "./chart.ts";
import { alarm, byId, type Content, element, remark, show, styled, table, tableMapping, terms } from "./dom.ts";
import { causeOf, count, duration, moment, percent, UNREADABLE } from "./format.ts";
import { purgeButton } from "./purge.ts";

/** The lag chart's scale goes at least this high, so that a few milliseconds do not look like a peak. */
const MIN_LAG_SCALE_MS = 100;
const CACHE_HEADS = [
  "Cache",
  "Hit ratio",
  "Hits",
  "Misses",
  "Bypasses",
  "Stale",
  "Errors",
  "Invalidated",
  "Flushes",
  "Unchanged refills",
  "Last flush",
  "Control",
];

export function showOverview(overview: Overview): void {
  showFacts(overview);
  showCharts(overview);
  showCaches(overview);
}

function trafficOf({ hit, miss, bypass, stale, error }: CacheStatus): Traffic {
  return { reads: hit + miss + bypass + stale + error, hits: hit };
}

function totalOf(parts: readonly Traffic[]): Traffic {
  const sum = (field: keyof Traffic): number => parts.reduce((total, part) => total + part[field], 0);
  return { reads: sum("reads"), hits: sum("hits") };
}

function hitRatio({ reads, hits }: Traffic): string {
  return reads > 0 ? `${percent(hits / reads)} of ${count(reads)} reads` : "no reads";
}

function showFacts({
  redisError,
  leader,
  lagMs,
  maxStalenessMs,
  processes,
  silent,
  audit,
  checkpoint,
  traffic,
  caches,
}: Overview): void {
  const ifRead = (text: string): string => (redisError === null ? text : UNREADABLE);
  show(
    "facts",
    ...terms({
      "Hit ratio, last 5 min": hitRatio(traffic),
      "Hit ratio, since the start": hitRatio(totalOf(caches.map(trafficOf))),
      Tailer: ifRead(leader ?? "none"),
      Lag: `${duration(lagMs ?? 0)} of ${duration(maxStalenessMs)} allowed`,
      Processes: ifRead(
        `${processes.filter(({ ready }) => ready).length} of ${processes.length + silent.length} ready`,
      ),
      "Audited hits": audit
        ? `${count(audit.checked)}: ${count(audit.stale)} stale, ${count(audit.raced)} beside a write`
        : undefined,
      Checkpoint: element("code", ifRead(checkpoint ?? "none")),
    }),
  );
}

function showCharts({ history, answeredBy }: Overview): void {
  const ratios = history.map(({ reads, hits }) => (reads > 0 ? hits / reads : undefined));
  const lags = history.map(({ lagMs }) => lagMs);
  const lagScaleMs = Math.max(MIN_LAG_SCALE_MS, ...lags);
  show("hits", ...chart(ratios, 1, percent(1), hitRatio(totalOf(history))));
  show("lag", ...chart(lags, lagScaleMs, duration(lagScaleMs), `${duration(lags.at(-1) ?? 0)} now`));
  for (const id of ["hits-about", "lag-about"]) show(id, `of ${answeredBy}`);
}

function showCaches({ caches, mappings, redisError, answeredBy }: Overview): void {
  const mappingsByCache = new Map(mappings.map((mapping) => [mapping.cache, mapping]));
  const rows = caches.map((status): Content[] => {
    const { cache, broken, hit, miss, bypass, stale, error, invalidated, flushes, fills, unchangedRefills } = status;
    const { reads } = trafficOf(status);
    const noFlush = redisError === null ? "None on record" : UNREADABLE;
    return [
      element(
        "div",
        element("strong", cache),
        mappingOf(mappingsByCache.get(cache)),
        broken ? alarm(`Broken. ${broken}`) : "",
      ),
      reads > 0 ? percent(hit / reads) : "-",
      hit,
      miss,
      bypass,
      stale,
      styled(error > 0 ? "bad" : "", element("span", error)),
      invalidated,
      flushes,
      fills > 0 ? `${percent(unchangedRefills / fills)} of ${count(fills)}` : "-",
      status.lastFlush
        ? element(
            "div",
            causeOf(status.lastFlush),
            remark([moment(status.lastFlush.at), status.lastFlush.part].filter(Boolean).join(", only ")),
          )
        : noFlush,
      purgeButton({ cache }),
    ];
  });
  show(
    "caches-about",
    redisError === null ? "all processes, since each started" : `only ${answeredBy}, since it started`,
  );
  show("caches", table(CACHE_HEADS, rows, "The config has none."));
  byId<HTMLInputElement>("key").placeholder = mappings[0]?.key.replace(/\{\w+\}/g, "1") ?? "";
}

function mappingOf(mapping: CacheMapping | undefined): Content {
  if (!mapping) return "";
  const namesWithoutDatabase = new Set(mapping.tables.map((own) => own.table.replace(/^[^.]*\./, "")));
  const summary = `${mapping.key} from ${[...namesWithoutDatabase].join(", ")}`;
  return element("details", element("summary", summary), ...mapping.tables.map(tableMapping));
}
