import { fileURLToPath } from "node:url";
import { runChild } from "../test/support/servers/child.ts";
import { findProgram } from "../test/support/servers/programs.ts";

export const LOAD_SECONDS = 2;
export const CONNECTIONS = 64;

const WRK = { title: "wrk", command: "wrk", advice: "  Debian  sudo apt install wrk" };

/** `count` paths, in which each `%d` is a key from `first` on. */
interface Paths {
  readonly path: string;
  readonly count: number;
  readonly first: number;
}

export interface Load {
  readonly requests: number;
  readonly perSecond: number;
}

async function run(url: string, { path, count, first }: Paths, options: readonly string[]): Promise<string> {
  const script = fileURLToPath(new URL("keys.lua", import.meta.url));
  return runChild(await findProgram(WRK), ["-t1", "-s", script, ...options, url, "--", path, `${count}`, `${first}`]);
}

/** Any answer but 200 throws. */
export async function load(url: string, paths: Paths, seconds = LOAD_SECONDS, ...options: string[]): Promise<Load> {
  const output = await run(url, paths, [`-c${CONNECTIONS}`, `-d${seconds}s`, ...options]);
  return loadIn(output);
}

/** Gives the requests a second, for a script that makes its own. */
export async function wrkScript(url: string, script: string, args: readonly (string | number)[]): Promise<number> {
  const options = ["-t1", "-s", script, `-c${CONNECTIONS}`, `-d${LOAD_SECONDS}s`, "--timeout=10s"];
  return loadIn(await runChild(await findProgram(WRK), [...options, url, "--", ...args.map(String)])).perSecond;
}

function loadIn(output: string): Load {
  if (/Non-2xx|Socket errors/.test(output)) throw new Error(output);
  return {
    requests: Number(/(\d+) requests in/.exec(output)?.[1]),
    perSecond: Number(/Requests\/sec:\s*([\d.]+)/.exec(output)?.[1]),
  };
}

/** Goes round `keys` paths, and gives wrk's report. */
export function runWrk(url: string, path: string, keys: number, ...options: string[]): Promise<string> {
  return run(url, { path, count: keys, first: 0 }, options);
}

/** Goes round `keys` paths, and gives the requests a second. */
export async function wrk(url: string, path: string, keys: number, ...options: string[]): Promise<number> {
  return (await load(url, { path, count: keys, first: 0 }, LOAD_SECONDS, ...options)).perSecond;
}

/** The same for one second, in which no path may come twice. */
export async function wrkOnceEach(url: string, path: string, first: number, count: number): Promise<number> {
  const { requests, perSecond } = await load(url, { path, count, first }, 1);
  if (requests + CONNECTIONS > count) throw new Error(`${count} keys are too few for a second on this machine.`);
  return perSecond;
}
