import { ResultTooLarge } from "../database/json-result.ts";
import type { Pool } from "../drivers/mysql/pool.ts";
import { type Identity, type Session, sameRun } from "../drivers/mysql/session.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import { Overloaded, type Tenant } from "../runtime/semaphore.ts";
import { hasGtidsWithin } from "./barrier.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { Gtids } from "./gtids.ts";
import { readSystemZone } from "./system-zone.ts";

/** After a failure or a wait in vain, a replica gets no fills for this long. */
const REST_MS = 1000;
/** An answer about what a replica has is used again for this long. */
const REMEMBER_MS = 100;

/** Second deletes wait no longer than this for a replica. */
export const MAX_REPLICA_LAG_MS = 3_600_000;

/** How soon to ask again, after a replica has lacked something for this long. */
export function lookAgainMs(waitedMs: number): number {
  return Math.min(Math.max(waitedMs / 4, 200), 60_000);
}

interface Replica {
  readonly name: string;
  readonly pool: Pool;
  restsUntil: number;
  /** What it had when it was last asked. Undefined if it gave no answer. */
  executed: Gtids | undefined;
  askAgainAt: number;
  /** The time zone of its operating system, in the run that was last asked. */
  system?: { readonly run: Identity; readonly zone: number };
}

type Primary = Pick<Checkpoint, "server" | "group">;

/** What a fill's answer must be at least as new as. */
export interface Tailed extends Primary, Pick<Checkpoint, "systemZone"> {
  /** The GTIDs of every change that has been invalidated. */
  readonly visible: string;
}

/** MySQL's replicas, and how far each has come. */
export class Replicas {
  readonly #all: Replica[];
  readonly #waitMs: number;
  readonly #clock: Clock;
  readonly #log: Log;

  /** `pools` has a pool for each replica, under its address. */
  constructor(pools: ReadonlyMap<string, Pool>, waitMs: number, clock: Clock, log: Log) {
    this.#all = [...pools].map(([name, pool]) => ({ name, pool, restsUntil: 0, executed: undefined, askAgainAt: 0 }));
    this.#waitMs = waitMs;
    this.#clock = clock;
    this.#log = log;
  }

  get names(): string[] {
    return this.#all.map(({ name }) => name);
  }

  /** Runs a fill's query on a replica that has all that was invalidated. Undefined if the primary must run it. */
  async fill<T>(
    { visible, systemZone, ...primary }: Tailed,
    query: (session: Session) => Promise<T>,
    tenant: Tenant,
  ): Promise<T | undefined> {
    const replica = this.#nextInTurn();
    if (!replica || visible === "") return undefined;
    try {
      return await replica.pool.use(async (session) => {
        if (replica.restsUntil > this.#clock.now()) return undefined;
        if (!(await hasGtidsWithin(session, visible, this.#waitMs))) throw new Error("It lags");
        const result = await query(session);
        // What it has from any other server, such as commits that a failover lost, will never be invalidated.
        if (await hasForeignGtids(session, visible, primary))
          throw new Error("It has transactions that are not the primary's");
        // Only now has the session taken on the query's settings.
        if (session.settings.time_zone === "SYSTEM" && (await systemZoneOf(replica, session)) !== systemZone)
          throw new Error("Its system's time zone is not the primary's. Set mysql.timeZone");
        return result;
      }, tenant);
    } catch (error) {
      if (error instanceof ResultTooLarge) throw error;
      // One tenant has used up its share. The replica is still of use to the others.
      if (error instanceof Overloaded) return undefined;
      replica.restsUntil = this.#clock.now() + REST_MS;
      this.#log.warn("a replica is passed over", { replica: replica.name, error: messageOf(error) });
      return undefined;
    }
  }

  /** The names of the replicas that are not known to have these transactions. */
  async lacking(gtids: string, names: readonly string[] = this.names): Promise<string[]> {
    const replicas = this.#all.filter(({ name }) => names.includes(name));
    const executed = await Promise.all(replicas.map((replica) => this.#executed(replica)));
    return replicas.filter((_, index) => !executed[index]?.contains(new Gtids(gtids))).map(({ name }) => name);
  }

  close(): void {
    for (const { pool } of this.#all) pool.close();
  }

  /** Goes round the replicas, and passes over those that rest. */
  #nextInTurn(): Replica | undefined {
    const first = this.#all.shift();
    if (first) this.#all.push(first);
    return this.#all.find(({ restsUntil }) => restsUntil <= this.#clock.now());
  }

  /** While one caller asks, the others get the last answer, so a replica that hangs holds up only one of them. */
  async #executed(replica: Replica): Promise<Gtids | undefined> {
    if (this.#clock.now() < replica.askAgainAt) return replica.executed;
    replica.askAgainAt = Number.POSITIVE_INFINITY;
    try {
      const sql = "SELECT @@global.gtid_executed AS gtids";
      const { gtids } = await replica.pool.use((session) => session.one<{ gtids: string }>(sql));
      replica.executed = new Gtids(gtids);
    } catch (error) {
      replica.executed = undefined;
      this.#log.warn("a replica does not say how far it is", { replica: replica.name, error: messageOf(error) });
    }
    replica.askAgainAt = this.#clock.now() + REMEMBER_MS;
    return replica.executed;
  }
}

async function systemZoneOf(replica: Replica, session: Session): Promise<number> {
  if (!replica.system || !sameRun(replica.system.run, session.identity))
    replica.system = { run: session.identity, zone: await readSystemZone(session) };
  return replica.system.zone;
}

/** Whether the server has transactions, beyond `gtids`, that come neither from the primary nor from its group. */
export async function hasForeignGtids(
  session: Session,
  gtids: string,
  { server, group = [] }: Primary,
): Promise<boolean> {
  const { extra } = await session.one<{ extra: string }>(
    "SELECT CONVERT(GTID_SUBTRACT(@@global.gtid_executed, ?) USING utf8mb4) AS extra",
    [gtids],
  );
  return (extra.match(/[\da-f-]{36}/g) ?? []).some((source) => source !== server.id && !group.includes(source));
}
