import type { Config } from "../../config/config.ts";
import type { Session } from "../../drivers/mysql/session.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import type { Random } from "../../runtime/random.ts";
import type { Change } from "../../schema/change.ts";
import type { Checkpoint } from "../../source/checkpoint.ts";
import type { Start } from "../../source/feed.ts";

/** Takes the changes of one run of the tailer, and must have passed them on before the checkpoint passes them. */
export interface Outlet {
  /** The size of what waits for `send`. */
  readonly bytes: number;
  add(change: Change): void;
  /** `visible` has the GTIDs of all changes that were added, which `reached` may trail. */
  send(reached: Checkpoint, visible: string | undefined): Promise<void>;
}

export interface OutletParts extends OutletRun {
  readonly config: Config;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly metrics: Metrics;
}

/** What an outlet is told of the run that it belongs to. */
export interface OutletRun {
  readonly session: Session;
  /** The stored checkpoint, if the run resumes from it. */
  readonly from: Checkpoint | undefined;
  readonly start: Start;
  readonly ended: AbortSignal;
}
