import type { Redis } from "ioredis";
import { type AppCounts, Application, noAppCounts } from "./application.ts";
import { BALANCES, randomTransfer, transferred } from "./bank.ts";
import type { Chance } from "./chance.ts";
import { CLIENT_FAULTS, type ClientFaultName } from "./client-faults.ts";
import type { Climate, ListenerClimate, Span, Trouble } from "./climate.ts";
import { FAULTS, type FaultName, LONGEST_FAULT_MS, TABLE_FAULTS, type TableFaultName } from "./faults.ts";
import type { LevelCounts } from "./levels.ts";
import { type ClientCounts, NearClient, noClientCounts } from "./near-client.ts";
import type { SimulatedProcess } from "./process.ts";
import type { Product } from "./product.ts";
import { checkedRead, type Outcome, type Read } from "./reads.ts";
import { randomRowStatement } from "./row-statements.ts";
import { CACHES, CALM, randomRows, randomStatements, SELECTS, unravelling } from "./shop.ts";
import { SqlClients, type SqlCounts } from "./sql-clients.ts";
import type { TransactionCounts } from "./transaction-client.ts";
import { World } from "./world.ts";

/** After the last fault has ended, a lost connection can take the tailer's whole statement timeout to be noticed. */
const RECOVERY_LIMIT_MS = LONGEST_FAULT_MS + 45_000;
const RECOVERY_STEP_MS = 500;
const CLUSTER_WRITE_GAP_MS = 80;
const STRONG_CLIENT_SHARE = 0.02;
const SQUALL: Span = [200, 1500];
/** A quiet time ends when all has been well at this many looks in a row. */
const GOOD_LOOKS = 2;

export interface Played {
  readonly failure: string | undefined;
  readonly trace: readonly string[];
  readonly digest: number;
  readonly virtualMs: number;
  readonly writes: number;
  readonly faults: ReadonlyMap<string, number>;
  readonly reads: Record<Outcome, number>;
  /** These three are all zero in a world without the MySQL listener. */
  readonly sql: SqlCounts;
  readonly transactions: TransactionCounts;
  readonly levels: LevelCounts;
  readonly application: AppCounts;
  readonly nearClients: ClientCounts;
}

/** Plays one world: a storm of reads, writes and faults, some squalls, and a calm in which every cache must hit again. */
export async function play(seed: string, climate: Climate, product: Product, realRedis: Redis): Promise<Played> {
  await realRedis.flushall();
  const world = new World(seed, climate, product, realRedis);
  const { scheduler, chance, timeline } = world;
  const reads: Played["reads"] = { hit: 0, miss: 0, bypass: 0, stale: 0, refused: 0 };
  const faults = new Map<string, number>();
  /** It changes when a storm ends, which stops all that was repeated in that storm. */
  let storm = 0;
  // Where all the trouble is on other tables, P6 says that a cache which has had a hit has nothing but hits from then on.
  const trouble = drawTrouble(climate.trouble, chance);
  const calmIsWarm = new Set<SimulatedProcess>();
  const checkCalm = ({ process, strong }: Read, wasWarm: boolean, outcome: Outcome): void => {
    if (outcome === "hit") calmIsWarm.add(process);
    else if (wasWarm && !strong) world.fail(`P6 violated: ${process.name}'s read of calm was a ${outcome}.`);
  };

  const repeat = (meanGapMs: number, action: () => unknown): void => {
    const ownStorm = storm;
    scheduler.after(chance.gap(meanGapMs), () => {
      if (storm !== ownStorm) return undefined;
      repeat(meanGapMs, action);
      return action();
    });
  };
  const inSqualls: Parameters<typeof repeat>[] = [];
  const repeatInEveryStorm: typeof repeat = (meanGapMs, action) => {
    inSqualls.push([meanGapMs, action]);
    repeat(meanGapMs, action);
  };
  const start = (read: Read, then: (outcome: Outcome) => void = () => {}): void => {
    const begin = (): void => {
      const proxy = read.process.running?.proxy;
      if (!proxy) return;
      const wasWarm = calmIsWarm.has(read.process);
      void checkedRead(world, proxy, read).then((outcome) => {
        if (trouble.kind === "tables" && read.cache === CALM) checkCalm(read, wasWarm, outcome);
        reads[outcome]++;
        then(outcome);
      });
    };
    scheduler.after(0, begin, read.process);
  };

  // Each read of the process with no near cache is a trip to the real Redis, which is where the time goes.
  const drawReader = (): SimulatedProcess =>
    world.processes[chance.happens(0.1) ? 0 : 1 + chance.below(world.processes.length - 1)] as SimulatedProcess;
  const strongShare = chance.pick(climate.strongShares);
  repeat(chance.between(...climate.readGap), () => {
    const cache = chance.pick(CACHES);
    const process = drawReader();
    for (let together = 1 + chance.below(3); together > 0; together--)
      start({ process, cache, values: chance.pick(cache.keys), strong: chance.happens(strongShare) });
  });
  // Each commit runs a script for every bucket, so a cluster gets fewer writes.
  const drawWriteGap = (span: Span): number =>
    Math.max(chance.between(...span), world.buckets > 1 ? CLUSTER_WRITE_GAP_MS : 0);
  repeatInEveryStorm(drawWriteGap(climate.writeGap), () => {
    const { server } = world.address;
    if (chance.happens(climate.unravellingShare)) {
      // If the tailer lags by between one gap and two, each lookup sees the next write and no later one.
      const gapMs = chance.between(10, 200);
      for (const [place, write] of unravelling(server.loggedData, chance).entries())
        scheduler.after(place * gapMs, () => server.write(write(server.loggedData, timeline.length)));
      return;
    }
    // Writes come in bursts, so that one is often logged while another is being handled.
    for (let burst = chance.happens(0.7) ? 1 : 2 + chance.below(3); burst > 0; burst--) {
      scheduler.after(chance.between(0.1, 10), () =>
        server.write(randomRows(server.loggedData, timeline.length, chance)),
      );
    }
  });
  const clients = new SqlClients(world, trouble.faults);
  if (world.hasListener && climate.listener) {
    const { transactions } = climate.listener;
    const selects = transactions ? [...SELECTS, ...BALANCES] : SELECTS;
    repeat(chance.between(...climate.listener.readGap), () => {
      const [process, select] = [drawReader(), chance.pick(selects)];
      for (let together = 1 + chance.below(2); together > 0; together--) clients.read(process, select);
    });
    const { listener } = climate;
    const places = { first: [0], last: [world.processes.length - 1], all: [...world.processes.keys()] };
    const writers = places[chance.pick(listener.writers)];
    repeat(drawWriteGap(listener.writeGap), () =>
      clients.write(world.processes[chance.pick(writers)] as SimulatedProcess, () => drawStatements(world, listener)),
    );
    if (transactions) {
      repeat(drawWriteGap(transactions.gap), () => clients.transact(drawReader(), transactions));
      repeat(drawWriteGap(transactions.foreignTransferGap), () => {
        const { server } = world.address;
        server.write(transferred(server.loggedData, randomTransfer(chance)));
      });
    }
  }
  const countFault = (name: string, hit: string): void => {
    faults.set(name, (faults.get(name) ?? 0) + 1);
    scheduler.note("fault", `${name}: ${hit}`);
  };
  const nearCounts = noClientCounts();
  const nearClients = Array.from(
    { length: climate.clients?.count ?? 0 },
    (_, place) => new NearClient(`c${place + 1}`, world, nearCounts),
  );
  if (climate.clients) {
    const { readGap, faultGap, faults: names } = climate.clients;
    repeat(chance.between(...readGap), () => {
      const [client, cache] = [chance.pick(nearClients), chance.pick(CACHES)];
      const [values, strong] = [chance.pick(cache.keys), chance.happens(STRONG_CLIENT_SHARE)];
      // A paused client makes only a few reads when it wakes.
      if (client.pausedUntil > scheduler.now && chance.happens(0.95)) return;
      scheduler.after(0, () => client.read(cache, values, strong), client);
    });
    repeat(chance.between(...faultGap), () => {
      const [client, name] = [chance.pick(nearClients), chance.pick<ClientFaultName | undefined>(names)];
      if (name && CLIENT_FAULTS[name](client, world)) countFault(name, client.name);
    });
  }
  const application = climate.applicationGap && new Application(world);
  if (application) repeatInEveryStorm(drawWriteGap(climate.applicationGap), () => application.act());
  repeatInEveryStorm(chance.between(...climate.faultGap), async () => {
    const name = chance.pick<FaultName | undefined>(trouble.faults);
    const hit = name && (await FAULTS[name](world));
    if (name !== undefined && hit !== undefined) countFault(name, hit);
  });

  const onUnhandled = (error: unknown): void => world.fail(`A process would have died of ${(error as Error).stack}`);
  process.on("unhandledRejection", onUnhandled);
  try {
    for (let squall = 0; squall <= climate.squalls && world.failure === undefined; squall++) {
      if (squall > 0) for (const [meanGapMs, action] of inSqualls) repeat(meanGapMs, action);
      const lengthMs = squall > 0 ? chance.between(...SQUALL) : climate.stormMs;
      await scheduler.runFor(lengthMs, () => world.failure !== undefined);
      storm++;
      if (application) await awaitRebuiltKeys(world, application, realRedis);
      if (squall === 0 || squall === climate.squalls) await awaitExactHits(world, nearClients);
    }
    await recover(world, start);
    if (world.hasListener) await clients.recover();
  } catch (error) {
    world.fail(String((error as Error).stack));
  }
  // Node reports a rejection only after the turn in which it came.
  await new Promise(setImmediate);
  process.off("unhandledRejection", onUnhandled);
  const { trace, digest, now } = scheduler;
  return {
    failure: world.failure,
    trace,
    digest,
    virtualMs: now,
    writes: timeline.length,
    faults,
    reads,
    sql: clients.counts,
    transactions: clients.transactionCounts,
    levels: world.levels,
    application: application?.counts ?? noAppCounts(),
    nearClients: nearCounts,
  };
}

/** What a client sends for one write. */
function drawStatements({ chance, address }: World, { keyedShare, keyedKinds }: ListenerClimate): string[] {
  if (!chance.happens(keyedShare)) return randomStatements(chance);
  const draw = (): string => randomRowStatement(chance.pick(keyedKinds), address.server.loggedData, chance);
  return chance.happens(0.2) ? ["BEGIN", draw(), draw(), "COMMIT"] : [draw()];
}

/** Each world has only some kinds of fault, so that each kind also comes often, and without the others to mask it. */
function drawTrouble(trouble: Trouble, chance: Chance): Exclude<Trouble, { kind: "mixed" }> {
  if (trouble.kind !== "mixed") return trouble;
  if (chance.happens(0.2)) return { kind: "tables", faults: Object.keys(TABLE_FAULTS) as TableFaultName[] };
  return { kind: "anywhere", faults: (Object.keys(FAULTS) as FaultName[]).filter(() => chance.happens(0.4)) };
}

/** A quiet time, after which every rebuilt key must equal its query. */
async function awaitRebuiltKeys(world: World, application: Application, realRedis: Redis): Promise<void> {
  const { scheduler } = world;
  scheduler.note("world", "a quiet time begins");
  let [wrong, goodLooks] = [[] as string[], 0];
  for (let waitedMs = 0; waitedMs < RECOVERY_LIMIT_MS && world.failure === undefined; waitedMs += RECOVERY_STEP_MS) {
    await scheduler.runFor(RECOVERY_STEP_MS, () => world.failure !== undefined);
    wrong = await application.differences(realRedis);
    goodLooks = wrong.length === 0 && application.isIdle ? goodLooks + 1 : 0;
    if (goodLooks === GOOD_LOOKS) return application.noteQuietTime();
  }
  world.fail(`P1 violated: after ${RECOVERY_LIMIT_MS} ms of quiet, ${wrong.join("; ")}.`);
}

/** A quiet time. Each client reads every key, until its memory gives hits that must equal the database. */
async function awaitExactHits(world: World, clients: readonly NearClient[]): Promise<void> {
  const { scheduler } = world;
  const waiting = new Set(clients);
  const readAll = (client: NearClient): void => {
    for (const cache of CACHES)
      for (const values of cache.keys) client.read(cache, values, false, () => waiting.delete(client));
  };
  for (let waitedMs = 0; waiting.size > 0 && world.failure === undefined; waitedMs += RECOVERY_STEP_MS) {
    if (waitedMs >= RECOVERY_LIMIT_MS)
      return world.fail(`Not every client hits its memory again ${RECOVERY_LIMIT_MS} ms after the last fault began.`);
    for (const client of waiting) scheduler.after(0, () => readAll(client), client);
    await scheduler.runFor(RECOVERY_STEP_MS, () => world.failure !== undefined);
  }
}

/** Reads every key on every process until one round of strong reads has nothing but hits. */
async function recover(world: World, start: (read: Read, then: (outcome: Outcome) => void) => void): Promise<void> {
  const { scheduler } = world;
  const allReadsOf = (process: SimulatedProcess): Read[] =>
    CACHES.flatMap((cache) => cache.keys.map((values) => ({ process, cache, values, strong: true })));
  for (let waitedMs = 0; waitedMs < RECOVERY_LIMIT_MS && world.failure === undefined; waitedMs += RECOVERY_STEP_MS) {
    const round = world.processes.flatMap(allReadsOf);
    let hits = 0;
    for (const read of round) start(read, (outcome) => (hits += Number(outcome === "hit")));
    await scheduler.runFor(RECOVERY_STEP_MS, () => world.failure !== undefined);
    if (hits === round.length) return;
  }
  world.fail(`Not every cache hits again ${RECOVERY_LIMIT_MS} ms after the last fault began.`);
}
