// Another process that uses the built library: node lock-peer.mjs URL hold | count
import { Redis } from "ioredis";

const { Locks } = await import(new URL("../../dist/lock/index.js", import.meta.url).href);
const [url, job] = process.argv.slice(2);
const redis = new Redis(url);
const locks = new Locks(redis);

if (job === "hold") {
  await locks.lock("held").tryLock({ leaseMs: 600 });
  console.log("holding");
} else {
  await redis.blpop("start", 60);
  for (let step = 0; step < 100; step++) {
    await locks.lock("counting").withLock(async () => redis.set("count", Number(await redis.get("count")) + 1));
  }
  process.exit(0);
}
