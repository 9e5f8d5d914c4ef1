import { check } from "../check/check.ts";
import { loadConfig } from "../config/load.ts";
import { startDaemon } from "../daemon.ts";
import { createLog } from "../report/log.ts";
import { failure, formatProblems, hasErrors, messageOf } from "../report/problem.ts";
import { Exit } from "./exit.ts";

export async function runCommand(options: { config: string; dryRun?: boolean }): Promise<Exit> {
  const signalled = new Promise<string>((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  const { config, problems: inFile } = loadConfig(options.config, process.env);
  if (!config) {
    process.stderr.write(formatProblems(inFile));
    return Exit.usage;
  }
  if (options.dryRun) {
    const stop = new AbortController();
    void signalled.then(() => stop.abort());
    return (await import("./dry-run.ts")).dryRun(config, stop.signal);
  }
  const checked = await Promise.race([check(config), signalled]);
  if (typeof checked === "string") return Exit.fine;
  const problems = [...inFile, ...checked.problems];
  if (!checked.plan || hasErrors(problems)) {
    process.stderr.write(formatProblems(problems));
    return Exit.failure;
  }

  const log = createLog(config.log);
  for (const { code, where, message, fix } of problems) log.warn("check", { code, where, problem: message, fix });
  try {
    const daemon = await startDaemon(config, checked.plan, log);
    log.info("stopping", { signal: await signalled });
    await daemon.stop();
    return Exit.fine;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall === undefined) throw error;
    const fix = "Stop what uses the address, or give this process another.";
    process.stderr.write(formatProblems([failure("listen", options.config, messageOf(error), fix)]));
    return Exit.failure;
  }
}
