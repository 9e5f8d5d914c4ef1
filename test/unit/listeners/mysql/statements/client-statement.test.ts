// What the MySQL listener takes a client's statement for. A statement that it misjudges can leave a stale read.

import { expect, test } from "vitest";
import { MAX_STATEMENT_BYTES, readStatement } from "../../../../../src/listeners/mysql/statements/client-statement.ts";
import { type SelectStatement } from "../../../../../src/listeners/mysql/statements/kinds.ts";
import { DEFAULT_DIALECT, dialectOf } from "../../../../../src/sql/dialect.ts";

const read = (sql: string, dialect = DEFAULT_DIALECT) => readStatement(sql, "shop", dialect);
const select = (sql: string) => read(sql) as SelectStatement;

test.for([
  ["SELECT a FROM t WHERE id = 1", "SELECT a FROM t WHERE id = :p0"],
  ["/* trace 7 */ SELECT  a\nFROM t WHERE id = -2.5;", "SELECT a FROM t WHERE id = :p0"],
  ["SELECT a FROM t WHERE id = ?", "SELECT a FROM t WHERE id = :p0"],
  ["SELECT a FROM t WHERE id IN (1)", "SELECT a FROM t WHERE id IN (:list0)"],
  ["SELECT a FROM t WHERE id IN (1, 'b', ?)", "SELECT a FROM t WHERE id IN (:list0)"],
  ["SELECT a FROM t WHERE id IN (1, b)", "SELECT a FROM t WHERE id IN (:p0, b)"],
  ["SELECT a - 1 FROM t ORDER BY 1, 2 LIMIT 5", "SELECT a - :p0 FROM t ORDER BY 1, 2 LIMIT :p1"],
  ["SELECT a AS 'name' FROM t", "SELECT a AS 'name' FROM t"],
] as const)("%j has the shape %j", ([sql, shape]) => {
  expect(select(sql)).toMatchObject({ shape, refusal: undefined });
});

test.for([
  ["'it''s'", { kind: "string", text: "it's" }],
  ["-7", { kind: "number", text: "-7" }],
  ["0x4142", { kind: "bytes", text: "AB" }],
  ["X'4142'", { kind: "bytes", text: "AB" }],
  ["_binary'AB'", { kind: "bytes", text: "AB" }],
  ["1e3", { kind: "unknown" }],
  ["_latin1'a'", { kind: "unknown" }],
  ["'a' 'b'", { kind: "unknown" }],
  ["DATE '2024-01-31'", { kind: "unknown" }],
] as const)("the literal %s is read as %j", ([literal, value]) => {
  expect(select(`SELECT a FROM t WHERE id = ${literal}`).params).toEqual([[value]]);
});

test("each ? keeps its place among the bound values", () => {
  expect(select("SELECT a FROM t WHERE b = ? AND c IN (?, 5, ?) LIMIT ?, 10")).toMatchObject({
    params: [[0], [1, { text: "5" }, 2], [3], [{ text: "10" }]],
    offset: 3,
  });
});

test.for([
  ["SELECT a FROM t FOR SHARE", "locks"],
  ["SELECT a FROM t LOCK IN SHARE MODE", "locks"],
  ["SELECT a FROM t /*!50000 FOR UPDATE */", "locks"],
  ["SELECT a FROM t WHERE at < CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP"],
  ["SELECT UNIX_TIMESTAMP() FROM t", "UNIX_TIMESTAMP"],
  ["SELECT a FROM t WHERE id = @id", "variable"],
  ["SELECT a INTO OUTFILE 'f' FROM t", "INTO"],
  ["SELECT /*+ SET_VAR(time_zone = '+01:00') */ a FROM t", "hint"],
  ["SELECT 1", "no table"],
] as const)("%j is not cached", ([sql, reason]) => {
  expect(select(sql).refusal).toEqual({ why: expect.stringContaining(reason), fix: expect.stringMatching(/\.$/) });
});

test.for([
  ["INSERT IGNORE INTO t (a) VALUES (1)", "shop.t"],
  ["REPLACE other.`t 2` SELECT * FROM u", "other.t 2"],
  ["UPDATE LOW_PRIORITY t AS x SET a = 1", "shop.t"],
  ["DELETE FROM t WHERE id IN (SELECT id FROM u)", "shop.t"],
  ["INSERT INTO quick VALUES (1)", "shop.quick"],
  ["INSERT quick VALUES (1)", "shop.quick"],
  ["REPLACE LOW_PRIORITY quick SET a = 1", "shop.quick"],
  ["UPDATE IGNORE quick SET a = 1", "shop.quick"],
  ["DELETE FROM quick", "shop.quick"],
  ["DELETE QUICK IGNORE FROM quick WHERE a = 1", "shop.quick"],
  ["UPDATE t, u SET t.a = 1, u.a = 2", "any table"],
  ["UPDATE t JOIN u USING (id) SET u.a = 2", "any table"],
  ["DELETE t FROM t JOIN u USING (id)", "any table"],
  ["DELETE FROM t USING t JOIN u", "any table"],
  ["WITH w AS (SELECT 1) DELETE FROM t", "any table"],
  ["LOAD DATA INFILE 'f' INTO TABLE t", "any table"],
  ["EXPLAIN ANALYZE DELETE t FROM t JOIN u", "any table"],
] as const)("%j may write %s", ([sql, target]) => {
  const [database, name] = target.split(".");
  expect(read(sql)).toMatchObject({ kind: "write", table: name && { database, name } });
});

test.for([
  "EXPLAIN SELECT * FROM (SELECT stored_function()) AS d",
  "SHOW TABLES WHERE stored_function()",
  "INSERT INTO t (a) VALUES (stored_function())",
  "DO stored_function()",
])("%j may call a stored function", (sql) => {
  expect(read(sql)).toMatchObject({ calls: [{ name: "stored_function" }] });
});

test("only the first word of a very long statement counts", () => {
  const padding = " ".repeat(MAX_STATEMENT_BYTES);
  expect(read(`INSERT INTO t VALUES (1)${padding}`)).toMatchObject({ kind: "write", table: undefined });
  expect(read(`${padding}SELECT a FROM t`)).toEqual({ kind: "opaque", keeps: "nothing" });
});

test.for([
  ["SELECT 1; UPDATE t SET a = 1", { kind: "opaque", keeps: "session" }],
  ["SELECT 1; SET NAMES latin1", { kind: "opaque", keeps: "database" }],
  ["DO 1; USE other", { kind: "opaque", keeps: "nothing" }],
  ["SELEC 1", { kind: "typo" }],
  ["again: LOOP DO 1", { kind: "opaque" }],
  ["-- only a note", { kind: "inspect" }],
  ["CALL db.p(f(1))", { kind: "call", calls: [{ kind: "PROCEDURE", database: "db", name: "p" }, { name: "f" }] }],
  ["SELECT db.sum(a) FROM t", { calls: [{ kind: "FUNCTION", database: "db", name: "sum" }] }],
  ["WITH c(n, m) AS (SELECT 1, 2), d(n) AS (SELECT f(n)) SELECT n FROM (SELECT 1) e(n)", { calls: [{ name: "f" }] }],
  ["SELECT NVL(a, 1) FROM t", { calls: [{ name: "NVL" }] }],
  ["EXECUTE prepared", { kind: "opaque", keeps: "nothing" }],
  ["BEGIN NOT ATOMIC DO 1", { kind: "opaque", keeps: "nothing" }],
  ["CREATE OR REPLACE TEMPORARY TABLE t (a INT)", { kind: "temporary" }],
  ["FLUSH TABLES WITH READ LOCK", { kind: "lock" }],
  ["UNLOCK INSTANCE", { kind: "opaque", keeps: "session" }],
  ["ROLLBACK TO SAVEPOINT s", { kind: "savepoint" }],
  ["SET @a = 1, autocommit = 0", { kind: "set", changesSettings: false }],
  ["SET NAMES utf8mb4, @@SESSION.Time_Zone = '+01:00'", { variables: ["time_zone"], changesSettings: true }],
  ["SET @@transaction_isolation = 'SERIALIZABLE'", { setsLevel: "next" }],
  ["SET SESSION TRANSACTION READ ONLY", { kind: "characteristics", readOnly: true, isolation: undefined }],
  ["SET GLOBAL TRANSACTION READ ONLY", { kind: "characteristics", readOnly: undefined }],
  ["SET @a = stored_function()", { kind: "opaque", keeps: "database" }],
  ["SET sql_log_bin = 0", { binlog: "off" }],
  ["SET @@SESSION.SQL_LOG_BIN= @saved", { binlog: "off" }],
  ["SET sql_log_bin = 1 - 1", { binlog: "off" }],
  ["SET sql_log_bin /* a */ = 0", { binlog: "off" }],
  ["/*!32316 SET SESSION sql_log_bin=ON */", { binlog: "on" }],
  ["SET sql_log_bin = 0; UPDATE t SET a = 1", { binlog: "off" }],
  ["SET sql_log_bin = 0; UPDATE t SET a = 1; SET sql_log_bin = 1", { binlog: "off-meanwhile" }],
  ["SET STATEMENT sql_log_bin = 0 FOR UPDATE t SET a = 1", { binlog: "off-meanwhile" }],
  ["PREPARE s FROM 'SET sql_log_bin = 0'", { binlog: "off" }],
  ["FLUSH NO_WRITE_TO_BINLOG PRIVILEGES", { isAboutAccounts: true, isUnlogged: true }],
  ["SET ROLE ALL", { changesRole: true }],
] as const)("%j is taken for %j", ([sql, statement]) => {
  expect(read(sql)).toMatchObject(statement);
});

test("the SQL mode decides where a string ends", () => {
  const sql = String.raw`SELECT a FROM t WHERE b = '\'; DELETE FROM t -- '`;
  expect(read(sql).kind).toBe("select");
  expect(read(sql, dialectOf("NO_BACKSLASH_ESCAPES")).kind).toBe("opaque");
});

test.for([
  ["SELECT a, b FROM t, other.u AS x JOIN v ON f(x.a, b) WHERE a IN (1, c) ORDER BY a, b", "t other.u v"],
  ["SELECT (SELECT 1 FROM t), b FROM ((u, v) JOIN (SELECT a, b FROM w) AS d)", "t u v w"],
  ["SELECT a FROM t USE INDEX FOR ORDER BY (i), u UNION TABLE v", "t u v"],
] as const)("%j reads %s", ([sql, names]) => {
  const found = select(sql).sources.map(({ database, name }) => (database ? `${database}.${name}` : name));
  expect(found.join(" ")).toBe(names);
});

test.for([
  ["SELECT a FROM t WHERE id IN (SELECT id FROM u)", "t"],
  ["SELECT RIGHT(a, 1), (SELECT 1 FROM u) FROM db.t LEFT JOIN u ON 0", "t"],
  ["SELECT a, COUNT(*) FROM t GROUP BY a", "t"],
  ["SELECT COUNT(*) FROM t WHERE a IN (SELECT a FROM u GROUP BY a)", undefined],
  ["SELECT a, COUNT(*) FROM t GROUP BY a WITH ROLLUP", undefined],
  ["SELECT a FROM t WHERE 0 UNION SELECT 1", undefined],
  ["SELECT 1 FROM t RIGHT JOIN (SELECT 1) d ON 0", undefined],
  ["SELECT 1 FROM (SELECT 1) d LEFT JOIN t ON 0", undefined],
  ["SELECT (SELECT a FROM t WHERE 0)", undefined],
  ["WITH t AS (SELECT 1) SELECT 1 FROM t", undefined],
] as const)("each row of %j comes from %s", ([sql, name]) => {
  const statement = read(sql);
  expect(statement.kind === "select" && statement.rowSource?.name).toBe(name);
});

test.for([
  ["/* a */ begin work", true],
  ["START TRANSACTION READ ONLY", true],
  ["START TRANSACTION READ WRITE", false],
  ["ROLLBACK", true],
  ["COMMIT RELEASE", false],
  ["SET autocommit=0", true],
  ["SET autocommit = 0, sql_mode = ''", false],
  ["SET GLOBAL autocommit = 0", false],
  ["SET NAMES 'utf8mb4' COLLATE utf8mb4_bin, @@session.time_zone = '+00:00'", true],
  ["SET NAMES DEFAULT", false],
  ["SET time_zone = DEFAULT", false],
  ["SET sql_mode = CONCAT(@@sql_mode, ',ANSI')", false],
  ["SET timestamp = 1", false],
  ["SET GLOBAL TRANSACTION READ ONLY", false],
  ["SELECT @@session.transaction_read_only, @@autocommit AS a LIMIT 1", true],
  ["SELECT @@global.time_zone", false],
  ["SELECT @@warning_count", false],
  ["SELECT @@autocommit FROM t", false],
] as const)("whether the listener may come to answer %j: %s", ([sql, mayAnswer]) => {
  const statement = read(sql);
  expect("gist" in statement && statement.gist !== undefined).toBe(mayAnswer);
});

test("MariaDB's limits on one statement are part of its text, and not of its shape", () => {
  const mariadb = dialectOf("", "10.11.0-MariaDB");
  const sql = "SET STATEMENT max_statement_time=1.5, sql_select_limit=9 FOR SELECT a FROM t WHERE id = 1";
  expect(read(sql, mariadb)).toMatchObject({ text: sql, shape: "SELECT a FROM t WHERE id = :p0" });
  expect(read("SET STATEMENT time_zone='+01:00' FOR SELECT a FROM t", mariadb).kind).toBe("opaque");
});
