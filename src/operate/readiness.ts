import type { Config } from "../config/config.ts";
import { addressText } from "../drivers/address.ts";
import { isFromMysql, isRefusal, PRIVILEGE_MISSING, QueryTimeout } from "../drivers/mysql/errors.ts";
import { NotPrimary } from "../drivers/mysql/pool.ts";
import { isKeyDenied, isReplyError } from "../drivers/redis/client.ts";
import type { Gate } from "../read/gate.ts";
import { OtherServer } from "../read/prober.ts";
import type { ProcessReport } from "../runtime/api-types.ts";
import type { Clock } from "../runtime/clock.ts";
import { type Log, logProblems } from "../runtime/log.ts";
import { failure, messageOf, messageWithoutValues, type Problem } from "../runtime/problem.ts";
import type { Setback, Setbacks } from "../runtime/setbacks.ts";
import { MARKER_TABLE, markerGrant } from "../source/barrier.ts";
import { quoteName } from "../sql/tokens.ts";
import { cannotConnect } from "./check/mysql.ts";
import { otherServerProblem } from "./check/other-server.ts";
import { cannotUseRedis } from "./check/redis-errors.ts";

/** A start, an election or a reconnection takes less than this, and is not worth a line in the log. */
const QUIET_MS = 3000;
const TABLE_DENIED = 1142;

export interface ReadinessParts {
  readonly config: Config;
  readonly gate: Gate;
  readonly setbacks: Setbacks;
  readonly clock: Clock;
  readonly log: Log;
}

/** Says what keeps this process from being ready, from the errors that its work has met. It tries nothing itself. */
export class Readiness {
  readonly #parts: ReadinessParts;
  #readyAt: number;
  #logged: string | undefined;
  /** What another process, which is the tailer, last said of itself. */
  #leader: ProcessReport | undefined;

  constructor(parts: ReadinessParts) {
    this.#parts = parts;
    this.#readyAt = parts.clock.now();
  }

  /** Undefined when it is ready. */
  get obstacle(): Problem | undefined {
    const { config, gate, setbacks } = this.#parts;
    if (gate.verified) return undefined;
    const setback = setbacks.first;
    if (setback) return explain(setback, config);
    const behind = gate.views.every((view) => view !== undefined)
      ? failure(
          "tailer-behind",
          "the tailer",
          "The tailer is more than maxStaleness behind MySQL.",
          "Wait, or look for a bulk write. If it lasts, raise maxStaleness.",
        )
      : failure(
          "no-tailer",
          "the tailer",
          "No tailer has been heard from.",
          "Wait for the start or the election. If it lasts, run cachetail check.",
        );
    return this.#leader?.obstacle?.code === "tailer-failed" ? this.#leader.obstacle : behind;
  }

  /** Why the last probe failed, whether or not the process is still ready. */
  get mysqlProblem(): Problem | undefined {
    const setback = this.#parts.setbacks.of("probe");
    return setback && explain(setback, this.#parts.config);
  }

  /** Call this every second. It logs each obstacle that lasts, once. */
  look(leader: ProcessReport | undefined): void {
    const { clock, log } = this.#parts;
    this.#leader = leader;
    const { obstacle } = this;
    if (!obstacle) {
      if (this.#logged !== undefined) log.info("ready again");
      this.#readyAt = clock.now();
      this.#logged = undefined;
    } else if (clock.now() - this.#readyAt > QUIET_MS && obstacle.message !== this.#logged) {
      this.#logged = obstacle.message;
      logProblems(log, "not ready", [obstacle]);
    }
  }
}

function explain({ work, error }: Setback, config: Config): Problem {
  const where = addressText(config.mysql);
  if (work !== "probe" && work !== "tailer") return cannotUseRedis(config, "redis", error);
  if (error instanceof OtherServer) return otherServerProblem(config, error.head, error.tailed);
  if (error instanceof NotPrimary)
    return failure("mysql-read-only", where, `${error.message}.`, "Point mysql.url at the primary.");
  const grant = grantFor(error, config);
  if (work === "tailer") {
    // The fix for a denied key names cachetail's own, but the tailer also touches those of the application.
    const isOfRedis = isReplyError(error) && !isKeyDenied(error);
    const fix = isOfRedis ? cannotUseRedis(config, "redis", error).fix : (grant ?? "Run cachetail check.");
    return failure("tailer-failed", "the tailer", `The tailer fails: ${messageWithoutValues(error)}`, fix);
  }
  if (grant) return failure("mysql-grant", where, `MySQL refuses the user its binlog: ${messageOf(error)}`, grant);
  if (config.kafka?.consume && !isFromMysql(error) && !(error instanceof QueryTimeout))
    return failure(
      "probe-failed",
      "kafka",
      `The end of the changes cannot be found: ${messageOf(error)}`,
      "Run cachetail check.",
    );
  if (error instanceof QueryTimeout || (error as NodeJS.ErrnoException).code === "ETIMEDOUT") {
    const message = "MySQL does not answer, so the reads that need it fail.";
    return failure("mysql-silent", where, message, "Check the server, and the network to it.");
  }
  return cannotConnect(config.mysql, error);
}

function grantFor(error: unknown, { mysql }: Config): string | undefined {
  if (!isRefusal(error)) return undefined;
  const note = "Name the account's host too, unless it is %.";
  const account = quoteName(mysql.user);
  if (error.errno === TABLE_DENIED && error.message.includes(MARKER_TABLE))
    return `${markerGrant(mysql.database, account)} ${note}`;
  return error.errno === PRIVILEGE_MISSING
    ? `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${account}; ${note}`
    : undefined;
}
