import { EventEmitter, once } from "node:events";
import { BasicClientSideCache, createClient } from "redis";
import { Client } from "../src/client/index.ts";
import { Memory } from "../src/client/memory.ts";
import { eventually } from "../test/support/eventually.ts";
import type { Instance } from "../test/support/stack.ts";
import { atLeast, type Claim, isMissed, printClaims } from "./claim.ts";
import { alternateWarm, MANY_ROUNDS, quantile, range, record, results, seconds } from "./measure.ts";
import { ITEM, items, type Rig, withRig } from "./rig.ts";

const ROWS = 1000;
/** So many rows have about 100 kB of JSON. */
const ROWS_PER_PAGE = 250;
const ROUND_MS = 250;
const COMMITS = 150;
const SCHEMA = `${items(ROWS)}; UPDATE item SET n = id DIV ${ROWS_PER_PAGE}; CREATE INDEX by_page ON item (n);
  CREATE TABLE counter (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO counter VALUES (1, 0)`;
const PAGE = {
  name: "page",
  key: "page:{n}",
  query: "SELECT id, text FROM item WHERE n = :n ORDER BY id",
  result: "rows",
};
const COUNTER = { name: "counter", key: "counter:{id}", query: "SELECT n FROM counter WHERE id = :id" };
const [IOREDIS, NODE_REDIS] = ["ioredis and JSON.parse", "node-redis's cache and JSON.parse"];

interface Load {
  readonly title: string;
  readonly cache: string;
  readonly keys: number;
  readonly atOnce: number;
  /** The least ratios to ioredis. */
  readonly floors?: { readonly plain: number; readonly near: number };
}

const LOADS: readonly Load[] = [
  { title: "400 bytes, one read at a time", cache: "item", keys: ROWS, atOnce: 1, floors: { plain: 0.7, near: 20 } },
  { title: "400 bytes, 64 reads at once", cache: "item", keys: ROWS, atOnce: 64 },
  { title: "100 kB, one read at a time", cache: "page", keys: ROWS / ROWS_PER_PAGE, atOnce: 1 },
];

/** Sets `cachetail/client` beside Redis clients that read the same JSON from Redis itself. */
export function client(): Promise<void> {
  return withRig(SCHEMA, async (rig) => {
    const proxy = await rig.stack.start({ ...rig.direct, caches: [ITEM, PAGE, COUNTER] });
    const claims: Claim[] = [];
    for (const load of LOADS) claims.push(...(await compareReads(rig, proxy, load)));
    for (const count of [1, 200]) await compareRemovals(rig, proxy, count);
    console.log();
    printClaims(claims);
    if (claims.some(isMissed)) process.exitCode = 1;
  });
}

async function connectNodeRedis({ stack }: Rig) {
  const copies = new BasicClientSideCache();
  return { copies, redis: await createClient({ url: stack.redis.url, RESP: 3, clientSideCache: copies }).connect() };
}

async function compareReads(rig: Rig, proxy: Instance, load: Load): Promise<Claim[]> {
  const { title, cache, keys, floors } = load;
  const ioredis = rig.stack.redis.client;
  const nodeRedis = await connectNodeRedis(rig);
  const [plain, near] = [new Client({ url: proxy.url }), new Client({ url: proxy.url, nearCache: true })];
  for (const id of range(keys)) {
    await ioredis.set(`${cache}:${id}`, (await proxy.warm(cache, id)).text);
    await Promise.all([near.get(cache, id), nodeRedis.redis.get(`${cache}:${id}`)]);
  }
  const side = (read: (id: number) => Promise<unknown>) => () => readsPerSecond(load, read);
  const samples = await alternateWarm(
    {
      plain: side((id) => plain.get(cache, id)),
      [IOREDIS]: side(async (id) => JSON.parse(String(await ioredis.get(`${cache}:${id}`)))),
      near: side((id) => near.get(cache, id)),
      [NODE_REDIS]: side(async (id) => JSON.parse(String(await nodeRedis.redis.get(`${cache}:${id}`)))),
    },
    MANY_ROUNDS,
  );
  nodeRedis.redis.destroy();
  if (nodeRedis.copies.stats().hitRate() < 0.5) throw new Error("node-redis did not read from its own memory.");

  /** Gives the ratio to ioredis. */
  const compare = (work: string, ours: string, ...peers: string[]): number => {
    const named = peers.map((peer): [string, number[]] => [peer, samples.get(peer) ?? []]);
    record(work, "/s", new Map([["cachetail/client", samples.get(ours) ?? []], ...named]));
    return results.findLast(({ peer }) => peer === IOREDIS)?.ratio ?? Number.NaN;
  };
  const plainRatio = compare(`The client: ${title}`, "plain", IOREDIS);
  const nearRatio = compare(`The client with nearCache: ${title}`, "near", IOREDIS, NODE_REDIS);
  if (!floors) return [];
  return [
    atLeast(`${title}, as a multiple of ioredis`, plainRatio, floors.plain),
    atLeast("The same with nearCache", nearRatio, floors.near),
  ];
}

async function readsPerSecond({ keys, atOnce }: Load, read: (id: number) => Promise<unknown>): Promise<number> {
  const deadline = performance.now() + ROUND_MS;
  let count = 0;
  const readOn = async (): Promise<void> => {
    while (performance.now() < deadline) if (!(await read(count++ % keys))) throw new Error("A read found no value.");
  };
  const taken = await seconds(() => Promise.all(range(atOnce).map(readOn)));
  // Hits in memory never yield to the event loop, and the next side should not pay for what has piled up in it.
  await new Promise(setImmediate);
  return count / taken;
}

/** Clients that each hold a copy of the counter. */
interface Holders {
  /** Has each of them take a copy of this value. */
  readonly hold: (n: number) => Promise<unknown>;
  readonly afterCommit?: () => Promise<unknown>;
}

/** The peer is an application that keeps Redis right by itself, with a SET straight after its commit. */
async function compareRemovals(rig: Rig, proxy: Instance, count: number): Promise<void> {
  const removals = new EventEmitter();
  const ours = range(count).map(() => new Client<{ counter: { n: number } }>({ url: proxy.url, nearCache: true }));
  const theirs = await Promise.all(range(count).map(() => connectNodeRedis(rig)));
  for (const { copies } of theirs) copies.on("invalidate", () => removals.emit("removal"));
  const stopListening = onEachDrop(() => removals.emit("removal"));
  const holdIn = (one: (typeof ours)[number], n: number): Promise<void> =>
    eventually(async () => {
      await one.get("counter", 1);
      // Only a read from memory can win this race.
      const held = await Promise.race([one.get("counter", 1), Promise.resolve(null)]);
      if (held?.n !== n) throw new Error(`A client holds ${held?.n} in place of ${n}.`);
    });
  const samples = await alternateWarm({
    "cachetail/client": () =>
      removalDelays(rig, removals, count, { hold: (n) => Promise.all(ours.map((one) => holdIn(one, n))) }),
    "node-redis, and a SET by the writer": () =>
      removalDelays(rig, removals, count, {
        hold: () => Promise.all(theirs.map(({ redis }) => redis.get("own-counter"))),
        afterCommit: () => rig.stack.redis.client.set("own-counter", "{}"),
      }),
  });
  stopListening();
  for (const { redis } of theirs) redis.destroy();
  for (const share of [0.5, 0.99]) {
    record(
      `From a commit to the copy's removal, ${count} ${count === 1 ? "client" : "clients"}, p${share * 100}`,
      "ms",
      new Map([...samples].map(([name, rounds]) => [name, rounds.map((round) => quantile(round, share))])),
    );
  }
}

/** The client tells nobody of a removal, and a read would add the time of a fill. Returns what undoes this. */
function onEachDrop(listener: () => void): () => void {
  const drop = Reflect.get(Memory.prototype, "drop");
  Memory.prototype.drop = function (this: Memory, label: string): void {
    drop.call(this, label);
    listener();
  };
  return () => void (Memory.prototype.drop = drop);
}

/** For each commit and each client, the milliseconds since the UPDATE was sent. A removal can come before the OK. */
async function removalDelays(
  { stack }: Rig,
  removals: EventEmitter,
  count: number,
  holders: Holders,
): Promise<number[]> {
  const delays: number[] = [];
  const [{ n: first } = { n: 0 }] = await stack.sql<{ n: number }>("SELECT n FROM counter");
  for (const n of range(COMMITS, first)) {
    await holders.hold(n);
    const [sentAt, wanted] = [performance.now(), delays.length + count];
    removals.on("removal", () => delays.push(performance.now() - sentAt) === wanted && removals.emit("all"));
    await Promise.all([
      once(removals, "all", { signal: AbortSignal.timeout(10_000) }),
      stack.sql("UPDATE counter SET n = n + 1").then(holders.afterCommit),
    ]);
    removals.removeAllListeners("removal");
  }
  return delays;
}
