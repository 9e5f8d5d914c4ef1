import type { Running } from "../cachetail.ts";
import { eventually } from "../eventually.ts";
import type { Stack } from "../stack.ts";
import type { Visit } from "./visit.ts";

const WARM_UP_LIMIT_MS = 90_000;

/** The HTML of each page, by its path. They are asked for one after another. */
export async function readPages(visit: Visit, paths: readonly string[]): Promise<Record<string, string>> {
  const pages: Record<string, string> = {};
  for (const path of paths) {
    const { status, text } = await visit(path);
    if (status !== 200) throw new Error(`${path} has status ${status}:\n${text.slice(-2000)}`);
    pages[path] = text;
  }
  return pages;
}

/**
 * Reads the pages until a whole pass fills no entry and meets no shape that is still to be analysed. A site that puts the
 * current time into its SELECTs misses in every new second, so with `readsTheClock` a pass may have misses.
 */
export function warmPages(
  cachetail: Running,
  visit: Visit,
  paths: readonly string[],
  { readsTheClock = false } = {},
): Promise<void> {
  const coldReads = async (): Promise<number> =>
    (readsTheClock ? 0 : await cachetail.metric("cachetail_reads_total", { cache: "sql", outcome: "miss" })) +
    (await cachetail.metric("cachetail_sql_bypasses_total", { reason: "new" }));
  return eventually(async () => {
    const before = await coldReads();
    await readPages(visit, paths);
    const cold = (await coldReads()) - before;
    if (cold > 0) throw new Error(`The site is not warm: ${cold} reads were misses or of new shapes.`);
  }, WARM_UP_LIMIT_MS);
}

/** How many SELECTs MySQL has run for an account. Those that the listener adds on its connections count too. */
export async function selectsOf(stack: Stack, user: string): Promise<number> {
  const [row] = await stack.sql<{ selects: number }>(
    `SELECT COUNT_STAR AS selects FROM performance_schema.events_statements_summary_by_user_by_event_name
      WHERE USER = ? AND EVENT_NAME = 'statement/sql/select'`,
    [user],
  );
  return Number(row?.selects);
}
