// What is sent ahead of a statement, so that MySQL answers as if it had seen the hits before it.

import { describe, expect, test } from "vitest";
import type { Reply } from "../../../../../src/listeners/mysql/conversation.ts";
import { LookBack } from "../../../../../src/listeners/mysql/session/look-back.ts";
import { readStatement } from "../../../../../src/listeners/mysql/statements/client-statement.ts";
import { DEFAULT_DIALECT } from "../../../../../src/sql/dialect.ts";

const CACHEABLE = "SELECT a FROM t WHERE id = 1";
const FOUND_ROWS = "SELECT FOUND_ROWS()";
const THREE_ROWS = { rows: 3, offset: 0 };
const REPLAY = expect.stringMatching(/^SELECT 1 FROM .* LIMIT 0, 3$/);
const OK: Reply = {
  failed: false,
  status: 0,
  warnings: 0,
  results: 1,
  bytes: 0,
  rows: undefined,
  prepared: undefined,
  packets: undefined,
};

/** Relays a statement as a session does, and gives the statements that go first. */
function pass(lookBack: LookBack, sql: string, reply: Partial<Reply> = {}): readonly string[] {
  const readsTable = sql === CACHEABLE;
  const sentFirst = lookBack.before(readStatement(sql, "shop", DEFAULT_DIALECT), readsTable);
  lookBack.noteReply({ ...OK, ...reply }, readsTable);
  return sentFirst;
}

function afterHit({ counts = THREE_ROWS } = {}): LookBack {
  const lookBack = new LookBack();
  lookBack.noteHit(counts);
  return lookBack;
}

describe("the last hit", () => {
  const MAY_ASK = [
    FOUND_ROWS,
    "SELECT ROW_COUNT()",
    "SHOW WARNINGS",
    "SELECT @@warning_count",
    "CALL p()",
    "UPDATE t SET a = f()",
  ];

  test.for(MAY_ASK)("is replayed once before %s, which may ask about it", (sql) => {
    const lookBack = afterHit();
    expect([pass(lookBack, sql), pass(lookBack, sql)]).toEqual([[REPLAY], []]);
  });

  test("is not made up in a session that has had no hit", () => {
    expect(MAY_ASK.flatMap((sql) => pass(new LookBack(), sql))).toEqual([]);
  });

  test.for([CACHEABLE, "SELECT 1", "UPDATE t SET a = 1", "COMMIT", "SET @a = 1"])("costs %s no round trip", (sql) => {
    expect(pass(afterHit(), sql)).toEqual([]);
  });

  test.for([
    "SET @a = 1",
    "SET SESSION TRANSACTION READ ONLY",
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT s",
    "USE shop",
  ])("still decides FOUND_ROWS() after %s, but no longer ROW_COUNT()", (between) => {
    const sentBefore = (sql: string) => {
      const lookBack = afterHit();
      pass(lookBack, between);
      return pass(lookBack, sql);
    };
    expect([sentBefore(FOUND_ROWS), sentBefore("SELECT ROW_COUNT()")]).toEqual([[REPLAY], []]);
  });

  test.for([CACHEABLE, "SELECT 1"])("is forgotten after %s, which has a count of its own", (between) => {
    const lookBack = afterHit();
    pass(lookBack, between);
    expect(pass(lookBack, FOUND_ROWS)).toEqual([]);
  });

  test("takes the place of the hit before it", () => {
    const lookBack = afterHit({ counts: { rows: 9, offset: 0 } });
    lookBack.noteHit(THREE_ROWS);
    expect(pass(lookBack, FOUND_ROWS)).toEqual([REPLAY]);
  });

  test.for([
    { rows: 0, offset: 0 },
    { rows: 16, offset: 0 },
    { rows: 17, offset: 0 },
    { rows: 10, offset: 250 },
    { rows: 1, offset: 100_000 },
  ])("is replayed from enough constants for $rows rows after $offset", (counts) => {
    const [sql = ""] = pass(afterHit({ counts }), FOUND_ROWS);
    const sizes = [...sql.matchAll(/\((.*?)\) AS t\d/g)].map(([, union = ""]) => union.split("UNION ALL").length);
    expect(sizes).not.toEqual([]);
    expect(sizes.reduce((product, size) => product * size)).toBeGreaterThanOrEqual(counts.rows + counts.offset);
    expect(sql).toMatch(new RegExp(` LIMIT ${counts.offset}, ${counts.rows}$`));
  });
});

describe("warnings that a hit would have cleared", () => {
  test.for([{ warnings: 1 }, { failed: true }])("are cleared once, after a reply with %o", (reply) => {
    const lookBack = new LookBack();
    pass(lookBack, "SELECT 1 / 0", reply);
    // A statement that reads no table leaves the warnings in place.
    pass(lookBack, "SET @a = 1");
    lookBack.noteHit(THREE_ROWS);
    expect(pass(lookBack, "SET @a = 2")).toEqual([REPLAY]);
    lookBack.noteHit(THREE_ROWS);
    expect(pass(lookBack, "SET @a = 3")).toEqual([]);
  });

  test("need no replay once MySQL has run a SELECT from a table", () => {
    const lookBack = new LookBack();
    pass(lookBack, "SELECT 1 / 0", { warnings: 1 });
    pass(lookBack, CACHEABLE);
    lookBack.noteHit(THREE_ROWS);
    expect(pass(lookBack, "SET @a = 1")).toEqual([]);
  });
});

test("an OK of the listener's is made up for only before a statement that may ask about it", () => {
  const sentBefore = (sql: string) => {
    const lookBack = afterHit();
    lookBack.noteOk();
    return pass(lookBack, sql);
  };
  const SET = expect.stringMatching(/^SET /);
  expect(["SELECT ROW_COUNT()", FOUND_ROWS, "SELECT 1"].map(sentBefore)).toEqual([[SET], [REPLAY, SET], []]);
});
