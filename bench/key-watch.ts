import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Settings } from "../test/support/cachetail.ts";
import { eventually } from "../test/support/eventually.ts";
import type { Instance } from "../test/support/stack.ts";
import { atLeast, atMost, type Claim, isMissed, printClaims, reported } from "./claim.ts";
import { figure, quantile, ROUNDS, range, record, seconds } from "./measure.ts";
import { ITEM, items, type Rig, withRig } from "./rig.ts";
import { cpuSeconds, cpuSecondsOfRedis } from "./usage.ts";

const WRITES_PER_SECOND = 10_000;
const MEASURED_SECONDS = 2;
/** Longer than the wait before a key's first check. */
const LEAD_IN_SECONDS = 0.5;
/** More than one round writes, so that each write is to a new key. */
const MANY = 30_000;
const DELETES = 100;
const TEXT = "x".repeat(380);
const SCHEMA = `${items(MANY)};
  CREATE TABLE member (name VARCHAR(20) PRIMARY KEY, visits INT NOT NULL) COLLATE utf8mb4_0900_ai_ci;
  INSERT INTO member VALUES ('bob', 0)`;

/** A first sweep would build every key before each round. */
const REBUILT = { ...ITEM, owner: "app", action: "rebuild", sweep: false };
const DELETED = { name: "member", key: "user:{name}", watch: [{ table: "member" }], secondDelete: false };

const jsonOf = (id: number): string => `{"id":${id},"text":"${TEXT}"}`;

interface Case {
  readonly title: string;
  readonly cache: Settings;
  /** The keys are this text and a number. */
  readonly prefix: string;
  readonly keys: number;
  /** Throws unless the tailer hears of writes under the prefix. */
  readonly proveWatched: (rig: Rig) => Promise<unknown>;
  readonly mostAddedQueries: number;
}

const OF_REBUILT = {
  cache: REBUILT,
  prefix: "item:",
  proveWatched: loseOldValue,
  // There are up to 500 checks a second. Each asks whether the server is the primary, and then runs the query.
  mostAddedQueries: 1100,
};
const CASES: readonly Case[] = [
  { ...OF_REBUILT, title: "A rebuilt cache, 1,000 keys", keys: 1000 },
  { ...OF_REBUILT, title: "A rebuilt cache, a new key each time", keys: MANY },
  {
    title: "A delete cache with text in its keys, a new key each time",
    cache: DELETED,
    prefix: "user:Name",
    keys: MANY,
    proveWatched: loseOtherSpelling,
    mostAddedQueries: 10,
  },
];

/** `redis` and `tailer` are in percent of a core, and the others are counts a second. */
interface Cost {
  readonly redis: number;
  readonly tailer: number;
  readonly queries: number;
  readonly writes: number;
}

/** Sets an application's writes under a watched prefix beside the same under another, and then times the return of a key. */
export function keyWatch(): Promise<void> {
  return withRig(SCHEMA, async (rig) => {
    const claims: Claim[] = [];
    for (const each of CASES) {
      const rounds: Round[] = [];
      while (rounds.length < ROUNDS) rounds.push(await playRound(rig, each));
      claims.push(...report(each, rounds));
    }
    await rig.stack.start({ ...rig.direct, caches: [REBUILT] });
    await loseOldValue(rig);
    const delays = await Promise.all(
      range(DELETES, 1).map((id) => sleep(id * 23).then(() => msUntilBack(rig.stack.redis.client, id))),
    );
    claims.push(
      reported("From the application's DEL to the key being back, median", `${figure(quantile(delays, 0.5))} ms`),
      atMost(`The same, the longest of ${DELETES}`, Math.max(...delays), 1000, " ms"),
    );
    console.log();
    printClaims(claims);
    if (claims.some(isMissed)) process.exitCode = 1;
  });
}

interface Round {
  readonly watched: Cost;
  readonly unwatched: Cost;
}

/** Each round has a process of its own, and the watched writes come last, since their checks go on for long after them. */
async function playRound(rig: Rig, { cache, prefix, keys, proveWatched }: Case): Promise<Round> {
  const proxy = await rig.stack.start({ ...rig.direct, caches: [cache] });
  await proveWatched(rig);
  const unwatched = await costOfWrites(rig, proxy, `x${prefix.slice(1)}`, keys);
  const watched = await costOfWrites(rig, proxy, prefix, keys);
  await proxy.kill();
  await rig.stack.redis.client.flushall();
  return { watched, unwatched };
}

function report({ title, mostAddedQueries }: Case, rounds: readonly Round[]): Claim[] {
  const sides = (part: keyof Cost): Map<string, number[]> =>
    new Map([
      ["a watched prefix", rounds.map(({ watched }) => watched[part])],
      ["an unwatched prefix", rounds.map(({ unwatched }) => unwatched[part])],
    ]);
  const added = (part: keyof Cost): number =>
    quantile(
      rounds.map(({ watched, unwatched }) => watched[part] - unwatched[part]),
      0.5,
    );
  record(`${title}: Redis's CPU`, "% of a core", sides("redis"));
  record(`${title}: the tailer's CPU`, "% of a core", sides("tailer"));
  record(`${title}: MySQL's queries`, "a second", sides("queries"));
  return [
    atLeast(`${title}: writes a second`, Math.min(...[...sides("writes").values()].flat()), WRITES_PER_SECOND * 0.95),
    atMost("  added to Redis", added("redis"), 15, "% of a core"),
    atMost("  added to the tailer", added("tailer"), 50, "% of a core"),
    atMost("  added to MySQL", added("queries"), mostAddedQueries, " queries a second"),
  ];
}

async function costOfWrites({ stack }: Rig, proxy: Instance, prefix: string, keys: number): Promise<Cost> {
  let writes = 0;
  // Each value is the right one, as a fill's nearly always is.
  const write = (id = writes++ % keys): Promise<unknown> => stack.redis.client.set(prefix + id, jsonOf(id));
  const totals = async (): Promise<Cost> => {
    const [questions] = await stack.sql<{ Value: string }>("SHOW GLOBAL STATUS LIKE 'Questions'");
    const redis = 100 * (await cpuSecondsOfRedis(stack.redis));
    return { redis, tailer: 100 * cpuSeconds(proxy.pid), queries: Number(questions?.Value), writes };
  };
  await paced(LEAD_IN_SECONDS, write);
  const [before, startedAt] = [await totals(), performance.now()];
  await paced(MEASURED_SECONDS, write);
  const [after, taken] = [await totals(), (performance.now() - startedAt) / 1000];
  const rate = (part: keyof Cost): number => (after[part] - before[part]) / taken;
  return { redis: rate("redis"), tailer: rate("tailer"), queries: rate("queries"), writes: rate("writes") };
}

/** It sends the writes that are due about once a millisecond, and does not wait for their replies. */
async function paced(durationSeconds: number, write: () => Promise<unknown>): Promise<void> {
  const [sent, count] = [[] as Promise<unknown>[], durationSeconds * WRITES_PER_SECOND];
  for (const startedAt = performance.now(); sent.length < count; await sleep(1)) {
    const due = Math.min(count, ((performance.now() - startedAt) * WRITES_PER_SECOND) / 1000);
    while (sent.length < due) sent.push(write());
  }
  await Promise.all(sent);
}

async function msUntilBack(redis: Redis, id: number): Promise<number> {
  const key = `item:${id}`;
  await redis.set(key, jsonOf(id));
  // The check that this write brings must be over, with the rest that follows it, or the DEL would share it.
  await sleep(1400);
  const taken = await seconds(async () => {
    await redis.del(key);
    for (const deadline = performance.now() + 15_000; !(await redis.exists(key)); await sleep(2))
      if (performance.now() > deadline) throw new Error(`${key} did not come back.`);
  });
  return taken * 1000;
}

/** The write is repeated, since the tailer may not be listening yet. */
function loseOldValue({ stack: { redis } }: Rig): Promise<void> {
  return eventually(async () => {
    await redis.client.set("item:0", '{"id":0,"text":"old"}');
    await eventually(async () => {
      if ((await redis.client.get("item:0")) !== jsonOf(0)) throw new Error("item:0 keeps its old value.");
    }, 1000);
  });
}

/** The first such change also starts the index of keys, which is what costs the tailer time at each write. */
async function loseOtherSpelling({ stack }: Rig): Promise<void> {
  await stack.redis.client.set("user:BOB", "old");
  await stack.sql("UPDATE member SET visits = visits + 1");
  await eventually(async () => {
    if (await stack.redis.client.exists("user:BOB")) throw new Error("user:BOB has outlived a change to bob.");
  });
}
