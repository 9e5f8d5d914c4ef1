import ZongJi from "@vlasky/zongji";
import { Redis } from "ioredis";

// With a count, it prints the seconds from the first row to the last. With a Redis URL, it deletes each row's key.
const [port, gtidSet, task = ""] = process.argv.slice(2);
const redis = task.startsWith("redis:") ? new Redis(task) : undefined;
const zongji = new ZongJi({ host: "127.0.0.1", port: Number(port), user: "root" });
let [rows, firstAt] = [0, 0];
zongji.on("binlog", (event) => {
  for (const { after } of (event as { rows?: { after: { id: number } }[] }).rows ?? []) {
    void redis?.del(`item:${after.id}`);
    if (++rows === 1) firstAt = performance.now();
    if (rows === Number(task)) console.log(`${(performance.now() - firstAt) / 1000} s`);
  }
});
zongji.start({ serverId: process.pid, gtidSet, includeEvents: ["tablemap", "updaterows"] });
