// The Redis that this starts ends with it, however it ends.
import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../src/config/duration.ts";
import { buildOf, MUTANTS, type Mutant } from "../support/mutants.ts";
import { startRedis } from "../support/servers/redis.ts";
import { type AppCounts, noAppCounts } from "./application.ts";
import { USUAL_CLIMATE, WEAK_SPOTS } from "./climate.ts";
import { type LevelCounts, noLevelCounts } from "./levels.ts";
import { type ClientCounts, noClientCounts } from "./near-client.ts";
import { type Played, play } from "./play.ts";
import { loadProduct, type Product } from "./product.ts";
import { LONG_WAIT_MS, noSqlCounts, type SqlCounts } from "./sql-clients.ts";
import { noTransactionCounts, type TransactionCounts } from "./transaction-client.ts";

const PRINTED_LINES = 400;
/** A mutant that this many worlds do not catch fails the self-test. */
const WORLDS_PER_MUTANT = 30;
/** With fewer hits among the reads through the MySQL listener, the run says little about P7. */
const LEAST_SQL_HIT_SHARE = 0.3;
/** The same for the reads from snapshots. Many follow a lock, a write or a savepoint, and so must go to MySQL. */
const LEAST_SNAPSHOT_HIT_SHARE = 0.15;
/** The same for the hits in a client's own memory. */
const LEAST_MEMORY_HIT_SHARE = 0.15;
/** P7 across processes asks nothing of an unshared write, so those must be few. Its faults make about a fifth of writes so. */
const MOST_UNSHARED_SHARE = 0.3;

function duration(text: string): number {
  const ms = parseDuration(text);
  if (typeof ms === "string") throw new InvalidArgumentError(ms);
  return ms;
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

const options = new Command("npm run simulate --")
  .option("--seed <text>", "decides everything", String(randomInt(1e6)))
  .option("--duration <time>", "play worlds for this much real time", duration, 60_000)
  .option("--reads <n>", "play worlds until this many reads are checked, however long that takes", count)
  .option("--world <n>", "play only this world of the seed", count)
  .option("--trace", "print each world's whole trace")
  .addOption(new Option("--mutant <name>", "take one protection out").choices(Object.keys(MUTANTS)))
  .addOption(
    new Option("--weak-spot <name>", "play worlds that favour this mutant's flaw").choices(Object.keys(MUTANTS)),
  )
  .option("--self-test", "succeed only if every mutant shows a violation")
  .parse()
  .opts<{
    seed: string;
    duration: number;
    reads?: number;
    world?: number;
    trace?: boolean;
    mutant?: Mutant;
    weakSpot?: Mutant;
    selfTest?: boolean;
  }>();

const redis = await startRedis();
const playWorld = (product: Product, world: number, weakSpot = options.weakSpot): Promise<Played> =>
  play(`${options.seed}/${world}`, weakSpot ? WEAK_SPOTS[weakSpot] : USUAL_CLIMATE, product, redis.client);
const checkedIn = ({ hit, miss, bypass, stale }: Played["reads"]): number => hit + miss + bypass + stale;

/** A violation counts only if the real cachetail gets through the same world. Otherwise the world may be to blame. */
async function catches(mutant: Mutant, real: Product): Promise<{ caught: boolean; verdict: string }> {
  const product = await loadProduct(buildOf(mutant));
  for (let world = 1; world <= WORLDS_PER_MUTANT; world++) {
    const violation = /^P.*? violated/.exec((await playWorld(product, world, mutant)).failure ?? "")?.[0];
    if (violation === undefined) continue;
    const { failure } = await playWorld(real, world, mutant);
    if (failure === undefined) return { caught: true, verdict: `${violation} in world ${world}` };
    return { caught: false, verdict: `cachetail itself fails. ${failure}\n${howToReplay(world, mutant, undefined)}` };
  }
  return { caught: false, verdict: `NOT caught in ${WORLDS_PER_MUTANT} worlds` };
}

async function selfTest(): Promise<boolean> {
  const real = await loadProduct(buildOf(undefined));
  let allCaught = true;
  for (const mutant of options.mutant ? [options.mutant] : (Object.keys(MUTANTS) as Mutant[])) {
    const startedAt = performance.now();
    const { caught, verdict } = await catches(mutant, real);
    console.log(`${mutant} (${Math.round((performance.now() - startedAt) / 1000)} s): ${verdict}`);
    allCaught &&= caught;
  }
  return allCaught;
}

function howToReplay(world: number, weakSpot: Mutant | undefined, mutant: Mutant | undefined): string {
  const choices = [weakSpot && `--weak-spot ${weakSpot}`, mutant && `--mutant ${mutant}`].filter(Boolean);
  return ["Replay it with", `--seed ${options.seed}`, `--world ${world}`, ...choices, "--trace"].join(" ");
}

function addTo<Name extends string>(total: Record<Name, number>, counts: Record<Name, number>): void {
  for (const name of Object.keys(total) as Name[]) total[name] += counts[name];
}

async function simulate(): Promise<boolean> {
  const product = await loadProduct(buildOf(options.mutant));
  const climate = options.weakSpot ? WEAK_SPOTS[options.weakSpot] : USUAL_CLIMATE;
  const startedAt = performance.now();
  const total = { worlds: 0, virtualMs: 0, writes: 0, faults: 0, checked: 0, hits: 0, refused: 0 };
  const sql = noSqlCounts();
  const transactions = noTransactionCounts();
  const levels = noLevelCounts();
  const application = noAppCounts();
  const nearClients = noClientCounts();
  const kinds = new Set<string>();
  const isDone = (): boolean => {
    if (options.world !== undefined) return total.worlds > 0;
    // However slow the machine is, a run has a world with the MySQL listener if its climate has any.
    if (climate.listener && sql.reads === 0) return false;
    return options.reads
      ? total.checked + sql.reads >= options.reads
      : performance.now() - startedAt > options.duration;
  };
  for (let world = options.world ?? 1; !isDone(); world++) {
    const played = await playWorld(product, world);
    if (options.trace || played.failure) console.log(played.trace.slice(options.trace ? 0 : -PRINTED_LINES).join("\n"));
    if (played.failure) {
      console.log(`\n${played.failure}\n${howToReplay(world, options.weakSpot, options.mutant)}`);
      return false;
    }
    if (total.worlds === 0) {
      const again = await playWorld(product, world);
      const same = again.digest === played.digest;
      console.log(
        `World ${world} has the trace ${played.digest.toString(16)}, and ${same ? "the same" : "ANOTHER"} when played again.`,
      );
      if (!same) return false;
    }
    total.worlds++;
    total.virtualMs += played.virtualMs;
    total.writes += played.writes;
    total.checked += checkedIn(played.reads);
    total.hits += played.reads.hit;
    total.refused += played.reads.refused;
    addTo(sql, played.sql);
    addTo(transactions, played.transactions);
    addTo(levels, played.levels);
    addTo(nearClients, played.nearClients);
    addTo(application, played.application);
    for (const [kind, times] of played.faults) {
      kinds.add(kind);
      total.faults += times;
    }
  }
  const number = (value: number): string => Math.round(value).toLocaleString("en");
  console.log(
    `Seed ${options.seed}: ${number(total.worlds)} worlds, ${number(total.virtualMs / 1000)} virtual seconds in ${number((performance.now() - startedAt) / 1000)} s.
${number(total.writes)} writes, and ${number(total.faults)} faults of ${kinds.size} kinds.
${number(total.checked)} reads checked, ${number((total.hits / total.checked) * 100)}% of them hits. ${number(total.refused)} more were refused.`,
  );
  const gaps: string[] = [];
  if (climate.applicationGap) {
    console.log(
      `The application stored ${number(application.fills)} values in rebuilt keys, ${number(application.staleFills)} of them out of date, and deleted ${number(application.deletes)}. ${number(application.mergedWrites)} writes shared a notice with another.
After ${number(application.quietTimes)} quiet times, all ${number(application.comparedValues)} values equalled their queries.`,
    );
    gaps.push(...gapsInApplication(application));
  }
  if (climate.clients) {
    console.log(
      `Clients with a near cache made ${number(nearClients.reads)} more reads over ${number(nearClients.connections)} connections, and ${number(nearClients.memoryHits)} were hits in their own memory.
Of those hits, ${number(nearClients.exactHits)} had to equal the database, and ${number(nearClients.cutOffHits)} came while the proxy was cut off, paused or gone.`,
    );
    gaps.push(...gapsInClients(nearClients));
  }
  if (sql.reads > 0) {
    console.log(
      `Through the MySQL listener went ${number(sql.writes)} of the writes, and ${number(sql.reads)} more reads, ${number((sql.hits / sql.reads) * 100)}% of them hits.
P7 asked more than P1 and P2 of ${number(sql.bound)} reads, ${number(sql.boundHits)} of them hits. For ${number(sql.boundByOthers)} reads that was due to a write through another process.
Of those writes, ${number(sql.keyedWrites)} stated keys, ${number(sql.emptyWrites)} changed nothing, and ${number(sql.unsharedWrites)} were unshared and so count as foreign. ${number(sql.longWaits)} waits for other processes took over ${LONG_WAIT_MS} ms.
${number(levels.memoryFills)} of the listener's results were kept only in memory, and had ${number(levels.memoryHits)} hits.
${number(levels.redisFills)} were read under a lease. Redis gave ${number(levels.slowShapeHits)} hits for slow shapes, and ${number(levels.noNearCacheHits)} to processes with no near cache.`,
    );
    gaps.push(...gapsIn(sql, levels));
  }
  if (sql.reads > 0 && climate.listener?.transactions) {
    console.log(
      `REPEATABLE READ transactions made ${number(transactions.snapshotReads)} more reads, ${number((transactions.snapshotHits / transactions.snapshotReads) * 100)}% of them hits, and filled ${number(levels.snapshotFills)} entries from their snapshots.
${number(transactions.sums)} sums of all accounts were whole, while ${number(transactions.transfers)} transfers went through the listener. It answered ${number(transactions.ownAnswers)} statements itself. ${number(transactions.deadlocks)} reads lost a deadlock.`,
    );
    gaps.push(...gapsInTransactions(transactions, levels));
  }
  if (options.world !== undefined) return true;
  for (const gap of gaps) console.log(gap);
  return gaps.length === 0;
}

function thatApply(gaps: readonly [applies: boolean, sentence: string][]): string[] {
  return gaps.flatMap(([applies, sentence]) => (applies ? sentence : []));
}

/** A sentence for each part of the MySQL listener that the run has used too little to say anything about. */
function gapsIn(sql: SqlCounts, levels: LevelCounts): string[] {
  return thatApply([
    [
      sql.hits < sql.reads * LEAST_SQL_HIT_SHARE,
      `Under ${LEAST_SQL_HIT_SHARE * 100}% of the listener's reads were hits, too few to mean anything.`,
    ],
    [
      sql.unsharedWrites > sql.writes * MOST_UNSHARED_SHARE,
      `Over ${MOST_UNSHARED_SHARE * 100}% of the listener's writes were unshared, too many to say much about P7 across processes.`,
    ],
    [sql.boundByOthers === 0, "No read through the listener had to show a write through another process."],
    [levels.memoryHits === 0, "No read through the listener hit a result that was only in memory."],
    [levels.slowShapeHits === 0, "No read through the listener got a slow shape's result from Redis."],
    [
      levels.noNearCacheHits === 0,
      "No read through the listener got a hit from Redis on a process with no near cache.",
    ],
  ]);
}

function gapsInTransactions(counts: TransactionCounts, levels: LevelCounts): string[] {
  return thatApply([
    [
      counts.snapshotHits <= counts.snapshotReads * LEAST_SNAPSHOT_HIT_SHARE,
      `No more than ${LEAST_SNAPSHOT_HIT_SHARE * 100}% of the reads in transactions were hits, too few to mean anything.`,
    ],
    [levels.snapshotFills === 0, "No entry was filled from a transaction's snapshot."],
    [counts.sums === 0, "No transaction read every account."],
    [counts.transfers === 0, "No money was moved through the listener."],
    [counts.ownAnswers === 0, "The listener answered none of the statements around a read itself."],
  ]);
}

function gapsInApplication(counts: AppCounts): string[] {
  return thatApply([
    [counts.staleFills === 0, "The application never stored an old value."],
    [counts.deletes === 0, "The application never deleted a rebuilt key."],
    [counts.mergedWrites === 0, "No two writes to a key fell in one turn of Redis."],
  ]);
}

function gapsInClients({ reads, memoryHits, exactHits }: ClientCounts): string[] {
  return thatApply([
    [
      memoryHits <= reads * LEAST_MEMORY_HIT_SHARE,
      `No more than ${LEAST_MEMORY_HIT_SHARE * 100}% of the clients' reads were hits in their own memory, too few to mean anything.`,
    ],
    [exactHits === 0, "No hit in a client's memory had to equal the database."],
  ]);
}

const passed = await (options.selfTest ? selfTest() : simulate());
await redis.stop();
console.log(passed ? "Passed." : "Failed.");
// A long trace must reach a pipe before the process ends.
process.stdout.write("", () => process.exit(passed ? 0 : 1));
