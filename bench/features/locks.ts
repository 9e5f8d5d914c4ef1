import { fileURLToPath } from "node:url";
import { Locks } from "../../src/lock/index.ts";
import { asking } from "../../test/interop/ask.ts";
import { startChild } from "../../test/support/servers/child.ts";
import { classPath, JAVA, REDISSON } from "../../test/support/servers/maven.ts";
import { findProgram } from "../../test/support/servers/programs.ts";
import { startRedis } from "../../test/support/servers/redis.ts";
import { alternate, range, record, seconds } from "../measure.ts";

const ROUND_MS = 1000;
/** Java takes this long to compile its side. */
const WARM_UP_ROUNDS = 3;
const PEER = fileURLToPath(new URL("../peers/RedissonLoad.java", import.meta.url));

interface Load {
  readonly kind: "plain" | "read";
  readonly holders: number;
  readonly names: number;
}

const LOADS: Record<string, Load> = {
  "Lock and unlock, 16 holders with a lock each": { kind: "plain", holders: 16, names: 16 },
  "Lock and unlock, one holder": { kind: "plain", holders: 1, names: 1 },
  "Lock and unlock, 16 holders of one lock": { kind: "plain", holders: 16, names: 1 },
  "Lock and unlock, 16 readers of one read-write lock": { kind: "read", holders: 16, names: 1 },
};

export async function locks(): Promise<void> {
  const redis = await startRedis();
  const own = new Locks(redis.url, { waitMs: 60_000 });
  const peer = startChild(await findProgram(JAVA), ["-cp", await classPath(REDISSON), PEER, redis.url]);
  const ask = asking(peer);
  for (const [work, load] of Object.entries(LOADS)) {
    const sides = {
      cachetail: () => pairsPerSecond(own, load),
      Redisson: async () => Number(await ask(load.kind, `${load.holders}`, `${load.names}`, `${ROUND_MS}`)),
    };
    await alternate(sides, WARM_UP_ROUNDS);
    record(work, "/s", await alternate(sides));
  }
  own.close();
  await Promise.all([peer.kill(), redis.stop()]);
}

async function pairsPerSecond(own: Locks, { kind, holders, names }: Load): Promise<number> {
  const end = performance.now() + ROUND_MS;
  let pairs = 0;
  const hold = async (holder: number): Promise<void> => {
    const name = `cachetail:${kind}${holder % names}`;
    const lock = kind === "read" ? own.readWriteLock(name).read : own.lock(name);
    for (; performance.now() < end; pairs++) await lock.withLock(() => {});
  };
  const took = await seconds(() => Promise.all(range(holders).map(hold)));
  return pairs / took;
}
