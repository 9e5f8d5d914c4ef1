import { existsSync, mkdirSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export function cacheRoot(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "cachetail");
}

export function isBuilt(name: string): boolean {
  return existsSync(join(cacheRoot(), `${name}.built`));
}

/**
 * Builds a folder in the cache once, however many processes ask, and returns its path.
 * It is built in place under a lock, not renamed into place, because a conda environment cannot be moved.
 */
export async function buildOnce(name: string, build: (path: string) => Promise<unknown>): Promise<string> {
  const path = join(cacheRoot(), name);
  mkdirSync(cacheRoot(), { recursive: true });
  while (!isBuilt(name) || !existsSync(path)) {
    if (!tryLock(`${path}.lock`)) {
      await sleep(100);
      continue;
    }
    try {
      if (isBuilt(name) && existsSync(path)) break;
      rmSync(`${path}.built`, { force: true });
      rmSync(path, { recursive: true, force: true });
      await build(path);
      writeFileSync(`${path}.built`, "");
    } finally {
      rmSync(`${path}.lock`, { force: true });
    }
  }
  return path;
}

/** The lock is a symbolic link to its owner's process id, so that it appears with its content in one step. */
function tryLock(lock: string): boolean {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  try {
    process.kill(Number(readlinkSync(lock)), 0);
  } catch (error) {
    if (codeOf(error) === "ESRCH") rmSync(lock, { force: true });
  }
  return false;
}

function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException).code;
}
