import type { Config } from "../config/config.ts";
import { keepConnected } from "../drivers/redis/client.ts";
import { type Marking, Marks, type OpenMark } from "../read/marks/marks.ts";
import { SharedMarks } from "../read/marks/shared-marks.ts";
import { MemberStore } from "../store/members.ts";
import { Names } from "../store/names.ts";
import type { Context } from "./context.ts";

export interface RunningMarking extends Marking {
  /** Begins to share marks if this config needs that. It then goes on until the stop. */
  renew(config: Config): void;
  /** Call this after the listeners have closed. */
  stop(): Promise<void>;
}

interface Sharing {
  readonly open: OpenMark;
  stop(): Promise<void>;
}

/** A process shares marks only if it has a listener that takes writes and promises to show them. */
export function startMarking(context: Context): RunningMarking {
  const marks = new Marks(context.host.clock);
  let sharing: Sharing | undefined;
  const renew = ({ resp, sql }: Config): void => {
    if (resp || (sql && sql.consistency !== "bounded")) sharing ??= startSharing(context, marks);
  };
  renew(context.planner.current.config);
  return {
    marks,
    openMark: (names) => sharing?.open(names) ?? { whenShared: () => undefined, end: marks.open(names) },
    renew,
    stop: async () => sharing?.stop(),
  };
}

function startSharing({ host, planner, log, metrics, setbacks }: Context, marks: Marks): Sharing {
  const { clock, random } = host;
  const { config } = planner.current;
  // It has connections of its own, so that neither large values nor large broadcasts hold up a write.
  const [redis, subscriber] = [host.redis(config.redis), host.redis(config.redis)];
  const store = new MemberStore(redis, new Names(config));
  const shared = new SharedMarks({ marks, store, subscriber, process: random.token(), metrics, clock, log });
  const disconnects = [redis, subscriber].map((client) => keepConnected(client, clock, log, setbacks));
  return {
    open: (names) => shared.open(names),
    async stop() {
      await shared.stop();
      for (const disconnect of disconnects) disconnect();
    },
  };
}
