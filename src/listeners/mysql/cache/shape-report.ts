// Tells a shape in an operator's terms.

import { hash } from "node:crypto";
import type { Rule } from "../../../plan/definition.ts";
import type { RuleUse } from "../../../plan/shapes/shape-guards.ts";
import type { ShapeReport, TableMapping } from "../../../runtime/api-types.ts";
import { displayName } from "../../../schema/table.ts";
import { BYPASSES } from "./bypass.ts";
import type { Shape } from "./shape.ts";

/** Of a long shape this much is shown at each end, since an ORM's statements differ only after their columns. */
const SHOWN_END_LENGTH = 500;
const ALL_RESULTS = "A changed row removes all its results";

type Shown = Pick<ShapeReport, "id" | "database" | "shape">;

const shown = new WeakMap<Shape, Shown>();

export function reportOf(shape: Shape): ShapeReport {
  const { savedMs, spentMs, standing } = shape.account;
  const { reads, hits, misses, refills, unchangedRefills, audited, stale, bypasses } = shape.tally;
  const hindrance = standing === "resting" ? BYPASSES.resting : shape.refusal;
  return {
    ...shownOf(shape),
    reads,
    hits,
    misses,
    refills,
    unchangedRefills,
    audited,
    stale,
    savedMs: Math.round(savedMs - spentMs),
    spentMs: Math.round(spentMs),
    notCached: (hindrance ?? (hits + misses === 0 ? bypasses[0] : undefined))?.why ?? null,
    bypasses,
    tables: tablesOf(shape),
  };
}

function shownOf(shape: Shape): Shown {
  const known = shown.get(shape);
  if (known) return known;
  const { text, database } = shape.text;
  const whole = text.replace(/:p\d+/g, "?").replace(/:list\d+/g, "...");
  const isLong = whole.length > 2 * SHOWN_END_LENGTH;
  const made = {
    id: hash("sha256", `${database}\0${text}`).slice(0, 16),
    database,
    shape: isLong ? `${whole.slice(0, SHOWN_END_LENGTH)} [...] ${whole.slice(-SHOWN_END_LENGTH)}` : whole,
  };
  shown.set(shape, made);
  return made;
}

function tablesOf(shape: Shape): TableMapping[] {
  const mappings = (shape.found?.uses ?? []).flatMap((use) =>
    use.definition.rules.map((rule) => ({
      table: displayName(rule.table),
      ...effectOf(rule, use, shape),
      columns: rule.columns?.map(({ name }) => name) ?? null,
    })),
  );
  return [...new Map(mappings.map((mapping) => [`${mapping.table} ${mapping.why}`, mapping])).values()];
}

function effectOf(rule: Rule, use: RuleUse, { account, found }: Shape): Pick<TableMapping, "how" | "why"> {
  const { kind } = rule.target;
  // The rules after the first are those of cascades, and have sentences of their own.
  if (rule !== use.definition.rules[0]) return { how: use.chosen ? kind : "flush", why: rule.why };
  if (!use.chosen) {
    const fix = "To narrow that, compare one of its columns with a value, or join it by indexed columns.";
    return { how: "flush", why: `${ALL_RESULTS}. ${fix}` };
  }
  if (kind === "lookup" && account.standing === "blunt")
    return { how: "flush", why: `${ALL_RESULTS}, since looking them up cost more than it saved.` };
  const columns = use.chosen.parts.map(({ on }) => on.column.name).join(" and ");
  const effect =
    kind === "lookup"
      ? `A query finds the ${columns} that a changed row leads to, and those results are removed.`
      : `A changed row removes only the results that ask for its ${columns}.`;
  const exception =
    " Some reads had a value that does not read as the column's type, and any changed row removes theirs.";
  return { how: kind, why: found?.widened.has(use) ? effect + exception : effect };
}
