const UNITS: readonly (readonly [RegExp, number])[] = [
  [/^(ms|msecs?|millis|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, 1000],
  // A capital M means months in too many other places.
  [/^m$/, 60_000],
  [/^(mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, 86_400_000],
];

const EXAMPLES = "such as 500ms, 1.5s, 30m or 1h30m";

/** Whole milliseconds, or what is wrong as a string. */
export function parseDuration(text: string): number | string {
  if (/^\s*\d+(\.\d+)?\s*$/.test(text)) {
    return `A bare number could be seconds or milliseconds. Add a unit, ${EXAMPLES}.`;
  }
  const wrong = `It is not a duration. Write a number and a unit (ms, s, m, h or d), ${EXAMPLES}.`;
  let totalMs = 0;
  let previousUnitMs = Number.POSITIVE_INFINITY;
  let length = 0;
  for (const [part, amount, unit = ""] of text.matchAll(/\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*/giy)) {
    const unitMs = UNITS.find(([pattern]) => pattern.test(unit))?.[1];
    // `1m30m` is a slip, not 31 minutes.
    if (unitMs === undefined || unitMs >= previousUnitMs) return wrong;
    totalMs += Number(amount) * unitMs;
    previousUnitMs = unitMs;
    length += part.length;
  }
  return length > 0 && length === text.length ? Math.round(totalMs) : wrong;
}
