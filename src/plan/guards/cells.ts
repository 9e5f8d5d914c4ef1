import { asNumber, scaled } from "../../schema/order.ts";
import type { ValueType } from "../../schema/table.ts";

// Cuts the values of an ordered column into nested cells, so that a range is a few cells and a value lies in a few.
//
// Each value has a path of digits from 0 to 3, and paths sort as their values do. The first three digits give the sign
// and the length of the value in base 4, and the others are the value itself. A cell is the start of a path. Small values
// thus have short paths, and a range that is open at one end is cut as finely at its other end as a closed one.

/** A range that needs more cells is widened until it does not. */
export const MAX_CELLS = 24;
const MAX_DIGITS = 31;
const LARGEST = 4n ** BigInt(MAX_DIGITS) - 1n;
/** Finer differences would only lengthen the paths. */
const MAX_DECIMALS = 4;
/** Dates are counted from this year, which keeps the paths of recent ones short. */
const FIRST_YEAR = 2020;

/** The cells that hold a value, widest first. */
export function cellsOfValue(type: ValueType, value: string): string[] {
  const path = pathOf(type, value);
  return Array.from({ length: path.length + 1 }, (_, length) => path.slice(0, length));
}

/** Cells that together hold all values from `from` to `to`, and perhaps some beside them. An undefined end is open. */
export function cellsOfRange(type: ValueType, from: string | undefined, to: string | undefined): string[] {
  const [low = "", high = ""] = [from, to].map((end) => (end === undefined ? undefined : pathOf(type, end)));
  for (let depth = Math.max(low.length, high.length); ; depth--) {
    const cells = cover("", low.slice(0, depth), high.slice(0, depth));
    if (cells.length <= MAX_CELLS) return cells;
  }
}

/** `low` and `high` are what is left of the ends' paths inside the cell. An empty one reaches the cell's own end. */
function cover(cell: string, low: string, high: string): string[] {
  if (/^0*$/.test(low) && /^3*$/.test(high)) return [cell];
  const [first, last] = [Number(low[0] ?? 0), Number(high[0] ?? 3)];
  const cells: string[] = [];
  for (let digit = first; digit <= last; digit++)
    cells.push(...cover(cell + digit, digit === first ? low.slice(1) : "", digit === last ? high.slice(1) : ""));
  return cells;
}

function pathOf(type: ValueType, value: string): string {
  const ordinal = ordinalOf(type, value);
  const negative = ordinal < 0n;
  const size = negative ? -ordinal - 1n : ordinal;
  const digits = size === 0n ? "" : (size > LARGEST ? LARGEST : size).toString(4);
  const path = (MAX_DIGITS + 1 + digits.length).toString(4) + digits;
  // The negative numbers mirror the others.
  return negative ? path.replace(/./g, (digit) => String(3 - Number(digit))) : path;
}

/** An integer that never falls as the value grows, and that leaves few numbers unused. */
function ordinalOf(type: ValueType, value: string): bigint {
  if (type.kind === "decimal") return scaled(value, Math.min(type.scale, MAX_DECIMALS));
  if (type.kind !== "date" && type.kind !== "datetime") return scaled(asNumber(type, value), 0);
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0] = value.split(/\D/).map(Number);
  // A month and a day can each be zero.
  const days = ((year - FIRST_YEAR) * 13 + month) * 32 + day;
  return BigInt(type.kind === "date" ? days : days * 86_400 + hour * 3600 + minute * 60 + second);
}
