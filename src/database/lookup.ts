import { isRefusal } from "../drivers/mysql/errors.ts";
import { type Session } from "../drivers/mysql/session.ts";
import type { Batch, Cause, QueuedLookup } from "../mapping/batch.ts";
import { strategyOf } from "../mapping/strategy.ts";
import { isShared, keyOfTarget, MEMBER } from "../plan/definition.ts";
import type { Clock } from "../runtime/clock.ts";
import { selectTexts } from "./json-result.ts";
import { preparedFor } from "./prepared-for.ts";

const MAX_KEYS_PER_BATCH = 20_000;
/** The most rows that one lookup of a shared rule may find. A cache of the config has its own `fanOut`. */
const SHARED_RULE_FAN_OUT = 1000;
/** The limit for one lookup, and for starting those of one batch and cache. */
export const LOOKUP_BUDGET_MS = 1000;

/** Runs lookups, and adds the keys that they find to the batch. A lookup that cannot be finished flushes its cache. */
export async function runLookups(
  lookups: Iterable<QueuedLookup>,
  batch: Batch,
  session: Session,
  clock: Clock,
): Promise<void> {
  const deadline = clock.now() + LOOKUP_BUDGET_MS;
  for (const queued of lookups) await lookUp(queued, batch, session, () => clock.now() > deadline);
}

async function lookUp(queued: QueuedLookup, batch: Batch, session: Session, isLate: () => boolean): Promise<void> {
  const { definition, lookup, inputs } = queued;
  const fanOut = isShared(definition) ? SHARED_RULE_FAN_OUT : definition.cache.fanOut;
  const select = `DISTINCT * FROM (${lookup.sql}\n) AS found LIMIT ${fanOut + 1}`;
  const sql = session.mariadb
    ? `SET STATEMENT max_statement_time = ${LOOKUP_BUDGET_MS / 1000} FOR SELECT ${select}`
    : `SELECT /*+ MAX_EXECUTION_TIME(${LOOKUP_BUDGET_MS}) */ ${select}`;
  const slots = lookup.inputs.slice(0, lookup.inputs.length - lookup.carried.length);
  for (const { values: texts, cause } of inputs.withCauses()) {
    // A flush of a served cache makes the other inputs needless. An app-owned cache still needs their keys, since its
    // sweep takes time, or is turned off.
    if (batch.settled(definition)) return;
    if (isLate()) return batch.flush(definition, "lookup", "the lookups took too long", cause);
    const values = slots.map(({ type }, index) => ({ type, text: texts[index] ?? "" }));
    let rows: Map<string, string | null>[] | undefined;
    try {
      rows = await selectTexts(session, preparedFor(definition, sql), values, fanOut);
    } catch (error) {
      // A lookup that MySQL refuses or gives up on would do so again after a restart.
      if (!isRefusal(error)) throw error;
      batch.flush(definition, "lookup", `a lookup failed: ${error.message}`, cause);
      continue;
    }
    if ((batch.keys.get(definition)?.size ?? 0) > MAX_KEYS_PER_BATCH) {
      return batch.flush(definition, "fan-out", "a lookup found too many keys", cause);
    }
    if (!rows) batch.flush(definition, "fan-out", "a lookup found too many keys", cause);
    for (const row of rows ?? []) {
      lookup.carried.forEach((name, index) => row.set(name.toLowerCase(), texts[slots.length + index] ?? null));
      addKey(queued, row, batch, cause);
    }
  }
}

function addKey(
  { definition, lookup }: QueuedLookup,
  row: ReadonlyMap<string, string | null>,
  batch: Batch,
  cause: Cause,
): void {
  const { params = [], members } = isShared(definition) ? {} : definition;
  const parts = lookup.guard === undefined ? undefined : definition.guarding?.kinds[lookup.guard]?.parts;
  const results =
    parts?.map(({ type }, index) => ({ name: String(index), type })) ?? params.filter((param) => param.selects);
  const values = results.map(({ name, type }) => {
    const text = row.get(name.toLowerCase());
    return typeof text === "string" ? strategyOf(definition).lookedUpValue(type, text) : text;
  });
  // NULL equals nothing, so no key leads to this row.
  if (values.includes(null)) return;
  if (members && lookup.carried.includes(MEMBER)) values.push(row.get(MEMBER));
  if (values.every((value) => typeof value === "string")) batch.addKey(definition, keyOfTarget(lookup, values), cause);
  else batch.flush(definition, "lookup", "a lookup gave a value that is no key", cause);
}
