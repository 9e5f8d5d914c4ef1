// Follows one key: what Redis holds, whether that differs from MySQL, and why it last went.

import type { Gap, Inspection, Invalidation, Verdict } from "../../runtime/api-types.ts";
import { get } from "./api.ts";
import { alarm, button, byId, type Content, element, onClickOf, onSubmit, remark, show, styled, terms } from "./dom.ts";
import { causeOf, count, describeGap, duration, moment } from "./format.ts";
import { purgeButton } from "./purge.ts";

const REFRESH_MS = 1000;
/** Each look runs the key's query, so the pause after a slow one is this many times as long as it took. */
const PAUSE_FACTOR = 2;

const input = byId<HTMLInputElement>("key");
let followed: { readonly key: string; timer?: ReturnType<typeof setTimeout> } | undefined;

onSubmit("inspect", () => follow(input.value));
input.addEventListener("input", () => input.value === "" && follow(""));
onClickOf("key", (clicked, { detail: mouseClicks }) => {
  input.value = clicked.textContent;
  // The focus would go on holding the list still after the pointer has left it.
  if (mouseClicks > 0) clicked.blur();
  follow(input.value);
});

/** A key that cachetail has cut names no entry, so it stays text. */
export function keyButton(key: string): HTMLElement {
  return key.endsWith("...") ? element("code", key) : button("key", key);
}

/** The empty text ends the following. */
function follow(key: string): void {
  clearTimeout(followed?.timer);
  followed = key === "" ? undefined : { key };
  show("inspection", followed ? remark("Looking") : "");
  if (followed) void look(followed);
}

async function look(own: NonNullable<typeof followed>): Promise<void> {
  const startedAt = performance.now();
  const reply = document.hidden
    ? undefined
    : await get<{ found: Inspection[] }>(`v1/inspect?compare&key=${encodeURIComponent(own.key)}`);
  if (own !== followed) return;
  if (reply?.outcome === "data") {
    show("inspection", ...reply.data.found.map(inspectionOf));
    // The ages change with each look, so a screen reader is told only this.
    show("verdict", reply.data.found.map((found) => `${found.key}: ${headlineOf(found)}`).join(" "));
  } else if (reply) {
    show("inspection", alarm(reply.message));
    show("verdict", reply.message);
  }
  // On a narrow screen, the answer lies far from the lists of keys.
  if (own.timer === undefined) byId("inspection").querySelector("h3, p")?.scrollIntoView({ block: "nearest" });
  own.timer = setTimeout(() => void look(own), Math.max(REFRESH_MS, PAUSE_FACTOR * (performance.now() - startedAt)));
}

function headlineOf({ cached, comparison, note }: Inspection): string {
  if (!cached) return note ?? "Not cached.";
  return comparison ? describeVerdict(comparison) : "Cached.";
}

function describeVerdict(verdict: Verdict): string {
  if (verdict.outcome === "same") return "Same as MySQL right now.";
  if (verdict.outcome === "unknown") return `Not compared with MySQL. ${verdict.why}`;
  return `Differs from MySQL right now, in ${verdict.fields.join(", ")}.`;
}

function inspectionOf(found: Inspection): HTMLElement {
  const { cache, key, cached, note, comparison, ageMs, expiresInMs, invalidation, gap } = found;
  const times = [
    "Cached",
    ageMs !== null && `filled ${duration(ageMs)} ago`,
    expiresInMs !== null && (expiresInMs > 0 ? `expires in ${duration(expiresInMs)}` : "expired"),
  ];
  const colour = { same: "good", differs: "bad", unknown: "" }[comparison?.outcome ?? "unknown"];
  const details = terms({
    State: cached ? times.filter(Boolean).join(", ") : undefined,
    "Last invalidated": lastInvalidation(invalidation, gap),
    Value: ageMs === null ? undefined : valueOf(found),
  });
  return element(
    "article",
    element("h3", element("code", key), element("small", ` in the cache ${cache}`)),
    styled(colour, element("p", element("strong", headlineOf(found)))),
    element("dl", ...details),
    remark((cached && note) || ""),
    purgeButton({ key }),
  );
}

function lastInvalidation(invalidation: Invalidation | null, gap: Gap | null): Content {
  const describe = (item: Invalidation | Gap): string =>
    [
      moment(item.at),
      causeOf(item) && ` by ${causeOf(item)}`,
      item.transaction && `, in transaction ${item.transaction}`,
    ]
      .filter(Boolean)
      .join("");
  const recorded = invalidation ? describe(invalidation) : "Not among the last 10,000 invalidations";
  if (!gap) return recorded;
  const warning = `The record has a gap, so perhaps as late as ${describe(gap)}. ${describeGap(gap)}.`;
  return element("div", alarm(warning), element("p", `On record: ${recorded}`));
}

function valueOf({ value, valueLength }: Inspection): Content {
  if (value === null || valueLength === null) return "no such row";
  const cut = `Cut: these are the first ${count(value.length)} of ${count(valueLength)} characters.`;
  return element("div", value.length < valueLength ? alarm(cut) : "", element("pre", value));
}
