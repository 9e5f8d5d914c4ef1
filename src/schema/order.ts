import type { ValueType } from "./table.ts";

/** Whether the order of a type's values is known here. That of texts is not. */
export function isOrdered({ kind }: ValueType): boolean {
  return kind !== "text" && kind !== "binary" && kind !== "opaque";
}

/**
 * A value of an ordered type as a decimal number with the same order: its digits and its sign. So 2024-01-31 is 20240131,
 * and -01:30:00.5 is -13000.5.
 */
export function asNumber(type: ValueType, text: string): string {
  return type.kind === "date" || type.kind === "datetime" ? text.replace(/[-: ]/g, "") : text.replaceAll(":", "");
}

/** The same for a value that is compared with the ends of a range, perhaps by its date alone. */
export function numberInRange({ type, byDate }: { type: ValueType; byDate: boolean }, text: string): string {
  return asNumber(type, text).slice(0, byDate ? "20240131".length : undefined);
}

/** The number in units of so many decimals. Further decimals are cut off. */
export function scaled(number: string, decimals: number): bigint {
  const [whole = "", fraction = ""] = number.split(".");
  return BigInt(whole + fraction.padEnd(decimals, "0").slice(0, decimals));
}

/** MySQL's DECIMAL has no more. */
const MAX_DECIMALS = 38;

/** Negative if the first value is less, 0 if they are equal, and else positive. */
export function compareValues(type: ValueType, one: string, other: string): number {
  const decimals = one.includes(".") || other.includes(".") ? MAX_DECIMALS : 0;
  return Number(scaled(asNumber(type, one), decimals) - scaled(asNumber(type, other), decimals));
}
