// A supervisor whose workers only print their ids. Each is started in the folder that the argument names, so a test can
// make starting one fail by taking the folder away.

import cluster from "node:cluster";
import { superviseWorkers } from "../../src/cli/supervisor.ts";
import { createLog } from "../../src/runtime/log.ts";

if (cluster.isPrimary) {
  cluster.setupPrimary({ cwd: process.argv[2] });
  const signalled = new Promise<string>((resolve) => process.on("SIGTERM", resolve));
  process.exit(await superviseWorkers(1, signalled, createLog({ level: "info", format: "json" })));
}
process.send?.("listening", () => console.log(`worker ${process.pid} listens`));
