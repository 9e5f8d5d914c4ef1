// When a session may use the cache, as told from its statements and the status flags of their replies.

import { describe, expect, test } from "vitest";
import { Status } from "../../../../../src/listeners/mysql/protocol.ts";
import { SessionState } from "../../../../../src/listeners/mysql/session/session-state.ts";
import type { Settings } from "../../../../../src/listeners/mysql/session/settings.ts";
import { readStatement } from "../../../../../src/listeners/mysql/statements/client-statement.ts";
import { DEFAULT_DIALECT, dialectOf } from "../../../../../src/sql/dialect.ts";

const IDLE = Status.autocommit;
const AUTOCOMMIT_OFF = 0;
const IN_TRANSACTION = Status.autocommit | Status.inTransaction;
const IN_READ_ONLY = IN_TRANSACTION | Status.inReadOnlyTransaction;
const LOGIN = { database: "shop", status: IDLE, serverVersion: "8.4.0" };

function settingsWith(changes: Partial<Settings> = {}): Settings {
  return {
    fingerprint: "first",
    initRunsCode: false,
    allowCaching: true,
    allowsRows: true,
    endsPlainly: true,
    database: "shop",
    dialect: DEFAULT_DIALECT,
    utf8Bytes: 4,
    server: { id: "server", boot: 0 },
    idleTimeoutMs: 60_000,
    grantee: "app",
    userWithoutRoles: "app",
    autocommit: true,
    logsWrites: true,
    isolation: "REPEATABLE-READ",
    readOnly: false,
    ...changes,
  };
}

/** A session whose settings have been asked for. */
function session(settings = settingsWith(), status: number = IDLE): SessionState {
  const state = new SessionState(LOGIN);
  state.noteSettings(settings, status);
  return state;
}

/** Notes a statement that MySQL has answered with these status flags, or with an error. */
function run(state: SessionState, sql: string, answer: number | "error" = IDLE, mayHaveWritten = false): SessionState {
  const [failed, status] = answer === "error" ? [true, undefined] : [false, answer];
  const reply = {
    failed,
    status,
    warnings: 0,
    results: 1,
    bytes: 0,
    rows: undefined,
    prepared: undefined,
    packets: undefined,
  };
  state.note(readStatement(sql, state.database, state.dialect), reply, mayHaveWritten);
  return state;
}

describe("settings", () => {
  test("are needed first, since init_connect may have outdated the login's flags", () => {
    expect(new SessionState(LOGIN)).toMatchObject({ needsSettings: true, status: undefined, defersWrites: false });
    expect(session()).toMatchObject({ needsSettings: false, status: IDLE, obstacle: undefined });
  });

  test.for([
    "SET time_zone = '+08:00'",
    "SET NAMES latin1",
    "SET ROLE ALL",
    "USE other",
    "DROP DATABASE shop",
    "ANALYZE TABLE t",
  ])("are asked for again after %s", (sql) => {
    expect(run(session(), sql)).toMatchObject({ needsSettings: true, obstacle: undefined });
  });

  test.for([
    "SELECT a FROM t",
    "UPDATE t SET a = 1",
    "SET @a = 1",
    "SET autocommit = 1",
    "ALTER TABLE t FORCE",
    "COMMIT",
  ])("still hold after %s", (sql) => {
    expect(run(session(), sql).needsSettings).toBe(false);
  });

  test("are asked for again after an error, which has no status flags", () => {
    expect(run(session(), "SELECT a FROM t", "error").needsSettings).toBe(true);
  });

  test("stay with the statements that were prepared under them", () => {
    const state = session();
    const { period } = state;
    state.noteSettings(settingsWith(), IDLE);
    expect(state.period).toBe(period);
    state.noteSettings(settingsWith({ fingerprint: "second" }), IDLE);
    expect([period.settings?.fingerprint, state.period.settings?.fingerprint]).toEqual(["first", "second"]);
  });

  test("follow SET SESSION TRANSACTION with no round trip, unless MySQL refuses it", () => {
    const state = run(session(), "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    run(state, "SET SESSION TRANSACTION READ ONLY");
    run(state, "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", "error");
    expect(state.period.settings).toMatchObject({ isolation: "READ-COMMITTED", readOnly: true });
  });

  test("cover each variable that MySQL has let the session set", () => {
    const state = run(session(), "SET SESSION Sql_Mode = '', @own = 1, autocommit = 1");
    expect([...run(state, "SET misspelt = 1", "error").variables]).toEqual(["sql_mode"]);
  });

  test("give the dialect, and until then the flags tell how strings end", () => {
    const state = new SessionState({ ...LOGIN, status: IDLE | Status.noBackslashEscapes });
    expect(state.dialect.backslashEscapes).toBe(false);
    expect(run(state, "SET sql_mode = 'ANSI_QUOTES'").dialect.backslashEscapes).toBe(true);
    state.noteSettings(settingsWith({ dialect: dialectOf("ANSI_QUOTES") }), IDLE);
    expect(state.dialect.ansiQuotes).toBe(true);
  });
});

test("the database follows a USE that succeeds, and is unknown after a statement that could do anything", () => {
  const state = session();
  expect(run(state, "USE missing", "error").database).toBe("shop");
  expect(run(state, "USE other").database).toBe("other");
  expect(run(state, "EXECUTE s").database).toBeUndefined();
});

describe("a session stays away from the cache", () => {
  test.for([
    ["CREATE TEMPORARY TABLE t (a INT)", "temporary-table"],
    ["EXECUTE s", "unknown-state"],
  ])("for good after %s", ([sql, cause]) => {
    const state = run(run(session(), sql), "ROLLBACK");
    state.noteSettings(settingsWith(), IDLE);
    expect(state.obstacle).toBe(cause);
  });

  test("once it has set more than 100 different variables", () => {
    const state = session();
    for (let index = 0; index < 100; index++) run(state, `SET v${index} = 1`);
    expect(run(state, "SET v0 = 2").obstacle).toBeUndefined();
    expect(run(state, "SET v100 = 1").obstacle).toBe("unknown-state");
  });

  test("from LOCK TABLES until an UNLOCK succeeds", () => {
    const state = session();
    expect(run(state, "LOCK TABLES t READ").obstacle).toBe("locked-tables");
    expect(run(state, "UNLOCK TABLES", "error").obstacle).toBe("locked-tables");
    expect(run(state, "UNLOCK TABLES").obstacle).toBeUndefined();
  });

  test.for<[string, number | "error"][]>([
    [["SET @@transaction_isolation = 'SERIALIZABLE'", IDLE]],
    [
      ["SET TRANSACTION READ ONLY", IDLE],
      ["SELECT a FROM t", IDLE],
    ],
    [
      ["SET TRANSACTION READ ONLY", IDLE],
      ["BEGIN", IN_READ_ONLY],
      ["BEGIN", IN_READ_ONLY],
    ],
    [
      ["SET TRANSACTION READ ONLY", IDLE],
      ["BEGIN", IN_READ_ONLY],
      ["SELECT a FROM t", "error"],
    ],
    [
      ["BEGIN", IN_TRANSACTION],
      ["SET SESSION TRANSACTION READ ONLY", IN_TRANSACTION],
      ["BEGIN", IN_TRANSACTION],
    ],
  ])("while its transaction's own level is in doubt, until a COMMIT that chains none: %j", (steps) => {
    const state = steps.reduce((before, [sql, answer]) => run(before, sql, answer), session());
    expect(run(state, "COMMIT AND CHAIN", IN_TRANSACTION).obstacle).toBe("own-level");
    expect(run(state, "COMMIT").obstacle).toBeUndefined();
  });

  test.for<[string, boolean, string]>([
    ["UPDATE t SET a = 1", true, "after-write"],
    ["SELECT a FROM t FOR UPDATE", false, "after-lock"],
    ["SELECT f()", false, "after-other"],
    ["SELECT a FROM view_that_writes", true, "after-other"],
    ["SET time_zone = '+08:00'", false, "after-other"],
  ])("for the rest of a transaction that has run %s", ([sql, mayHaveWritten, cause]) => {
    const state = run(session(), "BEGIN", IN_TRANSACTION);
    expect(run(state, sql, IN_TRANSACTION, mayHaveWritten).obstacle).toBe(cause);
    expect(run(state, "ROLLBACK TO s", IN_TRANSACTION).obstacle).toBe(cause);
    expect(run(state, "COMMIT").obstacle).toBeUndefined();
  });

  test.for([
    ["is still open", IN_TRANSACTION, "after-write"],
    ["was rolled back", IDLE, undefined],
  ] as const)("after a failed write, until it is known whether the transaction %s", ([, status, obstacle]) => {
    const state = run(run(session(), "BEGIN", IN_TRANSACTION), "UPDATE t SET a = 1", "error", true);
    expect(state).toMatchObject({ obstacle: undefined, needsSettings: true });
    state.noteSettings(settingsWith(), status);
    expect(state.obstacle).toBe(obstacle);
  });
});

describe("a read", () => {
  test.for<[string, string, number, boolean, string | undefined]>([
    ["outside a transaction is current", "SERIALIZABLE", IDLE, false, "current"],
    ["that could see uncommitted rows goes to MySQL", "READ-UNCOMMITTED", IDLE, true, undefined],
    ["under READ COMMITTED is current in a transaction", "READ-COMMITTED", IN_TRANSACTION, false, "current"],
    ["from a snapshot is exact if its transaction may write", "REPEATABLE-READ", IN_TRANSACTION, true, "exact"],
    ["with autocommit off counts as in a transaction", "REPEATABLE-READ", AUTOCOMMIT_OFF, true, "exact"],
    ["in a read-only transaction is exact by default", "REPEATABLE-READ", IN_READ_ONLY, false, "exact"],
    ["in a read-only transaction is loose if that is allowed", "REPEATABLE-READ", IN_READ_ONLY, true, "loose"],
    ["that would lock rows goes to MySQL", "SERIALIZABLE", IN_READ_ONLY, true, undefined],
  ])("%s", ([, isolation, status, readOnlyTransactions, access]) => {
    const sql = status & Status.inTransaction ? "BEGIN" : "COMMIT";
    expect(run(session(settingsWith({ isolation })), sql, status).access(readOnlyTransactions)).toBe(access);
  });

  test("goes by the level of SET TRANSACTION in that transaction alone", () => {
    const state = run(session(), "SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    expect(state.access(false)).toBeUndefined();
    expect(run(state, "BEGIN", IN_TRANSACTION).access(false)).toBe("current");
    expect(run(run(state, "COMMIT"), "BEGIN", IN_TRANSACTION).access(false)).toBe("exact");
  });

  test.for<[string, number | "error", string | undefined]>([
    ["SELECT a FROM t", IN_TRANSACTION, "exact"],
    ["SET @a = 1", IN_TRANSACTION, "exact"],
    ["SAVEPOINT s", IN_TRANSACTION, undefined],
    ["COMMIT AND CHAIN", IN_TRANSACTION, undefined],
    ["SELECT a FROM t", "error", undefined],
  ])("from a snapshot, after %s (%s), is %s", ([sql, answer, access]) => {
    const state = run(session(), "BEGIN", IN_TRANSACTION);
    state.transaction.beginReading(1);
    run(state, sql, answer).noteSettings(settingsWith(), IN_TRANSACTION);
    expect(state.access(false)).toBe(access);
  });

  test("does not take the snapshot of a transaction that a SET has ended for that of the next", () => {
    const state = session(settingsWith({ autocommit: false }), AUTOCOMMIT_OFF);
    state.transaction.beginReading(1).isOpen = true;
    run(state, "SELECT a FROM t", Status.inTransaction);
    run(state, "SET autocommit = 1, autocommit = 0", AUTOCOMMIT_OFF);
    expect(run(state, "SELECT a FROM t", Status.inTransaction).access(false)).toBeUndefined();
  });

  test("goes by the access mode of the open transaction, and by the session's only before one is open", () => {
    const state = session(settingsWith({ autocommit: false, readOnly: true }), AUTOCOMMIT_OFF);
    expect(state.access(true)).toBe("loose");
    expect(run(state, "START TRANSACTION READ WRITE", Status.inTransaction).access(true)).toBe("exact");
  });
});

describe("a hit", () => {
  test("begins no transaction under autocommit", () => {
    const state = session();
    expect([state.noteHit(), state.status]).toEqual([false, IDLE]);
  });

  test.for([
    [false, Status.inTransaction],
    [true, Status.inTransaction | Status.inReadOnlyTransaction],
  ] as const)(
    "with autocommit off begins one transaction, which outlasts a query for the settings (read-only: %s)",
    ([readOnly, status]) => {
      const settings = settingsWith({ autocommit: false, readOnly });
      const state = session(settings, AUTOCOMMIT_OFF);
      expect([state.noteHit(), state.noteHit()]).toEqual([true, false]);
      state.noteSettings(settings, AUTOCOMMIT_OFF);
      expect(state.status).toBe(status);
    },
  );
});

test("under a global autocommit=0, the variable counts and not the flag, until the session sets the variable", () => {
  const settings = settingsWith({ autocommit: false });
  const state = session(settings, IDLE);
  expect([state.access(true), state.defersWrites]).toEqual(["exact", true]);
  expect(run(state, "SET autocommit = 1")).toMatchObject({ needsSettings: true, defersWrites: false });
});

test.for<[string, number | "error", boolean]>([
  ["BEGIN", IN_TRANSACTION, true],
  ["SET autocommit = 0", AUTOCOMMIT_OFF, true],
  ["COMMIT", IDLE, false],
  ["UPDATE t SET a = 1", "error", false],
  ["LOCK TABLES t WRITE", Status.inTransaction, false],
])("a write counts as deferred only if it certainly cannot commit: after %s (%s)", ([sql, answer, defersWrites]) => {
  expect(run(session(), sql, answer).defersWrites).toBe(defersWrites);
});

test.for<[string, number | "error", boolean, boolean]>([
  ["SET sql_log_bin = 0", IDLE, false, true],
  ["SET sql_log_bin = @saved", IDLE, false, true],
  ["SET sql_log_bin = 0; SELECT 1", "error", false, true],
  ["SET sql_log_bin = 0", "error", false, false],
  ["SET sql_log_bin = 1", IDLE, true, false],
  ["SET sql_log_bin = 1", "error", true, true],
])("the binlog counts as skipped whenever it may be off: after %s (%s)", ([sql, answer, before, after]) => {
  const state = session(settingsWith({ logsWrites: !before }));
  expect(run(state, sql, answer).skipsBinlog).toBe(after);
});
