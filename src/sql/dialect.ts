/** The settings and the version that decide how a server reads the text of a statement. */
export interface Dialect {
  /** Double quotes hold a name, not a string. */
  readonly ansiQuotes: boolean;
  /** `||` joins strings and binds tightly. Otherwise it means OR. */
  readonly pipesAsConcat: boolean;
  readonly backslashEscapes: boolean;
  /** `NOT` binds as tightly as `!`. */
  readonly highNotPrecedence: boolean;
  /** Decides which version comments are code. When it is not known, all of them are taken as code. */
  readonly server: ServerVersion | undefined;
}

export interface ServerVersion {
  /** The version as a version comment writes it: 80402 for 8.4.2. */
  readonly id: number;
  readonly mariadb: boolean;
}

/** MySQL's defaults. A server prints view and table definitions this way, whatever its `sql_mode`. */
export const DEFAULT_DIALECT: Dialect = dialectOf("");

/** `sqlMode` is the value of `@@sql_mode`, in which the server has expanded combinations such as ANSI. */
export function dialectOf(sqlMode: string, version?: string): Dialect {
  const modes = new Set(sqlMode.split(","));
  return {
    ansiQuotes: modes.has("ANSI_QUOTES"),
    pipesAsConcat: modes.has("PIPES_AS_CONCAT"),
    backslashEscapes: !modes.has("NO_BACKSLASH_ESCAPES"),
    highNotPrecedence: modes.has("HIGH_NOT_PRECEDENCE"),
    server: version === undefined ? undefined : serverVersionOf(version),
  };
}

function serverVersionOf(version: string): ServerVersion {
  const [major = 0, minor = 0, patch = 0] = version.split(".").map((part) => Number.parseInt(part, 10));
  return { id: major * 10_000 + minor * 100 + patch, mariadb: version.includes("MariaDB") };
}
