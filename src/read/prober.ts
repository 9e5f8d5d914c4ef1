import type { Connector } from "../drivers/mysql/connector.ts";
import { NotPrimary } from "../drivers/mysql/pool.ts";
import { type Identity, type Session, sameRun } from "../drivers/mysql/session.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Setbacks } from "../runtime/setbacks.ts";
import { readCommitsUnderWay } from "../source/barrier.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Source } from "../source/feed.ts";
import type { Head } from "../source/head.ts";
import type { Gate, SentProbe } from "./gate.ts";

const PROBE_TIMEOUT_MS = 3000;
const PROBES_PER_BOUND = 5;
const MAX_PROBE_INTERVAL_MS = 250;

/** A probe has reached a server that takes writes, and is not the one in the tailer's checkpoint. */
export class OtherServer extends Error {
  readonly head: Head;
  readonly tailed: Checkpoint;

  constructor(head: Head, tailed: Checkpoint) {
    super("The tailer follows another server");
    this.head = head;
    this.tailed = tailed;
  }
}

export interface ProberParts {
  readonly gate: Gate;
  readonly mysql: Connector;
  readonly source: Source;
  readonly maxStalenessMs: number;
  /** Told of the server that each new connection reaches. */
  readonly onConnect: (identity: Identity) => void;
  readonly setbacks: Setbacks;
  readonly clock: Clock;
  readonly log: Log;
}

/** Keeps asking the source for its head, on a connection of its own, so that busy fills cannot hold it up. */
export class Prober {
  readonly #parts: ProberParts;
  #session: Session | undefined;
  /** Whether the connection was replaced by one to what seems the same run of the server, and that is not confirmed yet. */
  #reconnected = false;

  constructor(parts: ProberParts) {
    this.#parts = parts;
  }

  async run(stop: AbortSignal): Promise<void> {
    const { gate, source, maxStalenessMs, setbacks, clock, log } = this.#parts;
    const intervalMs = Math.min(maxStalenessMs / PROBES_PER_BOUND, MAX_PROBE_INTERVAL_MS);
    while (!stop.aborted) {
      const probe = gate.sendProbe();
      try {
        const underWay = await this.#readCommitsUnderWay(probe);
        probe.arrive(await this.#readHead(probe.expected), underWay);
      } catch (error) {
        if (!stop.aborted) log.warn("probe failed", { error: messageOf(error) });
        setbacks.note("probe", error);
        probe.fail();
        await clock.pause(intervalMs, stop);
      }
      await gate.probeWanted.wait(intervalMs);
      // The strong reads that arrive in one turn of the event loop share a probe.
      await new Promise<void>((resolve) => clock.soon(resolve));
    }
    this.#session?.close();
    source.close();
  }

  /** MySQL makes a commit visible before it adds its GTID. A head without GTIDs is the binlog's end, which has it. */
  async #readCommitsUnderWay({ withCommitsUnderWay, expected }: SentProbe): Promise<string | undefined> {
    return withCommitsUnderWay && expected?.gtids !== undefined
      ? readCommitsUnderWay(await this.#connected())
      : undefined;
  }

  async #connected(): Promise<Session> {
    return this.#session && !this.#session.closed ? this.#session : this.#connect();
  }

  async #readHead(expected: Checkpoint | undefined): Promise<Head> {
    const { setbacks } = this.#parts;
    const session = await this.#connected();
    const head = await this.#parts.source.head(session);
    // A connection to a read-only server, or to another than the tailer's, may be left over from a failover.
    if (!head.writable || (expected && !sameRun(expected.server, head.server))) session.close();
    else if (expected && this.#reconnected) await this.#requireSameHistory(session, expected);
    if (!head.writable) setbacks.note("probe", new NotPrimary("MySQL is read-only, so it is not the primary"));
    else if (expected && expected.server.id !== head.server.id) setbacks.note("probe", new OtherServer(head, expected));
    else setbacks.clear("probe");
    return head;
  }

  async #connect(): Promise<Session> {
    const before = this.#session?.identity;
    const session = await this.#parts.mysql.openSession(PROBE_TIMEOUT_MS);
    this.#session = session;
    this.#reconnected = before !== undefined && (this.#reconnected || sameRun(before, session.identity));
    this.#parts.onConnect(session.identity);
    return session;
  }

  /**
   * A server that is restored within the second of its last start, or together with its memory, has the same identity
   * as before, and its head can equal a checkpoint from the history that it lost. Only the broken connection tells.
   */
  async #requireSameHistory(session: Session, checkpoint: Checkpoint): Promise<void> {
    const reason = await this.#parts.source.whyRewritten?.(session, checkpoint);
    if (reason !== undefined) throw new Error(reason);
    this.#reconnected = false;
  }
}
