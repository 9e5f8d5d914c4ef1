import bytes from "bytes";
import { z } from "zod";
import { parseDuration } from "./duration.ts";
import { nearest } from "./suggest.ts";

// Every format takes text, since a variable can supply any value and numbers are kept as typed.

/** An error map for a value of the wrong shape. */
export function expected(what: string): { error: (issue: { input?: unknown }) => string } {
  return {
    error: ({ input }) => {
      if (input === null) return `It has no value. Give it ${what}. A "#" after a space starts a comment.`;
      if (Array.isArray(input)) return `It must be ${what}, not a list.`;
      if (typeof input === "object") return `It must be ${what}, not a map. Text that starts with "{" needs quotes.`;
      if (typeof input === "boolean") return `It must be ${what}, not true or false. As text, those need quotes.`;
      return `It must be ${what}.`;
    },
  };
}

/** A format from a parser that returns what is wrong as a string. */
export function parsed<T>(what: string, parse: (text: string) => T | string): z.ZodType<T, string> {
  return z.string(expected(what)).transform((text, context) => {
    const result = parse(text);
    if (typeof result !== "string") return result;
    context.addIssue(result);
    return z.NEVER;
  });
}

export function text(what: string): z.ZodString {
  return z.string(expected(what)).regex(/\S/, { error: `It is empty. Give it ${what}.`, abort: true });
}

export function integer(min: number, max: number): z.ZodType<number, string> {
  const what = `a whole number from ${min} to ${max}`;
  return parsed(what, (digits) =>
    /^\d+$/.test(digits) && Number(digits) >= min && Number(digits) <= max
      ? Number(digits)
      : `It must be ${what}, in plain digits.`,
  );
}

/** Returns milliseconds. Keep `max` under 24 days for whatever feeds a timer: past that, Node fires at once. */
export function durationBetween(min: string, max: string): (text: string) => number | string {
  const [minMs, maxMs] = [Number(parseDuration(min)), Number(parseDuration(max))];
  return (given) => {
    const ms = parseDuration(given);
    return typeof ms === "number" && (ms < minMs || ms > maxMs) ? `It must be from ${min} to ${max}.` : ms;
  };
}

export function duration(min: string, max: string): z.ZodType<number, string> {
  return parsed("a duration such as 30s", durationBetween(min, max));
}

export function oneOf<const T extends string>(...choices: T[]): z.ZodType<T, T> {
  return z.enum(choices, {
    error: ({ input }) => {
      const near = typeof input === "string" && nearest(input, choices);
      return `It must be ${choices.join(" or ")}.${near ? ` Did you mean "${near}"?` : ""}`;
    },
  });
}

/** A variable can only supply `true` and `false` as text. */
export function asBoolean(value: unknown): unknown {
  return value === "true" || value === "false" ? value === "true" : value;
}

export const flag = z.preprocess(asBoolean, z.boolean("It must be true or false."));

/** A format that also takes `false`, for which it gives `off`. */
export function orFalse<T, Off>(what: string, parse: (text: string) => T | string, off: Off): z.ZodType<T | Off> {
  return z.preprocess(
    (value) => (value === false ? "false" : value),
    parsed<T | Off>(`${what}, or false`, (given) => (given === "false" ? off : parse(given))),
  );
}

/** A list, in place of which a single item may stand. */
export function oneOrMore<T>(item: z.ZodType<T>, whenEmpty = "The list is empty."): z.ZodType<T[]> {
  return z.preprocess(
    (value) => (Array.isArray(value) ? value : [value]),
    z.array(item).min(1, `${whenEmpty} Add an item, or remove the key.`),
  );
}

/** Returns bytes. A megabyte is 2^20, however it is spelt. */
export function sizeUpTo(max: string): (text: string) => number | string {
  return (given) => {
    const size = /^\d+(\.\d+)? ?[kmg]i?b$/i.test(given) ? bytes.parse(given.replace(/i/i, "")) : null;
    return size && size <= (bytes.parse(max) ?? 0)
      ? size
      : `It must be a size with a unit, such as 64MB, up to ${max}.`;
  };
}
