import { setTimeout as sleep } from "node:timers/promises";
import { type Fault, type Faults, LONG_MS, PROCESS_FAULTS, REDIS_FAULTS, type World } from "./faults.ts";
import type { NetworkTrouble } from "./fleet.ts";

/** Longer than a membership and shorter than `maxStaleness`, so that only the lapse keeps a process from old entries. */
const LAPSE_MS = 800;

/**
 * During the fault, keeps the tailer behind for less than `maxStaleness` at a time, so that only a mark keeps a read from
 * an old entry.
 */
function withStutter(fault: Fault): Fault {
  return async (world) => {
    let isOver = false;
    const stutter = async (): Promise<void> => {
      for (; !isOver; await sleep(60)) {
        const releases = world.database.binlogLinks.map((link) => link.hold());
        await sleep(30 + world.workload.random(250));
        for (const release of releases) release();
      }
    };
    void stutter();
    await fault(world).finally(() => (isOver = true));
  };
}

async function pause(pid: number, durationMs: number): Promise<void> {
  process.kill(pid, "SIGSTOP");
  await sleep(durationMs);
  process.kill(pid, "SIGCONT");
}

async function troubleOneProcess({ fleet, workload, random }: World, trouble: NetworkTrouble): Promise<void> {
  const index = random(fleet.processes.length);
  await workload.cutOffs.begin([index]);
  await fleet.withNetwork(index, trouble, () => sleep(LONG_MS));
}

const FAULTS: Faults = {
  "binlog-stutters": () => sleep(LONG_MS),
  // A write is visible to other connections long before its OK.
  async "late-oks"({ database, workload }) {
    database.okDelay = () => workload.random(150);
    await sleep(LONG_MS);
    database.okDelay = undefined;
  },
  "worker-killed": async ({ fleet, random }) => fleet.killWorker(await fleet.workerPid(random)),
  "worker-paused": async ({ fleet, random }) => pause(await fleet.workerPid(random), LAPSE_MS),
  "supervisor-paused": ({ fleet }) => pause(fleet.supervisorPid, LONG_MS),
  "process-partitioned": (world) => troubleOneProcess(world, "partitioned"),
  "process-loses-messages": (world) => troubleOneProcess(world, "deaf"),
  // These take the place of the faults of the same name.
  "leader-killed": PROCESS_FAULTS["leader-killed"],
  "leader-paused": PROCESS_FAULTS["leader-paused"],
  "redis-failover": REDIS_FAULTS["redis-failover"],
};

/** Trouble for the marks by which the MySQL listener keeps P7. */
export const LISTENER_FAULTS: Faults = Object.fromEntries(
  Object.entries(FAULTS).map(([name, fault]) => [name, withStutter(fault)]),
);
