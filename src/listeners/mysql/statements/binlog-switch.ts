/** What a text does to the session's `sql_log_bin`. After `off-meanwhile` it is as before, unless the text fails. */
export type BinlogSwitch = "on" | "off" | "off-meanwhile";

/** The name, and what is assigned to it. A mention that is followed by a comment may be an assignment too. */
const ASSIGNMENT = /sql_log_bin[`"]?\s*(?::?=\s*(?<isOn>(?:1|ON|TRUE|'ON'|DEFAULT)\s*(?:[,;]|\*\/|$))?|\/\*|--|#)/gi;

/**
 * Reads the raw text, so that an assignment is found among several statements and in the string of a PREPARE. Any value
 * that is not plainly "on" counts as off.
 */
export function binlogSwitchIn(sql: string): BinlogSwitch | undefined {
  const turnsOn = [...sql.matchAll(ASSIGNMENT)].map(({ groups }) => groups?.isOn !== undefined);
  if (turnsOn.length === 0) return undefined;
  if (turnsOn.every(Boolean)) return "on";
  const isForOneStatement = turnsOn.length === 1 && /^\s*SET\s+STATEMENT\b/i.test(sql);
  return turnsOn.at(-1) || isForOneStatement ? "off-meanwhile" : "off";
}
