// Which statements mark the tables that their transaction has written.

import { expect, test } from "vitest";
import { Status } from "../../../../../src/listeners/mysql/protocol.ts";
import { OwnWrites } from "../../../../../src/listeners/mysql/session/own-writes.ts";
import { readStatement } from "../../../../../src/listeners/mysql/statements/client-statement.ts";
import { EVERYTHING, SCHEMA } from "../../../../../src/read/marks/marks.ts";
import { DEFAULT_DIALECT } from "../../../../../src/sql/dialect.ts";

const IN_TRANSACTION = { status: Status.inTransaction, defersWrites: true };
const AUTOCOMMIT = { status: Status.autocommit, defersWrites: false };
const read = (sql: string) => readStatement(sql, "shop", DEFAULT_DIALECT);

function afterWrite(): OwnWrites {
  const writes = new OwnWrites();
  expect(writes.before(read("UPDATE t SET a = 1"), ["written"], IN_TRANSACTION)).toBeUndefined();
  return writes;
}

/** The statements with an implicit commit in the manuals of MySQL and of MariaDB, and those that commit by name. */
const COMMITTING = `
  ALTER DATABASE d UPGRADE DATA DIRECTORY NAME; ALTER EVENT e DISABLE; ALTER FUNCTION f COMMENT 'x'; ALTER PROCEDURE p COMMENT 'x';
  ALTER SEQUENCE s RESTART; ALTER SERVER s OPTIONS (USER 'u'); ALTER TABLE u FORCE; ALTER TABLESPACE s RENAME TO z; ALTER USER u;
  ALTER VIEW v AS SELECT 1; ANALYZE TABLE u; BEGIN; BEGIN WORK; CACHE INDEX u IN c; CHANGE MASTER TO MASTER_PORT = 1;
  CHANGE REPLICATION SOURCE TO SOURCE_PORT = 1; CHECK TABLE u; COMMIT; COMMIT AND CHAIN; CREATE DATABASE d; CREATE EVENT e;
  CREATE FUNCTION f; CREATE INDEX i ON u (a); CREATE PROCEDURE p; CREATE ROLE r; CREATE SEQUENCE s; CREATE SERVER s;
  CREATE SPATIAL REFERENCE SYSTEM 1; CREATE TABLE u (a INT); CREATE TABLESPACE s; CREATE TRIGGER g; CREATE USER u;
  CREATE VIEW v AS SELECT 1; DROP DATABASE d; DROP EVENT e; DROP FUNCTION f; DROP INDEX i ON u; DROP PROCEDURE p; DROP ROLE r;
  DROP SEQUENCE s; DROP SERVER s; DROP SPATIAL REFERENCE SYSTEM 1; DROP TABLE u; DROP TABLESPACE s; DROP TRIGGER g; DROP USER u;
  DROP VIEW v; FLUSH LOGS; FLUSH STATUS; FLUSH TABLES WITH READ LOCK; GRANT r TO u; INSTALL PLUGIN p SONAME 'p';
  LOAD INDEX INTO CACHE u; LOCK TABLES u READ; OPTIMIZE TABLE u; RENAME TABLE u TO v; RENAME USER u TO v; REPAIR TABLE u;
  RESET MASTER; RESET REPLICA; REVOKE r FROM u; SET autocommit = 1; SET PASSWORD = 'p'; SET ROLE ALL; SHUTDOWN; START REPLICA;
  START SLAVE; START TRANSACTION; START TRANSACTION WITH CONSISTENT SNAPSHOT; STOP REPLICA; TRUNCATE u; UNINSTALL PLUGIN p;
  UNLOCK TABLES; XA COMMIT 'x'`;

test("every statement that commits marks what its transaction wrote", () => {
  const unmarked = COMMITTING.split(";").filter(
    (sql) =>
      !afterWrite()
        .before(read(sql), [], IN_TRANSACTION)
        ?.some((mark) => mark === "written" || mark === EVERYTHING),
  );
  expect(unmarked).toEqual([]);
});

test.for(["SELECT a FROM t", "SHOW TABLES", "SAVEPOINT s", "ROLLBACK", "USE other"])("%s marks nothing", (sql) => {
  expect(afterWrite().before(read(sql), [], IN_TRANSACTION)).toBeUndefined();
});

test("a transaction that has ended leaves nothing to mark", () => {
  expect(afterWrite().before(read("UPDATE u SET a = 1"), ["other"], AUTOCOMMIT)).toEqual(["other"]);
});

test("after an error, a write counts as one that may commit the transaction", () => {
  const unknown = { status: undefined, defersWrites: false };
  expect(afterWrite().before(read("UPDATE u SET a = 1"), ["other"], unknown)).toEqual(["written", "other"]);
});

test.for([
  ["ALTER TABLE u ADD b INT", false],
  ["ALTER TABLE u RENAME TO v", true],
  ["CREATE VIEW v AS SELECT 1", true],
  ["CREATE TRIGGER g AFTER INSERT ON u FOR EACH ROW DO 1", true],
] as const)("%s can change where later writes reach: %s", ([sql, changesReach]) => {
  expect(new OwnWrites().before(read(sql), [], AUTOCOMMIT)?.includes(SCHEMA)).toBe(changesReach);
});
