import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { listening, type Settings, writeConfig } from "./cachetail.ts";
import { type Child, runChild, startChild } from "./servers/child.ts";
import { tempDir } from "./servers/temp-dir.ts";
import { type Instance, withWaits } from "./stack.ts";

/** The commit of version 0.1. Its state has format 1. */
export const RELEASE = "cbc8939";
/** The commit of version 0.2. */
export const RELEASE_0_2 = "11258a5";

export interface Release {
  /** Starts its `cachetail run` with a whole config, and waits until it listens. */
  readonly start: (settings: Settings) => Promise<Instance>;
  /** Ends its processes and removes its files. */
  readonly remove: () => Promise<void>;
}

/** A clone without the history cannot build the releases. */
export function hasHistory(): boolean {
  return spawnSync("git", ["cat-file", "-e", `${RELEASE}^{commit}`]).status === 0;
}

/** Builds a release from git, with the dependencies that it was released with. */
export async function buildRelease(commit = RELEASE): Promise<Release> {
  const dir = tempDir("release");
  const script = 'git archive "$1" | tar -x -C "$2" && cd "$2" && npm ci --include=dev --no-audit --no-fund';
  await runChild("sh", ["-c", script, "sh", commit, dir.path]);
  const children: Child[] = [];
  return {
    async start(settings) {
      const file = writeConfig(settings);
      const child = startChild(process.execPath, [join(dir.path, "dist/cli/main.js"), "run", "-c", file.path]);
      children.push(child);
      void child.exited.then(file.remove);
      return withWaits(await listening({ ...child, file: file.path }));
    },
    async remove() {
      await Promise.all(children.map((child) => child.kill()));
      dir.remove();
    },
  };
}
