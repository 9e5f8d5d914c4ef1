import fc from "fast-check";
import { expect, test } from "vitest";
import { CommandParser, ProtocolError } from "../../../../src/listeners/resp/parser.ts";

const SEEDED = { seed: 1, numRuns: 2000 };
const word = fc.string({ unit: fc.constantFrom("a", "1", "*", "$", "\r", "\n", " ", "\0", "\xff", "-") });
const commands = fc.array(fc.array(word, { minLength: 1, maxLength: 4 }), { maxLength: 5 });
const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
const encode = (all: string[][]) =>
  all.map((words) => `*${words.length}\r\n${words.map((one) => `$${one.length}\r\n${one}\r\n`).join("")}`).join("");

/** The commands, and then the error if there is one. */
function parse(bytes: string, pieces = [bytes.length]) {
  const parser = new CommandParser();
  const found: (string[] | string)[] = [];
  try {
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const size = pieces[turn % pieces.length] ?? 1;
      parser.push(bytes.slice(at, at + size));
      at += size;
      for (let words = parser.next(); words; words = parser.next()) found.push(words);
    }
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    found.push(error.message);
  }
  return found;
}

test("commands come out as they went in, however they are split", () => {
  fc.assert(
    fc.property(commands, sizes, (all, pieces) => {
      expect(parse(encode(all), pieces)).toEqual(all);
    }),
    SEEDED,
  );
});

test("damaged input gives the same commands and the same error, however it is split", () => {
  fc.assert(
    fc.property(commands, fc.nat(), fc.nat(3), word, sizes, (all, place, cut, junk, pieces) => {
      const clean = encode(all);
      const at = place % (clean.length + 1);
      const damaged = clean.slice(0, at) + junk + clean.slice(at + cut);
      expect(parse(damaged, pieces)).toEqual(parse(damaged));
    }),
    SEEDED,
  );
});

test.for([
  ["*10001\r\n", "more than 10000 arguments"],
  ["*1\r\n$1048577\r\n", "more than 1048576 bytes"],
  ["*1\r\n$-1\r\n", "no number"],
  [`*${"0".repeat(20)}`, "no number"],
  ["x".repeat(4097), "more than 4096 bytes"],
])("a limit is enforced before the bytes arrive: %#", ([bytes = "", error = ""]) => {
  expect(parse(bytes)).toEqual([expect.stringContaining(error)]);
});
