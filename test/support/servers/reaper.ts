import { spawn } from "node:child_process";
import type { Socket } from "node:net";

/**
 * Runs a shell command once this process is gone, and returns a function that calls it off.
 *
 * Exit handlers do not run after `kill -9` or a crash. A pipe closes however its owner dies, so a shell waits on one.
 * The shell has its own process group, or Ctrl-C would end it first.
 */
export function afterExit(command: string, argument: string): () => void {
  const shell = spawn("/bin/sh", ["-c", `read -r _ || { ${command}; }`, "reaper", argument], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.unref();
  (shell.stdin as Socket).unref();
  shell.stdin.on("error", () => {});
  return () => {
    if (shell.stdin.writable) shell.stdin.end("\n");
  };
}
