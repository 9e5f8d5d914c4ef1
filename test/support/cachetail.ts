import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { stringify } from "yaml";
import { eventually } from "./eventually.ts";
import { type ProxyClient, proxyClient } from "./proxy-client.ts";
import { type Child, startChild } from "./servers/child.ts";
import { tempDir } from "./servers/temp-dir.ts";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** What a config file holds. */
export type Settings = Readonly<Record<string, unknown>>;
export type LogLine = Readonly<Record<string, unknown>>;

export interface Running extends ProxyClient {
  readonly url: string;
  /** The lines so far that have this message. */
  readonly logs: (message: string) => LogLine[];
  /** Waits for the first line that has this message. */
  readonly logged: (message: string) => Promise<LogLine>;
}

export type Spawned = Child & { readonly file: string };
export type Cachetail = Spawned & Running;

export function writeConfig(settings: Settings): { path: string; remove: () => void } {
  const dir = tempDir("config");
  const path = join(dir.path, "cachetail.yaml");
  writeFileSync(path, stringify(settings, { aliasDuplicateObjects: false }));
  return { path, remove: dir.remove };
}

/** Saves as an editor does, by renaming another file over it. */
export function save(file: string, content: object | string): void {
  writeFileSync(`${file}.new`, typeof content === "string" ? content : stringify(content));
  renameSync(`${file}.new`, file);
}

export function startCachetail(args: readonly string[], file: string, env?: NodeJS.ProcessEnv): Spawned {
  return { ...startChild(process.execPath, [MAIN, ...args, "-c", file], env), file };
}

/** Starts the built program, as `cachetail ARGS -c FILE`. */
export function spawnCachetail(args: readonly string[], settings: Settings, env?: NodeJS.ProcessEnv): Spawned {
  const file = writeConfig(settings);
  const child = startCachetail(args, file.path, env);
  return { ...child, exited: child.exited.finally(file.remove) };
}

/** Waits until a `cachetail run` with JSON logs is listening. It may not be ready yet. */
export async function listening(child: Spawned): Promise<Cachetail> {
  await child.printed(/"message":"listening"/);
  const lines = (): LogLine[] =>
    child
      .stderr()
      .split("\n")
      .slice(0, -1)
      .filter((line) => line.startsWith("{"))
      .map((line) => JSON.parse(line) as LogLine);
  return { ...child, ...(await running(lines)) };
}

/** A client of the cachetail that writes this log. */
export async function running(lines: () => readonly LogLine[]): Promise<Running> {
  const logs = (message: string): LogLine[] => lines().filter((line) => line.message === message);
  const logged = (message: string): Promise<LogLine> =>
    eventually(() => {
      const [line] = logs(message);
      if (line === undefined) throw new Error(`cachetail did not log "${message}".`);
      return line;
    });
  const url = String((await logged("listening")).url);
  return { ...proxyClient(url), url, logs, logged };
}
