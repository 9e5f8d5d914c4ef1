// What clients send for one transaction: a framework's statements around it, and the application's work in it.
import { ABSENT_BALANCE, BALANCES, COUNT_OF_NOTHING, NO_ROWS, randomTransfer } from "./bank.ts";
import type { Chance } from "./chance.ts";
import { SELECTS } from "./shop.ts";
import { FOR_UPDATE } from "./sql-session.ts";

const LEVELS = ["REPEATABLE READ", "READ COMMITTED", "SERIALIZABLE"];
const SHOP_READS = 4;

/** Each of these leaves the session as it was at the login. */
const FRAMES = {
  BEGIN: (work, chance) => ["BEGIN", ...work, chance.happens(0.8) ? "COMMIT" : "ROLLBACK"],
  "consistent snapshot": (work) => ["START TRANSACTION WITH CONSISTENT SNAPSHOT", ...work, "COMMIT"],
  "autocommit off": (work) => ["SET autocommit=0", ...work, "COMMIT", "SET autocommit=1"],
  "ended by autocommit": (work) => ["SET autocommit=0", ...work, "SET autocommit=1"],
  Spring: (work) => [
    "SET SESSION TRANSACTION READ ONLY",
    "SET autocommit=0",
    ...work,
    "COMMIT",
    "SET autocommit=1",
    "SET SESSION TRANSACTION READ WRITE",
  ],
  Go: (work, chance) => [
    `SET TRANSACTION ISOLATION LEVEL ${chance.pick(LEVELS)}`,
    chance.pick(["START TRANSACTION", "START TRANSACTION READ ONLY"]),
    ...work,
    "COMMIT",
  ],
  "a level for the session": (work, chance) => [
    `SET SESSION TRANSACTION ISOLATION LEVEL ${chance.pick(LEVELS)}`,
    ...(chance.happens(0.5) ? ["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"] : []),
    "BEGIN",
    ...work,
    "COMMIT",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
  ],
} satisfies Record<string, (work: readonly string[], chance: Chance) => string[]>;

/** Reads every account, one by one, from a random one on. */
function audit(chance: Chance): string[] {
  const first = chance.below(BALANCES.length);
  return [...BALANCES.slice(first), ...BALANCES.slice(0, first)].map(({ sql }) => sql);
}

const lockOne = (chance: Chance): string => chance.pick(BALANCES).sql + FOR_UPDATE;

const WORKS = {
  nothing: () => [],
  audit,
  "read shops": (chance) => Array.from({ length: SHOP_READS }, () => chance.pick(SELECTS).sql),
  "no rows, then audit": (chance) => [NO_ROWS.sql, ...audit(chance)],
  "count nothing, then audit": (chance) => [COUNT_OF_NOTHING.sql, ...audit(chance)],
  "an absent key, then audit": (chance) => [ABSENT_BALANCE.sql, ...audit(chance)],
  "lock, then audit": (chance) => [lockOne(chance), ...audit(chance)],
  "audit, then lock": (chance) => [...audit(chance), lockOne(chance)],
  "audit in a savepoint": (chance) => ["SAVEPOINT here", ...audit(chance), "ROLLBACK TO here"],
  "two chained audits": (chance) => [...audit(chance), "COMMIT AND CHAIN", ...audit(chance)],
  transfer: randomTransfer,
  "transfer between audits": (chance) => [...audit(chance), ...randomTransfer(chance), ...audit(chance)],
} satisfies Record<string, (chance: Chance) => string[]>;

export type Frame = keyof typeof FRAMES;
export type Work = keyof typeof WORKS;
export const ALL_FRAMES = Object.keys(FRAMES) as Frame[];
export const ALL_WORKS = Object.keys(WORKS) as Work[];

export function randomScript(frames: readonly Frame[], works: readonly Work[], chance: Chance): string[] {
  return FRAMES[chance.pick(frames)](WORKS[chance.pick(works)](chance), chance);
}
