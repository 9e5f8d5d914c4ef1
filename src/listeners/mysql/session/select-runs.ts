import type { SqlConfig } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { Advice } from "../../../runtime/api-types.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { BYPASSES, type BypassCause } from "../cache/bypass.ts";
import type { Dependencies } from "../cache/dependencies.ts";
import type { Shape } from "../cache/shape.ts";
import type { Reply } from "../conversation.ts";
import { provesRead } from "./read-proof.ts";
import type { Select } from "./select.ts";
import type { ClientSession, PassOptions } from "./session.ts";
import type { Access } from "./session-state.ts";
import type { Settings } from "./settings.ts";

/** These come to light only after the cache has worked on a read. */
const IN_VAIN = ["written", "snapshot", "busy", "result"];

/** A SELECT that is waiting for its answer. */
export interface InHand {
  readonly session: ClientSession;
  readonly select: Select;
  readonly shape: Shape;
  /** Set if its shape can be cached. */
  readonly dependencies?: Dependencies;
  /** Set if it has been offered to the cache. */
  readonly arrivedAt?: number;
}

/** A SELECT that nothing about its session or its shape keeps from the cache. */
export interface Cacheable extends InHand {
  readonly settings: Settings;
  readonly dependencies: Dependencies;
  readonly access: Access;
  /** As it was when the read came. A reload must not change the read's id or its form halfway. */
  readonly config: SqlConfig;
  /** All its waits count from this time, so that they do not add up. */
  readonly arrivedAt: number;
}

/** Runs SELECTs on their clients' own connections, and keeps count of what that takes. */
export class SelectRuns {
  readonly #clock: Clock;
  readonly #metrics: Metrics;

  constructor(clock: Clock, metrics: Metrics) {
    this.#clock = clock;
    this.#metrics = metrics;
  }

  /** `readsTable` is for a SELECT of a shape that can be cached. */
  bypass(inHand: InHand, cause: BypassCause, readsTable: boolean): Promise<unknown> {
    this.countBypass(inHand.shape, cause);
    return this.pass(inHand, { readsTable });
  }

  /** The same for a SELECT whose text or tables rule the cache out. */
  refuse(inHand: InHand, reason: "statement" | "shape", refusal: Advice): Promise<unknown> {
    this.#count(inHand.shape, reason, refusal);
    return this.pass(inHand, {});
  }

  async pass(inHand: InHand, { readsTable, keepBytes, onUnkept }: PassOptions): Promise<Reply> {
    const { session, select, shape, dependencies, arrivedAt } = inHand;
    const { statement, execution, prepared } = select;
    if (arrivedAt !== undefined) shape.account.period.delayMs += this.#clock.now() - arrivedAt;
    if (prepared && prepared.serverId === undefined) await session.unprepared.send(prepared);
    if (prepared?.failure) return session.answerWithError(prepared.failure);
    if (prepared && execution?.earlier) await session.rerun(prepared.address(execution.earlier));
    const startedAt = this.#clock.now();
    const reply = await session.pass(statement, { readsTable, keepBytes, onUnkept, payload: execution?.toPass() });
    const { transaction } = session.state;
    if (transaction.snapshot && dependencies && !reply.failed && reply.rows !== undefined)
      transaction.snapshot.isOpen ||= provesRead(session, select, dependencies, reply.rows);
    if (!reply.failed) shape.cost.noteMysqlRead(startedAt, this.#clock.now(), reply.bytes);
    return reply;
  }

  countBypass(shape: Shape, cause: BypassCause): void {
    this.#count(shape, BYPASSES[cause].reason, BYPASSES[cause]);
  }

  #count(shape: Shape, reason: string, advice: Advice): void {
    const metrics = this.#metrics;
    shape.tally.noteBypass(reason, advice);
    if (IN_VAIN.includes(reason)) shape.account.period.vainReads++;
    metrics.countRead(SQL_CACHE, "bypass");
    metrics.sqlBypasses.set(reason, (metrics.sqlBypasses.get(reason) ?? 0) + 1);
  }
}
