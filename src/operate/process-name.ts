import { hostname } from "node:os";

const HOST = `${hostname()}:`;

export const PROCESS_NAME = HOST + process.pid;
export const SUPERVISOR_NAME = HOST + process.ppid;

/** This can be told only of a process on the same host. */
export function isKnownToHaveEnded(name: string): boolean {
  if (!name.startsWith(HOST)) return false;
  try {
    // Signal 0 is not sent. It only asks whether the process exists.
    return !process.kill(Number(name.slice(HOST.length)), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
