import { keepConnected } from "../drivers/redis/client.ts";
import { type Marking, Marks } from "../read/marks/marks.ts";
import { SharedMarks } from "../read/marks/shared-marks.ts";
import { MemberStore } from "../store/members.ts";
import { Names } from "../store/names.ts";
import type { Context } from "./context.ts";

export interface RunningMarking extends Marking {
  /** Call this after the listeners have closed. */
  stop(): Promise<void>;
}

/** A process shares marks only if it has a listener that takes writes and promises to show them. */
export function startMarking({ host, planner, log, metrics, setbacks }: Context): RunningMarking {
  const { clock, random } = host;
  const { config } = planner.current;
  const marks = new Marks(clock);
  if (!config.resp && (!config.sql || config.sql.consistency === "bounded")) {
    const openMark: Marking["openMark"] = (names) => ({ whenShared: () => undefined, end: marks.open(names) });
    return { marks, openMark, stop: async () => {} };
  }

  // It has connections of its own, so that neither large values nor large broadcasts hold up a write.
  const [redis, subscriber] = [host.redis(config.redis), host.redis(config.redis)];
  const store = new MemberStore(redis, new Names(config));
  const shared = new SharedMarks({ marks, store, subscriber, process: random.token(), metrics, clock, log });
  const disconnects = [redis, subscriber].map((client) => keepConnected(client, clock, log, setbacks));
  return {
    marks,
    openMark: (names) => shared.open(names),
    async stop() {
      await shared.stop();
      for (const disconnect of disconnects) disconnect();
    },
  };
}
