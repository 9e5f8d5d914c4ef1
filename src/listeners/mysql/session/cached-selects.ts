import { crc32 } from "node:zlib";
import type { SqlConfig } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Filling, Unanswered, Wanted } from "../../../read/read.ts";
import type { Reader } from "../../../read/reader.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { messageOf } from "../../../runtime/problem.ts";
import { Seen } from "../../../runtime/seen.ts";
import type { Body } from "../../../store/body.ts";
import type { BypassReason } from "../cache/bypass.ts";
import type { Dependencies } from "../cache/dependencies.ts";
import type { Miss, SelectReads } from "../cache/select-reads.ts";
import type { Handled, Reply } from "../conversation.ts";
import { argumentsOf, offsetOf, paramsOf } from "./select.ts";
import type { InHand, SelectRuns } from "./select-runs.ts";
import { reaches, type Settings } from "./settings.ts";
import { MAX_STORED_BYTES, REPLY_FORMAT, toStored } from "./stored-reply.ts";

/** What `sql.observe` stores in place of a reply. */
const NO_REPLY: Body = "-";

export interface CachedSelectsParts {
  readonly config: SqlConfig;
  readonly gate: Gate;
  readonly reads: SelectReads;
  readonly reader: Reader;
  readonly runs: SelectRuns;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** A SELECT that nothing about its session or its shape keeps from the cache. */
export interface Cacheable extends InHand {
  readonly settings: Settings;
  readonly dependencies: Dependencies;
  /** False if MySQL would answer from a snapshot that is older than the read. */
  readonly mayFill: boolean;
}

/** Takes cacheable SELECTs through the read path. Each client's own connection is the way to fill its reads. */
export class CachedSelects {
  readonly #parts: CachedSelectsParts;
  readonly #seen = new Seen();

  constructor(parts: CachedSelectsParts) {
    this.#parts = parts;
  }

  /** A hit in the near cache is answered at once, with no promise in between. */
  answer(read: Cacheable, now: number): Handled {
    const { reads, reader, runs } = this.#parts;
    const { select, shape, settings, dependencies } = read;
    const obstacle = this.#obstacleOfServer(settings, now);
    const notBefore = reads.notBefore(dependencies, () => paramsOf(select.statement, select.execution), now);
    if (obstacle || notBefore === undefined) return runs.bypass(read, obstacle ?? "tailer-behind", true);
    const wanted = { id: this.#idOf(read), dependencies: dependencies.definitions, notBefore };
    const hit = reader.fromMemory(wanted, now);
    if (hit) return this.#hit(read, hit.body);

    const bound = select.execution?.bound;
    const isWorthKeeping =
      this.#seen.isRepeat(select.statement.text, bound ? crc32(bound) : 0) || shape.cost.takeCredit();
    // Others may yet join the flight of a slow read.
    if (!isWorthKeeping && !shape.cost.isSlow) return runs.bypass(read, "new", true);
    return this.#fetch(read, wanted, isWorthKeeping, now);
  }

  #idOf({ session, select, settings, dependencies }: Cacheable): string {
    const form = this.#parts.config.observe ? "observed" : REPLY_FORMAT;
    const sharers = session.privileges.name(settings.grantee) + settings.fingerprint;
    const bound = select.execution?.bound;
    return `${form} ${dependencies.signature}${sharers}${bound?.length ?? ""} ${bound ?? ""}${select.statement.text}`;
  }

  #obstacleOfServer(settings: Settings, now: number): BypassReason | undefined {
    const { gate } = this.#parts;
    const server = gate.views[0]?.checkpoint.server;
    if (!server || !gate.isVerifiedAt(now)) return "tailer-behind";
    return reaches(settings, server) ? undefined : "server";
  }

  async #fetch(read: Cacheable, wanted: Wanted, isWorthKeeping: boolean, now: number): Promise<unknown> {
    const { reads, reader, runs, clock, metrics } = this.#parts;
    const { session, select, shape, settings, dependencies, mayFill } = read;
    /** Set once this client's connection runs the statement. The client then gets MySQL's reply as it comes. */
    let passing: Promise<Reply> | undefined;
    // During a wait, MySQL may fail over, and the session may turn out to have other privileges than its id says.
    const isUnchanged = (): boolean => !this.#obstacleOfServer(settings, clock.now()) && this.#idOf(read) === wanted.id;
    const run = ({ lease }: Filling): Promise<Body | undefined> =>
      new Promise((resolve) => {
        const giveUp = (): void => resolve(undefined);
        if (!mayFill || !isUnchanged()) return giveUp();
        lease?.keepAlive();
        passing = runs.pass(read, { readsTable: true, keepBytes: MAX_STORED_BYTES, onUnkept: giveUp });
        passing.then((reply) => this.#bodyOf(read, reply)).then(resolve, giveUp);
      });
    const miss: Miss = {
      wanted,
      dependencies,
      cost: shape.cost,
      isWorthKeeping,
      mayJoin: !session.state.mayHoldLocks,
      args: () => argumentsOf(select, settings),
      run,
    };
    const answer = await reader.fetch(reads.readOf(miss, now)).catch((error: unknown) => this.#report(error));

    if (passing) {
      await passing;
      if (typeof answer !== "object") return runs.countBypass(shape, "result");
      if (answer.isRefill) shape.counts.noteRefill(clock.now());
      shape.counts.lastBypass = undefined;
      return metrics.countRead(SQL_CACHE, "miss");
    }
    if (typeof answer !== "object")
      return runs.bypass(read, answer === "busy" && !mayFill ? "transaction" : answer, true);
    return isUnchanged() ? this.#hit(read, answer.body) : runs.bypass(read, "tailer-behind", true);
  }

  #bodyOf({ select }: Cacheable, reply: Reply): Body | undefined {
    const body = toStored(reply, offsetOf(select));
    return body !== undefined && this.#parts.config.observe ? NO_REPLY : body;
  }

  #report(error: unknown): Unanswered {
    this.#parts.log.warn("the cache could not be read", { cache: SQL_CACHE, error: messageOf(error) });
    return "tailer-behind";
  }

  #hit(read: Cacheable, body: Body): Handled {
    const { config, runs, metrics } = this.#parts;
    const { session, shape, settings } = read;
    if (!session.hasRoomFor(body)) return runs.bypass(read, "busy", true);
    shape.counts.noteHit();
    shape.cost.noteHit();
    metrics.countRead(SQL_CACHE, "hit");
    return config.observe ? runs.pass(read, { readsTable: true }) : session.answer(body, settings);
  }
}
