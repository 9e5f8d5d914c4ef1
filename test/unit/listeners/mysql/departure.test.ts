import { expect, test } from "vitest";
import { Departure, type Lull, type Urgency } from "../../../../src/listeners/mysql/departure.ts";
import { Com, Status } from "../../../../src/listeners/mysql/protocol.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

const URGENCIES: Urgency[] = ["unnoticed", "after-transaction", "now"];
const BUSY: Lull = { status: Status.autocommit, hasJustEndedTransaction: false, nextCommand: undefined };

/** The least urgency at which a connection of this age leaves, once it has been idle for so long. */
async function leavesAt(lull: Partial<Lull>, { ageMs = 5000, idleMs = 0 } = {}) {
  const clock = new ManualClock();
  const departure = new Departure(clock);
  await clock.advance(ageMs);
  departure.isDue({ ...BUSY, ...lull });
  await clock.advance(idleMs);
  return URGENCIES.find((urgency) => Object.assign(departure, { urgency }).isDue({ ...BUSY, ...lull }));
}

test("a connection leaves first at the moments that its pool does not notice", async () => {
  expect(await leavesAt({}, { idleMs: 1000 })).toBe("unnoticed");
  expect(await leavesAt({ nextCommand: Com.ping })).toBe("unnoticed");
  expect(await leavesAt({ status: 0, hasJustEndedTransaction: true })).toBe("after-transaction");
  expect(await leavesAt({}, { idleMs: 999 })).toBe("now");
  expect(await leavesAt({ nextCommand: Com.query }, { idleMs: 5000 })).toBe("now");
});

test("a new connection is left its first check and its first transaction", async () => {
  expect(await leavesAt({ nextCommand: Com.ping }, { ageMs: 10 })).toBe("now");
  expect(await leavesAt({ hasJustEndedTransaction: true }, { ageMs: 10 })).toBe("now");
});

test("a transaction that has begun keeps its connection, even before its first statement", async () => {
  expect(await leavesAt({ status: Status.inTransaction, nextCommand: Com.ping }, { idleMs: 5000 })).toBeUndefined();
  expect(await leavesAt({ status: 0 })).toBeUndefined();
  expect(await leavesAt({ status: 0, nextCommand: Com.query }, { idleMs: 5000 })).toBeUndefined();
  expect(await leavesAt({ hasHadWrongFlag: true })).toBeUndefined();
  // A pool with autocommit off has connections that it has never used.
  expect(await leavesAt({ status: 0 }, { idleMs: 1000 })).toBe("now");
});
