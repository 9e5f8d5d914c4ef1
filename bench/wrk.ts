import { fileURLToPath } from "node:url";
import { runChild } from "../test/support/servers/child.ts";
import { findProgram } from "../test/support/servers/programs.ts";

export const LOAD_SECONDS = 3;
export const CONNECTIONS = 64;

const WRK = { title: "wrk", command: "wrk", advice: "  Debian  sudo apt install wrk" };

/** Requests a second, going round `keys` paths in which `%d` is the key. Any answer but 200 throws. */
export async function wrk(url: string, path: string, keys: number, ...options: string[]): Promise<number> {
  const script = fileURLToPath(new URL("keys.lua", import.meta.url));
  const args = [
    "-t1",
    `-c${CONNECTIONS}`,
    `-d${LOAD_SECONDS}s`,
    "-s",
    script,
    ...options,
    url,
    "--",
    path,
    String(keys),
  ];
  const output = await runChild(await findProgram(WRK), args);
  if (/Non-2xx|Socket errors/.test(output)) throw new Error(output);
  return Number(/Requests\/sec:\s*([\d.]+)/.exec(output)?.[1]);
}
