// The status page's script, which runs in the browser.

import type { Overview } from "../../runtime/api-types.ts";
import { get, pause, rememberToken } from "./api.ts";
import { byId, onSubmit } from "./dom.ts";
import { showHealth, showLocked, showOutOfDate } from "./health.ts";
import { showKeyLists } from "./key-lists.ts";
import { showOverview } from "./overview.ts";
import { setPurgePossible } from "./purge.ts";
import { refreshQueries } from "./queries.ts";

const STATUS_EVERY_MS = 1000;
const QUERIES_EVERY_MS = 3000;

async function refreshStatus(): Promise<void> {
  const reply = await get<Overview>("v1/status");
  if (reply.outcome === "locked") return showLocked(reply.message);
  if (reply.outcome !== "data") return showOutOfDate(reply.message);
  showHealth(reply.data);
  showOverview(reply.data);
  showKeyLists(reply.data);
  setPurgePossible(reply.data.canPurge);
}

async function repeat(everyMs: number, refresh: () => Promise<void>): Promise<never> {
  for (;;) await Promise.all([refresh(), pause(everyMs)]);
}

onSubmit("login", () => rememberToken(byId<HTMLInputElement>("token").value));
await Promise.all([repeat(STATUS_EVERY_MS, refreshStatus), repeat(QUERIES_EVERY_MS, refreshQueries)]);
