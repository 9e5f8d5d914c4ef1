// The plainest scripts for what cachetail's commands do. They check nothing against a concurrent write.
// It is JavaScript so that its start is timed without a compiler.
import { Redis } from "ioredis";
import { createPool } from "mysql2/promise";

const [chore, redisUrl, mysqlUrl] = process.argv.slice(2);
const [redis, pool] = [new Redis(redisUrl, { enableAutoPipelining: true }), createPool({ uri: mysqlUrl })];

const jsonOf = async (id) => JSON.stringify((await pool.execute("SELECT id, text FROM item WHERE id = ?", [id]))[0][0]);

async function forEachId(work) {
  const [rows] = await pool.query("SELECT id FROM item");
  const ids = rows.values();
  const lane = async () => {
    for (const { id } of ids) await work(id);
  };
  await Promise.all(Array.from({ length: 16 }, lane));
}

const CHORES = {
  start: () => Promise.all([redis.ping(), pool.query("SELECT 1")]),
  warm: () => forEachId(async (id) => redis.set(`plain:${id}`, await jsonOf(id), "EX", 1800)),
  audit: () =>
    forEachId(async (id) => {
      if ((await redis.get(`plain:${id}`)) !== (await jsonOf(id))) throw new Error(`plain:${id} is stale.`);
    }),
  async sweep() {
    for await (const keys of redis.scanStream({ match: "item:*", count: 1000 }))
      if (keys.length > 0) await redis.unlink(keys);
  },
};

await CHORES[chore]();
process.exit();
