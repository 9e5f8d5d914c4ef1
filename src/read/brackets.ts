// MySQL does not say which commits a snapshot contains. But the end of the binlog, read after the snapshot was opened,
// contains them all. Once the tailer has passed that place, every value that any of them changed has left memory.

import type { Connector } from "../drivers/mysql/connector.ts";
import type { Session } from "../drivers/mysql/session.ts";
import { type Deferred, deferred } from "../runtime/async.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import { contains } from "../source/checkpoint.ts";
import { readVisibleEnd } from "../source/head.ts";
import type { Gate } from "./gate.ts";

const SESSION_TIMEOUT_MS = 3000;

/** The upper limit of all snapshots that were open when it was asked for. */
export interface Bracket {
  /** Once it is `passed`, the tailer has handled every commit in those snapshots. */
  readonly state: "open" | "passed" | "failed";
}

interface Asked extends Bracket {
  state: Bracket["state"];
  /** Resolves when MySQL has given the place, or has failed to. */
  readonly answered: Deferred<void>;
  readonly ended: Deferred<void>;
}

export interface BracketsParts {
  readonly gate: Gate;
  readonly mysql: Connector;
  readonly clock: Clock;
  readonly log: Log;
}

/** Asks MySQL for one place at a time, on a connection of its own. All transactions that come meanwhile share the next. */
export class Brackets {
  readonly #parts: BracketsParts;
  #session: Session | undefined;
  #next: Asked | undefined;
  #isAsking = false;
  #isClosed = false;

  constructor(parts: BracketsParts) {
    this.#parts = parts;
  }

  /** Call this after the snapshot has been opened. */
  ask(): Bracket {
    if (this.#next) return this.#next;
    const asked: Asked = { state: "open", answered: deferred(), ended: deferred() };
    this.#next = asked;
    if (!this.#isAsking) void this.#askAll();
    return asked;
  }

  /** Waits for MySQL's answer, and then up to `patienceMs` for the tailer. Neither wait goes past the deadline. */
  async wait(bracket: Bracket, patienceMs: number, deadline: number): Promise<void> {
    const { clock } = this.#parts;
    const { answered, ended } = bracket as Asked;
    if (clock.now() >= deadline) return;
    await clock.until(deadline, answered.promise);
    if (bracket.state === "open" && clock.now() < deadline)
      await clock.until(Math.min(clock.now() + patienceMs, deadline), ended.promise);
  }

  close(): void {
    this.#isClosed = true;
    this.#session?.close();
  }

  async #askAll(): Promise<void> {
    const { clock, log } = this.#parts;
    this.#isAsking = true;
    while (this.#next) {
      // The snapshots that are opened in one turn of the event loop share a bracket.
      await new Promise<void>((resolve) => clock.soon(resolve));
      const asked = this.#next;
      this.#next = undefined;
      const end = (isPassed: boolean): void => {
        asked.state = isPassed ? "passed" : "failed";
        asked.ended.resolve();
      };
      await this.#ask(end).catch((error: unknown) => {
        if (!this.#isClosed) log.warn("probe failed", { error: messageOf(error) });
        end(false);
      });
      asked.answered.resolve();
    }
    this.#isAsking = false;
  }

  async #ask(end: (isPassed: boolean) => void): Promise<void> {
    const { gate, mysql } = this.#parts;
    const checkpoint = gate.views[0]?.checkpoint;
    // Replicated writes that the server does not log would be in the snapshot, and not in the binlog.
    if (!checkpoint || checkpoint.unlogged || this.#isClosed) return end(false);
    if (!this.#session || this.#session.closed) this.#session = await mysql.openSession(SESSION_TIMEOUT_MS);
    const place = await readVisibleEnd(this.#session, checkpoint.gtids !== undefined);
    // A checkpoint is always behind its server. If not, the binlog was reset, or this connection leads elsewhere.
    if (contains(place, checkpoint) && !this.#isClosed) return gate.whenPassed(place, end);
    this.#session.close();
    end(false);
  }
}
