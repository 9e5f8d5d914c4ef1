import { expect, test } from "vitest";
import { MalformedPacket, PayloadReader } from "../../../../../src/listeners/mysql/payload.ts";
import { readValues } from "../../../../../src/listeners/mysql/session/bound-values.ts";

const NO_NULLS = Buffer.of(0);
const read = (types: number[], hex: string, nulls = NO_NULLS) =>
  readValues(new PayloadReader(Buffer.from(hex, "hex")), types, nulls);

test.for([
  ["a signed TINY", 0x0001, "ff", { kind: "number", text: "-1" }],
  ["an unsigned LONGLONG", 0x8008, "ffffffffffffffff", { kind: "number", text: "18446744073709551615" }],
  ["a whole DOUBLE", 5, "0000000000001c40", { kind: "double", text: "7" }],
  ["a DOUBLE with a fraction", 5, "000000000000e03f", { kind: "unknown" }],
  ["a DOUBLE that several integers equal", 5, "0000000000004043", { kind: "unknown" }],
  ["a DECIMAL", 246, "03312e35", { kind: "number", text: "1.5" }],
  ["a string", 253, "026869", { kind: "string", text: "hi" }],
  ["a BLOB", 252, "01ff", { kind: "bytes", text: "\xff" }],
  ["a DATE that comes with a time", 10, "07e807011f0a0000", { kind: "temporal", text: "2024-01-31" }],
  ["a DATETIME", 12, "0be807011f0a050907000000", { kind: "temporal", text: "2024-01-31 10:05:09.000007" }],
  ["a TIME", 11, "080000000000010203", { kind: "unknown" }],
] as const)("reads %s", ([, type, hex, value]) => {
  expect(read([type], hex)).toEqual([value]);
});

test("a NULL has no bytes", () => {
  expect(read([8, 1], "05", Buffer.of(0b01))).toEqual([{ kind: "null" }, { kind: "number", text: "5" }]);
});

test("a value that is cut short is malformed", () => {
  expect(() => read([8], "0102")).toThrow(MalformedPacket);
});
