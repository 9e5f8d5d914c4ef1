import type { CurrentSnapshot } from "../database/planner.ts";
import { isRefusal } from "../drivers/mysql/errors.ts";
import { type Session } from "../drivers/mysql/session.ts";
import { type Log, logProblems } from "../runtime/log.ts";
import type { Problem } from "../runtime/problem.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import { HistoryGap } from "../source/feed.ts";
import { BinlogOff, type BinlogStatus, readBinlogStatus } from "../source/head.ts";
import { readReplication } from "../source/replication.ts";
import {
  groupOf,
  judgeFilters,
  judgeReplication,
  judgeSettings,
  readServerSettings,
  type ServerFinding,
} from "../source/settings.ts";
import { readSystemZone } from "../source/system-zone.ts";

const UNLOGGED_WRITES = "MySQL applied replicated writes that are not in its binlog";

/** The server takes writes that the tailer cannot hear of, and will go on doing so until somebody mends it. */
export class HiddenWrites extends HistoryGap {
  constructor({ where, message, fix }: Problem) {
    super(`${where}. ${message} ${fix}`);
  }
}

/** Applies the rules of `cachetail check` to the server again and again, during one run of the tailer. */
export class ServerWatch {
  readonly #planner: CurrentSnapshot;
  readonly #session: Session;
  readonly #log: Log;
  /** The problems of the last look, so that each is logged once. */
  #known: ReadonlySet<string> = new Set();
  #unlogged: string | undefined;
  #durable = false;
  #systemZone = 0;
  #group: readonly string[] = [];
  /** Filters change only with a restart. Undefined if the user may not ask for them. */
  #status: BinlogStatus | undefined;

  private constructor(planner: CurrentSnapshot, session: Session, log: Log) {
    this.#planner = planner;
    this.#session = session;
    this.#log = log;
  }

  /** Throws `HiddenWrites` if the server must not be tailed. */
  static async open(planner: CurrentSnapshot, session: Session, log: Log): Promise<ServerWatch> {
    const watch = new ServerWatch(planner, session, log);
    watch.#status = await readBinlogStatus(session).catch((error: unknown) => {
      // The look below reports a binlog that is off.
      if (isRefusal(error) || error instanceof BinlogOff) return undefined;
      throw error;
    });
    watch.#unlogged = await watch.#look();
    watch.#systemZone = await readSystemZone(session);
    return watch;
  }

  /** Why results may have changed since a stored checkpoint in a way that no source can tell of. */
  whyLost(stored: Checkpoint): string | undefined {
    if (stored.gap !== undefined) return stored.gap;
    if ((stored.systemZone ?? this.#systemZone) !== this.#systemZone) return "MySQL's system has another time zone";
    if (this.#unlogged === undefined) return undefined;
    // A checkpoint of version 0.1 does not say what was applied, so it is good only if nothing was.
    return (stored.unlogged ?? "") === this.#unlogged ? undefined : UNLOGGED_WRITES;
  }

  /** The checkpoint as it is stored, with what probes and the next run need to notice unlogged or lost writes. */
  stamp(checkpoint: Checkpoint): Checkpoint {
    const group = this.#group.length > 0 ? this.#group : undefined;
    const durable = checkpoint.durable && this.#durable;
    return { ...checkpoint, group, unlogged: this.#unlogged, systemZone: this.#systemZone, durable };
  }

  /** Throws if the run must start again. The error is a `HistoryGap` if writes may have gone by unseen. */
  async vet(): Promise<void> {
    if ((await this.#look()) !== this.#unlogged) throw new HistoryGap(UNLOGGED_WRITES);
    // Definitions are derived under the settings of the run's connection, and only a new connection gets the new ones.
    const changed = await this.#session.changedServerSettings();
    if (changed.length > 0)
      throw new Error(`MySQL now has ${changed.join(", ")}, so the definitions are derived again`);
  }

  /** Gives how far the server has applied writes that it does not log. */
  async #look(): Promise<string | undefined> {
    const session = this.#session;
    const { config, plan } = this.#planner.current;
    const settings = await readServerSettings(session);
    const replication = await readReplication(session);
    this.#durable = settings.get("sync_binlog") === "1" && settings.get("innodb_flush_log_at_trx_commit") === "1";
    this.#group = groupOf(settings);
    const databases = [config.mysql.database, ...plan.databases];
    const findings = [
      ...judgeSettings(config, session, settings),
      ...judgeReplication(config, session, settings, replication),
      ...(this.#status ? judgeFilters(config, this.#status, databases) : []),
    ];
    this.#report(findings);
    const hiding = findings.find(({ hidesWrites }) => hidesWrites);
    if (hiding) throw new HiddenWrites(hiding.problem);
    return replication?.applied;
  }

  #report(findings: readonly ServerFinding[]): void {
    const problems = findings.map(({ problem }) => problem);
    const fresh = problems.filter(({ where }) => !this.#known.has(where));
    logProblems(this.#log, "MySQL has a bad setting", fresh);
    this.#known = new Set(problems.map(({ where }) => where));
  }
}
