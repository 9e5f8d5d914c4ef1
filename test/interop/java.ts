import { fileURLToPath } from "node:url";
import { type Child, startChild } from "../support/servers/child.ts";
import { classPath, JAVA } from "../support/servers/maven.ts";
import { findProgram } from "../support/servers/programs.ts";

/** Runs a program of this folder from its source. */
export async function startJava(
  name: string,
  artifacts: readonly string[],
  args: readonly string[],
  options: readonly string[] = ["-XX:TieredStopAtLevel=1"],
): Promise<Child> {
  const source = fileURLToPath(new URL(`${name}.java`, import.meta.url));
  return startChild(await findProgram(JAVA), [...options, "-cp", await classPath(artifacts), source, ...args]);
}
