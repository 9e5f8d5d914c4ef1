import type { SessionSettings, SettingName } from "../drivers/mysql/settings.ts";

/** A setting that can change a result if it has an unusual value and the query has certain text. */
interface Influence {
  readonly usual: string;
  /** Matches the queries whose result the setting can change. */
  readonly on: RegExp;
}

const ANY_QUERY = /^/;

const VARIABLES = {
  div_precision_increment: { usual: "4", on: /\/|\b(AVG|STD\w*|VAR\w*)\s*\(/i },
  group_concat_max_len: { usual: "1024", on: /\b(GROUP_CONCAT|JSON_\w+AGG)\b/i },
  lc_time_names: { usual: "en_US", on: /\b(DAYNAME|MONTHNAME|DATE_FORMAT)\b/i },
  default_week_format: { usual: "0", on: /\bWEEK\b/i },
  sql_select_limit: { usual: "18446744073709551615", on: ANY_QUERY },
} satisfies Record<Exclude<SettingName, "time_zone" | "sql_mode">, Influence>;

/** The flags of `sql_mode` that no server has by default, each with the text whose meaning it changes. */
const MODES: Readonly<Record<string, RegExp>> = {
  ANSI_QUOTES: /"/,
  PIPES_AS_CONCAT: /\|\|/,
  NO_BACKSLASH_ESCAPES: /\\/,
  HIGH_NOT_PRECEDENCE: /\bNOT\b/i,
  NO_UNSIGNED_SUBTRACTION: /-/,
  REAL_AS_FLOAT: /\bREAL\b/i,
  PAD_CHAR_TO_FULL_LENGTH: ANY_QUERY,
  EMPTY_STRING_IS_NULL: ANY_QUERY,
  ORACLE: ANY_QUERY,
};

/**
 * Lists the settings, apart from the time zone, that have an unusual value and can change the result of this SQL. If
 * the SQL is not known, it lists every unusual setting.
 */
export function settingsThatMatter(settings: SessionSettings, sql: string | undefined): string[] {
  const concerns = (text: RegExp | undefined): boolean => text !== undefined && (sql === undefined || text.test(sql));
  const modes = settings.sql_mode.split(",").filter((mode) => concerns(MODES[mode]));
  const variables = Object.entries(VARIABLES).flatMap(([name, { usual, on }]) => {
    const value = settings[name as SettingName];
    return value !== usual && concerns(on) ? [`${name}=${value}`] : [];
  });
  return [...modes, ...variables];
}
