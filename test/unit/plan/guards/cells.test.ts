import fc from "fast-check";
import { expect, test } from "vitest";
import { cellsOfRange, cellsOfValue, MAX_CELLS } from "../../../../src/plan/guards/cells.ts";
import type { ValueType } from "../../../../src/schema/table.ts";

const INTEGER = { kind: "integer" } as ValueType;
const two = (number: bigint) => String(number).padStart(2, "0");
const signed = (n: bigint, text: (size: bigint) => string) => (n < 0n ? `-${text(-n)}` : text(n));
const within = (bound: bigint) =>
  fc.oneof(fc.bigInt(-bound, bound), fc.bigInt(-300n, 300n), fc.constantFrom(-bound, bound));
const momentAt = (n: bigint) => new Date(Date.UTC(2020, 0) + Number(n)).toISOString().replace("T", " ").slice(0, -1);

/** Each type with numbers, and a way to spell them as its values that keeps their order. */
const TYPES: [ValueType, fc.Arbitrary<bigint>, (n: bigint) => string][] = [
  [INTEGER, within(2n ** 64n), String],
  [
    { kind: "decimal", scale: 6 } as ValueType,
    within(10n ** 30n),
    (n) => signed(n, (size) => `${size / 10n ** 6n}.${String(size % 10n ** 6n).padStart(6, "0")}`),
  ],
  [{ kind: "date" }, within(10_000n), (n) => momentAt(n * 86_400_000n).slice(0, 10)],
  [{ kind: "datetime" } as ValueType, within(10n ** 13n), momentAt],
  [
    { kind: "time" } as ValueType,
    within(838n * 36_000n),
    (n) => signed(n, (t) => `${two(t / 36_000n)}:${two((t / 600n) % 60n)}:${two((t / 10n) % 60n)}.${t % 10n}`),
  ],
];

const meets = (type: ValueType, cells: readonly string[], value: string) =>
  cellsOfValue(type, value).some((cell) => cells.includes(cell));

test.for(TYPES)("a value in a range of %j deletes one of its few cells", ([type, number, spell]) => {
  const property = fc.property(fc.tuple(number, number, number), fc.boolean(), fc.boolean(), (three, low, high) => {
    const values = three.sort((a, b) => Number(a - b)).map(spell);
    const cells = cellsOfRange(type, low ? values[0] : undefined, high ? values[2] : undefined);
    expect(cells.length).toBeLessThanOrEqual(MAX_CELLS);
    for (const value of values) expect(meets(type, cells, value), value).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("a range is less than twice as wide as it was asked for", () => {
  const property = fc.property(fc.nat(10 ** 9), fc.integer({ min: 1, max: 10 ** 6 }), (from, width) => {
    const cells = cellsOfRange(INTEGER, String(from), String(from + width));
    for (const outside of [from - Math.ceil(width / 2), from + width + Math.ceil(width / 2)])
      expect(meets(INTEGER, cells, String(outside))).toBe(false);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});
