import { eventually } from "../../../../test/support/eventually.ts";
import { freePort, LOOPBACK } from "../../../../test/support/servers/free-port.ts";
import { shareAtLeast } from "../../../claim.ts";
import { items } from "../../../rig.ts";
import { comesTrue } from "../../wait.ts";
import { type Client, runAll } from "../client.ts";
import { type Listener, type ListenerScene, listenerRow } from "../scene.ts";
import { itemRead, itemReads } from "../tables.ts";

const POOL_SIZE = 10;
const READS = 2000;
const NOTICE_MS = 15_000;

interface Early {
  readonly listener: Listener;
  readonly pool: readonly Client[];
}

/** An application does not wait for the cache, so each connection is used as soon as it is open. */
async function useAtOnce(pool: Client[]): Promise<Client[]> {
  await runAll(
    pool,
    pool.map(() => itemRead(0)),
  );
  return pool;
}

/** The binlog is held back until the pool is in, so that the pool always wins its race with the tailer. */
async function connectAsPortOpens(scene: ListenerScene): Promise<Early> {
  const { stack } = scene;
  const port = await freePort();
  const settings = { mysql: { url: stack.mysqlUrl() }, sql: { listen: `${LOOPBACK}:${port}` } };
  await (await scene.start(settings)).process.kill("SIGTERM");
  const thaw = stack.relay.freezeBinlog({ onlyStreams: true });
  const reconnecting = eventually(() => scene.pool({ port, database: stack.name }, POOL_SIZE));
  const [listener, pool] = await Promise.all([scene.start(settings), reconnecting.then(useAtOnce).finally(thaw)]);
  return { listener, pool };
}

/** Redis comes back empty, as one that keeps no snapshot does. */
async function connectWithoutRedis(scene: ListenerScene, listener: Listener): Promise<Early> {
  const { redis } = scene.stack;
  await redis.kill();
  if (!(await comesTrue(NOTICE_MS, async () => (await listener.process.get("/readyz")).status !== 200)))
    throw new Error("cachetail stayed ready without Redis.");
  const pool = await useAtOnce(await scene.pool(listener, POOL_SIZE));
  await redis.restart();
  await listener.process.caughtUp();
  return { listener, pool };
}

/** The pool reads each row once, so it can hit only the entries of the clients that came later. */
async function sharedHits(scene: ListenerScene, { listener, pool }: Early, firstId: number): Promise<number> {
  const reads = itemReads(READS, firstId);
  await scene.warm(await scene.pool(listener, POOL_SIZE), "item", reads);
  return scene.hits(pool, "item", reads);
}

export const earlyPool = listenerRow({
  name: "listener-early-pool",
  title: "A pool reconnects as soon as the port opens, and another while Redis is down",
  schema: items(1 + 2 * READS),
  async play(scene) {
    const atStart = await connectAsPortOpens(scene);
    const hitsAtStart = await sharedHits(scene, atStart, 1);
    const hitsAfterOutage = await sharedHits(scene, await connectWithoutRedis(scene, atStart.listener), 1 + READS);
    return [
      shareAtLeast("hits on others' entries, connected as the port opened", hitsAtStart, READS, 99),
      shareAtLeast("hits on others' entries, connected while Redis was down", hitsAfterOutage, READS, 99),
    ];
  },
});
