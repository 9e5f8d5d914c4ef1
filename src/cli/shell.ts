import { cannotConnect } from "../check/mysql.ts";
import type { Config } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import { Session } from "../mysql/session.ts";
import { Exit, Refusal } from "./exit.ts";

const STATEMENT_TIMEOUT_MS = 30_000;

export interface CommonOptions {
  readonly config: string;
  readonly json?: boolean;
}

export function readConfig(file: string): Config {
  const { config, problems } = loadConfig(file, process.env);
  if (!config) throw new Refusal(Exit.usage, problems);
  return config;
}

export function openMysql({ mysql }: Pick<Config, "mysql">): Promise<Session> {
  return Session.open(mysql, STATEMENT_TIMEOUT_MS).catch((error: unknown) => {
    throw new Refusal(Exit.failure, [cannotConnect(mysql, error)]);
  });
}

/** Prints a command's result, as data or as lines. */
export function report({ json }: Pick<CommonOptions, "json">, data: object, lines: readonly string[]): void {
  process.stdout.write(json ? `${JSON.stringify(data, null, 2)}\n` : lines.map((line) => `${line}\n`).join(""));
}

/** Text from the database must not start a line or move the cursor. */
export function printable(line: string): string {
  return line.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
}
