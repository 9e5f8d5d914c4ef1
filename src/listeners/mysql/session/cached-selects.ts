import { crc32 } from "node:zlib";
import type { SqlConfig } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { Gate } from "../../../read/gate.ts";
import { BOUNDED, type Filling, type Unanswered, type Wanted } from "../../../read/read.ts";
import type { Reader } from "../../../read/reader.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { messageOf } from "../../../runtime/problem.ts";
import { Seen } from "../../../runtime/seen.ts";
import type { Body } from "../../../store/body.ts";
import type { BypassCause } from "../cache/bypass.ts";
import type { Dependencies } from "../cache/dependencies.ts";
import type { Miss, SelectReads } from "../cache/select-reads.ts";
import type { Handled, Reply } from "../conversation.ts";
import type { HitAudit } from "./hit-audit.ts";
import { argumentsOf, offsetOf, paramsOf } from "./select.ts";
import type { Cacheable, SelectRuns } from "./select-runs.ts";
import { reaches, type Settings } from "./settings.ts";
import type { SnapshotHits } from "./snapshot-hits.ts";
import { digestOf, MAX_STORED_BYTES, REPLY_FORMAT, toStored, whyUnstorable } from "./stored-reply.ts";

export interface CachedSelectsParts {
  /** That of the moment. */
  readonly config: () => SqlConfig;
  readonly gate: Gate;
  readonly reads: SelectReads;
  readonly reader: Reader;
  readonly snapshots: SnapshotHits;
  readonly runs: SelectRuns;
  readonly audit: HitAudit;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** Takes cacheable SELECTs through the read path. Each client's own connection is the way to fill its reads. */
export class CachedSelects {
  readonly #parts: CachedSelectsParts;
  readonly #seen = new Seen();

  constructor(parts: CachedSelectsParts) {
    this.#parts = parts;
  }

  /** A hit in the near cache is answered at once, with no promise in between. */
  answer(read: Cacheable): Handled {
    const { reads, reader, runs } = this.#parts;
    const { session, select, settings, dependencies, access, arrivedAt: now } = read;
    const obstacle = this.#obstacleOfServer(settings, now);
    const notBefore =
      access === "exact" && session.state.transaction.snapshot
        ? reads.notBeforeInSnapshot(dependencies, now)
        : reads.notBefore(dependencies, () => paramsOf(select.statement, select.execution), now);
    if (obstacle || notBefore === undefined) return runs.bypass(read, obstacle ?? "tailer-behind", true);
    const wanted = { id: this.#idOf(read), dependencies: dependencies.definitions, notBefore };
    const hit = reader.fromMemory(wanted, now);
    if (!hit) return this.#miss(read, wanted);
    if (access === "exact") read.shape.account.period.waits++;
    return access === "exact" ? this.#offerToSnapshot(read, wanted, now) : this.#hit(read, wanted, hit.body);
  }

  /** A text that changes with the definitions of a shape's tables, and with accounts. Undefined while one may be changing. */
  stampOfSchema(settings: Settings, dependencies: Dependencies, now: number): string | undefined {
    const { config, reads, reader } = this.#parts;
    const notBefore = reads.notBeforeInSnapshot(dependencies, now);
    if (notBefore === undefined || config().consistency === "strong" || this.#obstacleOfServer(settings, now))
      return undefined;
    const stamp = reader.stampOf({ dependencies: dependencies.definitions, notBefore }, 0, now);
    return stamp && dependencies.signature + stamp;
  }

  #offerToSnapshot(read: Cacheable, wanted: Wanted, now: number): Handled {
    const { reader, snapshots, runs, clock } = this.#parts;
    const found = snapshots.find(read, wanted, now);
    if (!(found instanceof Promise))
      return found ? this.#hit(read, wanted, found) : runs.bypass(read, "snapshot", true);
    return found.then((body) => {
      if (!this.#isUnchanged(read, wanted)) return runs.bypass(read, "tailer-behind", true);
      if (body) return this.#lateHit(read, wanted, body);
      // A value that is still in memory stays there. A newer one would be of use to fewer transactions.
      return reader.fromMemory(wanted, clock.now()) ? runs.bypass(read, "snapshot", true) : this.#miss(read, wanted);
    });
  }

  #miss(read: Cacheable, wanted: Wanted): Handled {
    const { select, shape } = read;
    const bound = select.execution?.bound;
    const isRepeat = this.#seen.isRepeat(select.statement.text, bound ? crc32(bound) : 0);
    shape.account.period[isRepeat ? "repeatedMisses" : "newMisses"]++;
    const isWorthKeeping = isRepeat || shape.cost.takeCredit();
    // Others may yet join the flight of a slow read.
    if (!isWorthKeeping && !shape.cost.isSlow) return this.#parts.runs.bypass(read, "unrepeated", true);
    return this.#fetch(read, wanted, isWorthKeeping);
  }

  /** It has the ttl, so that a shorter one holds at once. */
  #idOf({ session, select, settings, dependencies, config }: Cacheable): string {
    const form = config.observe ? "digest" : REPLY_FORMAT;
    const sharers = session.privileges.name(settings.grantee) + settings.fingerprint;
    const bound = select.execution?.bound;
    return `${form} ${config.ttlMs} ${dependencies.signature}${sharers}${bound?.length ?? ""} ${bound ?? ""}${select.statement.text}`;
  }

  /** During a wait, MySQL may fail over, the config may change, and the session may turn out to have other privileges. */
  #isUnchanged(read: Cacheable, { id }: Wanted): boolean {
    const { config, clock } = this.#parts;
    return read.config === config() && !this.#obstacleOfServer(read.settings, clock.now()) && this.#idOf(read) === id;
  }

  #obstacleOfServer(settings: Settings, now: number): BypassCause | undefined {
    const { gate } = this.#parts;
    const server = gate.views[0]?.checkpoint.server;
    if (!server || !gate.isVerifiedAt(now)) return "tailer-behind";
    return reaches(settings, server) ? undefined : "server";
  }

  async #fetch(read: Cacheable, wanted: Wanted, isWorthKeeping: boolean): Promise<unknown> {
    const { gate, reads, reader, runs, clock, metrics } = this.#parts;
    const { session, select, shape, settings, dependencies, access } = read;
    const { transaction } = session.state;
    // Only the first read of a transaction gets a snapshot that is newer than its flight, and than a lease.
    const isLate = access !== "current" && !transaction.isUntouched;
    const asOf =
      isLate && (access === "exact" || !reads.usesRedis(shape.cost)) ? transaction.snapshot?.since : undefined;
    const mayFill = !isLate || asOf !== undefined;
    /** Set once this client's connection runs the statement. The client then gets MySQL's reply as it comes. */
    let passing: Promise<Reply> | undefined;
    const run = ({ lease }: Filling): Promise<Body | undefined> =>
      new Promise((resolve) => {
        const giveUp = (): void => resolve(undefined);
        if (!mayFill || !this.#isUnchanged(read, wanted)) return giveUp();
        lease?.keepAlive();
        passing = runs.pass(read, { readsTable: true, keepBytes: MAX_STORED_BYTES, onUnkept: giveUp });
        passing.then((reply) => this.#bodyOf(read, reply)).then(resolve, giveUp);
      });
    const mustWait = wanted.notBefore > gate.verifiedAt;
    const isSureToMiss = mustWait && !reader.fromMemory({ ...wanted, notBefore: BOUNDED }, read.arrivedAt);
    if (mustWait && !isSureToMiss) shape.account.period.waits++;
    const miss: Miss = {
      wanted,
      dependencies,
      cost: shape.cost,
      ttlMs: read.config.ttlMs,
      isWorthKeeping,
      isSureToMiss,
      mayJoin: !session.state.mayHoldLocks,
      asOf,
      args: () => argumentsOf(select, settings),
      run,
    };
    const answer = await reader
      .fetch(reads.readOf(miss, read.arrivedAt))
      .catch((error: unknown) => this.#report(error));

    if (passing) {
      const reply = await passing;
      if (typeof answer !== "object") return runs.countBypass(shape, whyUnstorable(reply, offsetOf(select)) ?? answer);
      shape.noteMiss(answer.refill);
      return metrics.countRead(SQL_CACHE, "miss");
    }
    if (answer === "written") return runs.bypass(read, reads.whyWritten(clock.now()), true);
    if (typeof answer !== "object") return runs.bypass(read, answer === "busy" && !mayFill ? "late" : answer, true);
    if (!this.#isUnchanged(read, wanted)) return runs.bypass(read, "tailer-behind", true);
    return access === "exact"
      ? this.#offerToSnapshot(read, wanted, clock.now())
      : this.#lateHit(read, wanted, answer.body);
  }

  #bodyOf({ select, config }: Cacheable, reply: Reply): Body | undefined {
    const body = toStored(reply, offsetOf(select));
    return body !== undefined && config.observe ? digestOf(body, select.statement.shape) : body;
  }

  #report(error: unknown): Unanswered {
    this.#parts.log.warn("the cache could not be read", { cache: SQL_CACHE, error: messageOf(error) });
    return "tailer-behind";
  }

  #lateHit(read: Cacheable, wanted: Wanted, body: Body): Handled {
    const { shape, arrivedAt } = read;
    shape.account.period.delayMs += this.#parts.clock.now() - arrivedAt;
    return this.#hit(read, wanted, body);
  }

  #hit(read: Cacheable, wanted: Wanted, body: Body): Handled {
    const { runs, audit, metrics } = this.#parts;
    const { session, shape, config } = read;
    const isAudited = audit.isDue(read);
    if (!isAudited && !session.hasRoomFor(body)) return runs.bypass(read, "no-room", true);
    shape.noteHit();
    metrics.countRead(SQL_CACHE, "hit");
    if (isAudited) return audit.check(read, wanted, body);
    return config.observe ? runs.pass(read, { readsTable: true }) : session.answer(body);
  }
}
