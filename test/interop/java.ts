import { fileURLToPath } from "node:url";
import { type Child, startChild } from "../support/servers/child.ts";
import { classPath, JAVA, REDISSON } from "../support/servers/maven.ts";
import { findProgram } from "../support/servers/programs.ts";
import { asking } from "./ask.ts";

/** Leaves out the optimising compiler, which costs a short run more than it saves. */
export const QUICK_START = "-XX:TieredStopAtLevel=1";

/** Runs a program of this folder from its source. */
export async function startJava(
  name: string,
  artifacts: readonly string[],
  args: readonly string[],
  options: readonly string[] = [QUICK_START],
): Promise<Child> {
  const source = fileURLToPath(new URL(`${name}.java`, import.meta.url));
  return startChild(await findProgram(JAVA), [...options, "-cp", await classPath(artifacts), source, ...args]);
}

/** `java` has a real Redisson client do something to a lock, and gives its reply. */
export async function startRedisson(...args: string[]) {
  const peer = await startJava("RedissonPeer", REDISSON, args);
  const ask = asking(peer);
  return {
    java: (verb: string, kind: string, name: string) => ask(verb, kind, name),
    stop: () => peer.kill().then(() => {}),
  };
}
