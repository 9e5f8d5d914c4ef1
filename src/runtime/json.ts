import { parse } from "lossless-json";

/** An integer that a number cannot hold exactly becomes a bigint. */
export function parseExactly(text: string): unknown {
  // Every integer of up to 15 digits is exact, and the built-in parser is several times faster.
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return parse(text, null, {
    parseNumber: (digits) =>
      /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}
