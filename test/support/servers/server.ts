import { type Child, startChild } from "./child.ts";
import { freePort, LOOPBACK } from "./free-port.ts";
import type { TempDir } from "./temp-dir.ts";

export interface Server {
  readonly host: string;
  readonly port: number;
  /** Holds the server's data. */
  readonly dir: string;
  /** Ends the process, with SIGKILL by default, and keeps its data. */
  readonly kill: (signal?: NodeJS.Signals) => Promise<void>;
  /** Sends a signal, such as SIGSTOP, and does not wait. */
  readonly signal: (signal: NodeJS.Signals) => void;
  /** Starts again on the same port and data, with these extra arguments and variables, after SIGKILL if it is running. */
  readonly restart: (args?: readonly string[], env?: NodeJS.ProcessEnv) => Promise<void>;
  /** Ends the process and removes its data. */
  readonly stop: () => Promise<void>;
}

export interface Launch {
  readonly program: string;
  readonly dir: TempDir;
  readonly args: (port: number) => readonly string[];
  /** Readiness is read from the output: an open port could be somebody else's. */
  readonly ready: RegExp;
}

export async function startServer({ program, dir, args, ready }: Launch): Promise<Server> {
  const port = await freePort();
  let child: Child | undefined;

  const kill = async (signal?: NodeJS.Signals): Promise<void> => {
    await child?.kill(signal);
  };
  const restart = async (extra: readonly string[] = [], env: NodeJS.ProcessEnv = {}): Promise<void> => {
    await kill();
    child = startChild(program, [...args(port), ...extra], env);
    await child.printed(ready);
  };
  const stop = async (): Promise<void> => {
    await kill();
    dir.remove();
  };

  try {
    await restart();
  } catch (error) {
    await stop();
    throw error;
  }
  return { host: LOOPBACK, port, dir: dir.path, kill, signal: (signal) => child?.signal(signal), restart, stop };
}
