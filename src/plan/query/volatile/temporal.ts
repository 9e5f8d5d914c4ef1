// MySQL and MariaDB make a date from a TIME by adding it to today's date. So wherever that happens, a result changes at
// midnight with no write. This file says what each function makes of a TIME. `time-as-date.ts` applies it to a query.

import { isKnownCall, setOf } from "../../../sql/functions.ts";

/**
 * A value's type, as far as this matters. A `date` may have a time of day too. `either` may be a TIME or a date.
 * `time-as-date` is a date that was made from a TIME.
 */
export type Temporal = "time" | "date" | "either" | "other" | "time-as-date";

export interface Argument {
  readonly type: Temporal;
  /** The type or the unit that it names, in capitals, as in `CAST(a AS DATE)` and `INTERVAL 1 DAY`. */
  readonly word: string;
  /** Set if it is a constant string. */
  readonly text: string | undefined;
}

export const TIME_AS_DATE = "a TIME as a date, which takes today's date";

/** These read their first argument as a date. The first set gives a number or a text, and the second a date. */
const READS_DATE = setOf(`
  YEAR QUARTER MONTH WEEK WEEKOFYEAR YEARWEEK DAY DAYOFMONTH DAYOFWEEK DAYOFYEAR WEEKDAY DAYNAME MONTHNAME TO_DAYS TO_SECONDS
  UNIX_TIMESTAMP`);
const CONVERTS_DATE = setOf("DATE TIMESTAMP LAST_DAY CONVERT_TZ");
const GIVES_DATE = setOf("FROM_DAYS MAKEDATE");
const GIVES_TIME = setOf("TIME TIMEDIFF SEC_TO_TIME MAKETIME");
/** These give one of their arguments, in a type that fits all of them. */
const CHOOSES = setOf(
  "COALESCE IFNULL NULLIF GREATEST LEAST MIN MAX ANY_VALUE FIRST_VALUE LAST_VALUE NTH_VALUE LAG LEAD",
);
/** The units of an interval that leave a TIME a TIME. */
const CLOCK_UNIT = /^(SQL_TSI_)?((HOUR|MINUTE|SECOND|MICROSECOND)_?)+$/;
const CLOCK_SPECIFIER = /%[HhIiklpfrSsT%]/g;

/** The type of a column whose data type has this name, or of a CAST to it. */
export function temporalOf(typeName: string): Temporal {
  if (/^time$/i.test(typeName)) return "time";
  return /^(date|datetime|timestamp)$/i.test(typeName) ? "date" : "other";
}

export function mayBeTime(type: Temporal | undefined): boolean {
  return type === "time" || type === "either";
}

/** Whether the word, as a type or a function, can bring a TIME into a statement. So can ODBC's `{t '10:00'}`. */
export function mayGiveTime(word: string): boolean {
  return GIVES_TIME.has(word) || /^(ADDTIME|SUBTIME|STR_TO_DATE|\{)$/.test(word);
}

/** The one type to which the server brings values that it compares, or that share a column. */
export function commonType(types: readonly Temporal[]): Temporal {
  const [first = "other", ...others] = types.filter((type) => type !== "other");
  const areAlike = others.every((type) => type === first && type !== "either");
  return areAlike ? first : "time-as-date";
}

export function plusInterval(type: Temporal, unit: string): Temporal {
  if (!mayBeTime(type)) return "date";
  return CLOCK_UNIT.test(unit) ? type : "time-as-date";
}

export function castTo(typeName: string, type: Temporal): Temporal {
  const target = temporalOf(typeName);
  return mayBeTime(type) && (target === "date" || /^year$/i.test(typeName)) ? "time-as-date" : target;
}

/** The type of a call's result. `word` is the function's name in capitals. */
export function typeOfCall(word: string, args: readonly Argument[]): Temporal {
  const types = args.map(({ type }) => type);
  const [first = "other", second = "other", third = "other"] = types;
  const unlessTime = (read: readonly Temporal[], result: Temporal): Temporal =>
    read.some(mayBeTime) ? "time-as-date" : result;

  if (READS_DATE.has(word)) return unlessTime([first], "other");
  if (CONVERTS_DATE.has(word)) return unlessTime([first], "date");
  if (GIVES_DATE.has(word)) return "date";
  if (GIVES_TIME.has(word)) return "time";
  if (CHOOSES.has(word)) return commonType(types);
  switch (word) {
    case "IF":
      return commonType([second, third]);
    case "FIELD":
      return commonType(types) === "time-as-date" ? "time-as-date" : "other";
    case "CAST":
    case "CONVERT":
      // With one argument, the text was not understood, and the type is not known.
      return castTo(args[1]?.word ?? "DATE", first);
    case "JSON_VALUE":
      return temporalOf(args[args.findIndex((arg) => arg.word === "RETURNING") + 1]?.word ?? "");
    case "FROM_UNIXTIME":
      return args.length === 1 ? "date" : "other";
    case "ADDTIME":
    case "SUBTIME":
      return first === "other" ? "either" : first;
    case "DATE_ADD":
    case "DATE_SUB":
    case "ADDDATE":
    case "SUBDATE":
      return plusInterval(first, args[1]?.word ?? "");
    case "TIMESTAMPADD":
      return plusInterval(third, args[0]?.word ?? "");
    case "TIMESTAMPDIFF": {
      const todayCancelsOut = second === "time" && third === "time" && CLOCK_UNIT.test(args[0]?.word ?? "");
      return todayCancelsOut ? "other" : unlessTime([second, third], "other");
    }
    case "DATEDIFF":
      return unlessTime(types, "other");
    case "EXTRACT":
      return CLOCK_UNIT.test(args[0]?.word ?? "") ? "other" : unlessTime([second], "other");
    case "DATE_FORMAT":
      return hasDatePart(args[1]?.text) === false ? "other" : unlessTime([first], "other");
    case "STR_TO_DATE": {
      const givesDate = hasDatePart(args[1]?.text);
      if (givesDate === undefined) return "either";
      return givesDate ? "date" : "time";
    }
    default:
      // A function that is not known may take a date, and may give one.
      return isKnownCall(word) ? "other" : unlessTime(types, "date");
  }
}

/** Whether a format such as '%Y %H' has a part of a date. Undefined if the format is not a constant. */
function hasDatePart(format: string | undefined): boolean | undefined {
  return format?.replace(CLOCK_SPECIFIER, "").includes("%");
}
