import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { type Checkpoint, contains, earliest, hasReached } from "../../../src/source/checkpoint.ts";
import { Gtids } from "../../../src/source/gtids.ts";

const A = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
const B = "b0f2c1de-0a5b-4c7d-8e9f-0123456789ab";
const SEEDED = { seed: 1, numRuns: 1000 };

describe("a GTID set", () => {
  test.each([
    ["no transactions", "", ""],
    ["ranges and single numbers", `${A}:1-5:8:10-11`, `${A}:1-5:8:10-11`],
    ["the newline that MySQL prints between servers", `${A}:1-5,\n${B}:7`, `${A}:1-5,${B}:7`],
    ["upper case", `${A.toUpperCase()}:Batch:1`, `${A}:batch:1`],
    ["tags, each for the ranges after it", `${A}:1-2:x:1:5:_y2:3`, `${A}:1-2,${A}:x:1:5,${A}:_y2:3`],
    ["a tag that ends with its server", `${A}:x:1,${B}:2`, `${A}:x:1,${B}:2`],
    ["a server that is listed twice", `${A}:4-6,${A}:1-3`, `${A}:1-6`],
    ["numbers past 32 bits", `${A}:4294967295-4294967297`, `${A}:4294967295-4294967297`],
  ])("reads %s", (_, text, printed) => {
    expect(new Gtids(text).toString()).toBe(printed);
  });

  test.each([
    ["extends the last range", "1-3", 4, 4, "1-4"],
    ["leaves a gap open", "1-3", 5, 5, "1-3:5"],
    ["sorts a transaction that comes late", "1:9", 5, 5, "1:5:9"],
    ["joins two ranges when their gap closes", "1-3:5-7", 4, 4, "1-7"],
    ["merges all the ranges that it overlaps", "1-2:4:6-9:20", 2, 7, "1-9:20"],
    ["changes nothing if it is there already", "1-9", 3, 4, "1-9"],
  ])("adding %s", (_, before, first, last, after) => {
    const gtids = new Gtids(`${A}:${before}`);
    gtids.add(A, first, last);
    expect(gtids.toString()).toBe(`${A}:${after}`);
  });

  test.each([
    ["the empty set", "", true],
    ["a part of each range", `${A}:2-4:8`, true],
    ["a tagged transaction that it has", `${A}:x:20`, true],
    ["a range across its gap", `${A}:5-7`, false],
    ["a range past its end", `${A}:9-10`, false],
    ["another server's transaction", `${B}:1`, false],
    ["a number that it has only without the tag", `${A}:x:1`, false],
    ["a number that it has only with a tag", `${A}:20`, false],
  ])("knows whether it contains %s", (_, other, expected) => {
    expect(new Gtids(`${A}:1-5:7-9:x:20`).contains(new Gtids(other))).toBe(expected);
  });
});

describe("a GTID set, compared with a plain Set", () => {
  interface Addition {
    readonly source: string;
    readonly first: number;
    readonly count: number;
  }

  const addition: fc.Arbitrary<Addition> = fc.record({
    source: fc.constantFrom(A, B, `${A}:tag`),
    first: fc.integer({ min: 1, max: 20 }),
    count: fc.integer({ min: 1, max: 6 }),
  });
  const additions = fc.array(addition, { maxLength: 25, size: "max" });

  function build(list: readonly Addition[]): { gtids: Gtids; model: Set<string> } {
    const gtids = new Gtids("");
    const model = new Set<string>();
    for (const { source, first, count } of list) {
      gtids.add(source, first, first + count - 1);
      for (let number = first; number < first + count; number++) model.add(`${source}:${number}`);
    }
    return { gtids, model };
  }

  test("holds exactly what was added, also after it is printed and read again", () => {
    const candidates = [A, B, `${A}:tag`].flatMap((source) =>
      Array.from({ length: 26 }, (_, index) => `${source}:${index + 1}`),
    );
    const membersOf = (gtids: Gtids): Set<string> => new Set(candidates.filter((id) => gtids.contains(new Gtids(id))));
    fc.assert(
      fc.property(additions, (list) => {
        const { gtids, model } = build(list);
        expect(membersOf(gtids)).toEqual(model);
        expect(membersOf(new Gtids(gtids.toString()))).toEqual(model);
      }),
      SEEDED,
    );
  });

  test("contains another exactly when it has each of its transactions", () => {
    fc.assert(
      fc.property(additions, fc.array(addition, { maxLength: 2 }), (outerList, innerList) => {
        const outer = build(outerList);
        const inner = build(innerList);
        expect(outer.gtids.contains(inner.gtids)).toBe([...inner.model].every((id) => outer.model.has(id)));
      }),
      SEEDED,
    );
  });

  test("prints the same ranges whatever the order of the additions", () => {
    const printed = (list: readonly Addition[]): string[] => build(list).gtids.toString().split(",").sort();
    fc.assert(
      fc.property(additions, (list) => {
        expect(printed(list.toReversed())).toEqual(printed(list));
      }),
      SEEDED,
    );
  });
});

function at(fields: Partial<Checkpoint>): Checkpoint {
  return { server: { id: A, boot: 1000 }, file: "binlog.000002", offset: 500, fileStamp: 1, durable: true, ...fields };
}

describe("one place contains another", () => {
  test("by GTIDs if both have them, whatever their offsets", () => {
    const later = at({ gtids: `${A}:1-9`, offset: 4 });
    const earlier = at({ gtids: `${A}:1-8`, offset: 900 });
    expect(contains(later, earlier)).toBe(true);
    expect(contains(earlier, later)).toBe(false);
  });

  test("by file and offset if neither has GTIDs", () => {
    expect(contains(at({}), at({}))).toBe(true);
    expect(contains(at({ offset: 499 }), at({}))).toBe(false);
    expect(contains(at({ file: "binlog.000003", offset: 4 }), at({}))).toBe(true);
    expect(contains(at({ file: "binlog.000001", offset: 900 }), at({}))).toBe(false);
  });

  test("when the file's number has gained a digit", () => {
    expect(contains(at({ file: "binlog.1000000" }), at({ file: "binlog.999999" }))).toBe(true);
  });

  test("never if only one of them has GTIDs", () => {
    expect(contains(at({ gtids: `${A}:1` }), at({}))).toBe(false);
    expect(contains(at({}), at({ gtids: "" }))).toBe(false);
  });

  test("never across servers, or across a restart", () => {
    expect(contains(at({ server: { id: B, boot: 1000 } }), at({}))).toBe(false);
    expect(contains(at({ server: { id: A, boot: 9000 } }), at({}))).toBe(false);
  });

  test("by Kafka's offsets only if every partition has been read as far", () => {
    const read = at({ offsets: { "t:0": 5, "t:1": 2 } });
    expect(contains(read, at({ offsets: { "t:0": 5, "t:1": 1, "t:2": 0 } }))).toBe(true);
    expect(contains(read, at({ offsets: { "t:0": 1, "t:1": 3 } }))).toBe(false);
    expect(contains(read, at({ offsets: { "t:2": 1 } }))).toBe(false);
    expect(contains(read, at({}))).toBe(false);
  });

  test("never across a topic that was created again", () => {
    const read = at({ offsets: { "t:0": 5 }, topicIds: { t: "old" } });
    expect(contains(read, at({ offsets: { "t:0": 1 }, topicIds: { t: "old" } }))).toBe(true);
    expect(contains(read, at({ offsets: { "t:0": 1 }, topicIds: { t: "new" } }))).toBe(false);
  });
});

describe("the earliest checkpoint", () => {
  const first = at({ gtids: `${A}:1-3` });
  const second = at({ gtids: `${A}:1-5` });

  test("is the one that all the others contain", () => {
    expect(earliest([second, first, second])).toBe(first);
  });

  test("does not exist if any is missing, or if the histories have parted", () => {
    expect(earliest([])).toBeUndefined();
    expect(earliest([first, undefined])).toBeUndefined();
    expect(earliest([second, at({ gtids: `${A}:1-3,${B}:1` })])).toBeUndefined();
  });

  test("is told by the relay's offset part-way through a transaction", () => {
    const relayed = (offset: number): Checkpoint => ({
      ...first,
      relay: { partition: "t:0", offset, run: "r", count: offset },
    });
    expect(earliest([relayed(8), relayed(7)])).toEqual(relayed(7));
  });
});

describe("a head has been reached", () => {
  const head = at({ gtids: `${A}:1-5` });

  test("only when both its GTIDs and its offset have been read", () => {
    expect(hasReached(at({ gtids: `${A}:1-5` }), head)).toBe(true);
    expect(hasReached(at({ gtids: `${A}:1-5`, offset: 499 }), head)).toBe(false);
    expect(hasReached(at({ gtids: `${A}:1-4`, offset: 900 }), head)).toBe(false);
  });

  test("by its GTIDs alone if it names no file", () => {
    expect(hasReached(at({ gtids: `${A}:1-5`, offset: 4 }), { ...head, file: "" })).toBe(true);
  });
});
