// Statements that change no table mark none. The binlog is frozen here, so that a mark would last.

import { expect } from "vitest";
import { readStatement } from "../../src/listeners/mysql/statements/client-statement.ts";
import { dialectOf } from "../../src/sql/dialect.ts";
import { eventually } from "../support/eventually.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  ...BLOG,
  schema: `${BLOG.schema};
    CREATE TABLE other (id INT); INSERT INTO other VALUES (1);
    CREATE TABLE noise (id INT);
    CREATE FUNCTION doubled(n INT) RETURNS VARCHAR(9) DETERMINISTIC RETURN REPLACE(n * 2, 'update', '');
    CREATE PROCEDURE list_all() BEGIN DECLARE CONTINUE HANDLER FOR NOT FOUND DO 1; SELECT doubled(id) FROM author; END;
    CREATE FUNCTION renamed() RETURNS INT DETERMINISTIC BEGIN UPDATE author SET name = LEFT(UUID(), 8); RETURN 1; END;
    CREATE PROCEDURE pretending() READS SQL DATA BEGIN CALL list_all; DO renamed(); END;
    CREATE VIEW renaming AS SELECT renamed() AS done;
    CREATE PROCEDURE through_view() SELECT done FROM renaming`,
});
const OTHER = "SELECT id FROM other";

async function start(stack: Stack) {
  await stack.sql(`GRANT SELECT ON *.* TO ${stack.name}`);
  const { proxy, client, connect } = await startBlog(stack);
  const writer = await connect();
  await writer.run("DELETE FROM noise");
  /** Runs the statements while the tailer is behind, checks what they wrote, and says whether another table still hits. */
  const sparesOthers = async (...statements: string[]): Promise<boolean> => {
    await proxy.caughtUp();
    for (const sql of [OTHER, NAME_OF_1]) await client.warm(sql);
    // A procedure of MariaDB's may have changed the session's database. The next read shows that it has not.
    if (flavorSpec().flavor === "mariadb") await writer.warm(OTHER);
    const thaw = stack.relay.freezeBinlog();
    await stack.sql("INSERT INTO noise VALUES (1)");
    for (const sql of statements) await writer.run(sql).catch((error) => expect(error.errno).toBe(1064));
    expect(await client.run(NAME_OF_1)).toEqual(await stack.sql(NAME_OF_1));
    const { hit } = await client.select(OTHER);
    thaw();
    return hit;
  };
  // The first call of a routine has its body read.
  const comesToSpareOthers = (...statements: string[]) =>
    eventually(async () => expect(await sparesOthers(...statements)).toBe(true));
  return { connect, sparesOthers, comesToSpareOthers };
}

const RENAME = "UPDATE author SET name = LEFT(UUID(), 8)";

test.for([
  "CALL list_all()",
  "SELECT doubled(id) FROM author",
  "SELECT JSON_DEPTH('[]'), PERIOD_DIFF(202601, 202501), LOAD_FILE('') FROM author",
  "/* only a note */",
  "SELEC 1",
  "SELECT 1; -- note",
  "SET @a = 1; SET foreign_key_checks = 1",
])("%j marks nothing, and a later write marks only what it writes", async (sql, { stack }) => {
  const { connect, comesToSpareOthers } = await start(stack);
  await comesToSpareOthers(sql, RENAME);
  const client = await connect();
  await client.run(sql).catch(() => {});
  await client.warm(OTHER);
});

test("a routine is judged by its body, by all that it leads to, and again once it is replaced", async ({ stack }) => {
  const { sparesOthers, comesToSpareOthers } = await start(stack);
  for (const sql of ["CALL pretending()", "CALL through_view()"]) await sparesOthers(sql);
  await comesToSpareOthers("CALL list_all()");
  for (const sql of ["CALL pretending()", "CALL through_view()"]) expect(await sparesOthers(sql)).toBe(false);
  // The connection has not lost its database.
  expect(await sparesOthers(RENAME)).toBe(true);

  await stack.sql(`DROP PROCEDURE list_all; CREATE PROCEDURE list_all() ${RENAME}`);
  for (let times = 0; times < 3; times++) expect(await sparesOthers("CALL list_all()")).toBe(false);
});

test("every built-in function that the server lists is known", async ({ stack }) => {
  const [{ version }] = (await stack.sql("SELECT VERSION() AS version")) as [{ version: string }];
  const dialect = dialectOf("", version);
  const listed = await stack.sql(
    dialect.server?.mariadb
      ? "SELECT `FUNCTION` AS name FROM information_schema.SQL_FUNCTIONS UNION SELECT WORD FROM information_schema.KEYWORDS"
      : "SELECT UPPER(name) AS name FROM mysql.help_topic UNION SELECT UPPER(name) FROM mysql.help_keyword",
  );
  const wrong: string[] = [];
  const names = listed.map(({ name }) => String(name)).filter((name) => /^\w+$/.test(name));
  for (const name of names) {
    const statement = readStatement(`SELECT ${name}(1, 2, 3, 4, 5, 6, 7, 8, 9)`, stack.name, dialect);
    if (statement.kind !== "select" || statement.calls.length === 0) continue;
    const failure = await stack.sql(`SELECT ${name}(1, 2, 3, 4, 5, 6, 7, 8, 9)`).catch((error) => error.errno);
    // A syntax error, a function that only the server may call, and two ways to say that no stored one has the name.
    if (![1064, 3566, 1305, 1630].includes(failure)) wrong.push(name);
  }
  expect(names.length).toBeGreaterThan(300);
  expect(wrong).toEqual([]);
});
