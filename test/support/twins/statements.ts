// The schema and the statements that random sessions draw from. Each has one right reply: rows are ordered, and none
// depends on the time or on chance.

import type { Value } from "./twin-session.ts";

export type Random = (below: number) => number;
/** `?` stands for each value, which is either bound or written into the text. */
export type Statement = readonly [sql: string, ...values: Value[]];

export function oneOf<T>(random: Random, choices: readonly T[]): T {
  return choices[random(choices.length)] as T;
}

/** Early choices come up more often, as an application's busiest queries do. */
function favouring<T>(random: Random, choices: readonly T[]): T {
  return choices[random(1 + random(1 + random(choices.length)))] as T;
}

/** Two databases get these tables, with `name` in their rows. */
export function tablesWith(name: string): string {
  return `
    SET time_zone = '+00:00';
    CREATE TABLE author (id INT PRIMARY KEY, name VARCHAR(20), posts INT NOT NULL DEFAULT 0) CHARSET utf8mb4;
    CREATE TABLE post (id INT PRIMARY KEY, author INT, title VARCHAR(20), score DECIMAL(6, 2), at TIMESTAMP NULL,
      KEY author (author), CONSTRAINT by_author FOREIGN KEY (author) REFERENCES author (id) ON DELETE CASCADE) CHARSET utf8mb4;
    CREATE TABLE note (id INT PRIMARY KEY AUTO_INCREMENT, post INT, KEY (post));
    CREATE TABLE setting (name VARCHAR(20) PRIMARY KEY, value VARCHAR(20)) CHARSET utf8mb4;
    CREATE VIEW byline AS SELECT post.id, name FROM post JOIN author ON author.id = post.author;
    INSERT INTO author (id, name) VALUES (1, '${name}'), (2, 'Zoë'), (3, '老王');
    INSERT INTO post VALUES (1, 1, 'a', 1.5, '2024-01-01 00:00:00'), (2, 1, 'é', 2, '2024-01-01 05:00:00'), (3, 2, NULL, 0, NULL);
    INSERT INTO setting VALUES ('theme', '${name}'), ('motto', 'café');
    CREATE TRIGGER counts AFTER INSERT ON note FOR EACH ROW UPDATE author SET posts = posts + 1 WHERE id = NEW.post;
    CREATE TABLE item (id INT PRIMARY KEY, code VARCHAR(9), size INT);
    INSERT INTO item VALUES (1, '7', 7), (2, '007', 8), (3, '7.0', 9);
    CREATE TABLE ballast (n INT);
    CREATE TABLE visit (zone VARCHAR(6));
    CREATE TRIGGER travels AFTER INSERT ON visit FOR EACH ROW SET time_zone = NEW.zone;
    CREATE FUNCTION roughly() RETURNS INT DETERMINISTIC BEGIN SET div_precision_increment = 2; RETURN 1; END;
    CREATE VIEW rough AS SELECT roughly() AS done;
    CREATE FUNCTION hide_settings() RETURNS INT DETERMINISTIC BEGIN
      CREATE TEMPORARY TABLE IF NOT EXISTS setting (name VARCHAR(20), value VARCHAR(20)); RETURN 1;
    END;
    CREATE PROCEDURE speak_german() SET lc_time_names = 'de_DE';
    CREATE PROCEDURE promote(which INT) UPDATE post SET score = score + 1 WHERE id = which;
    CREATE FUNCTION score_of(which INT) RETURNS INT READS SQL DATA RETURN (SELECT score FROM post WHERE id = which);`;
}

const id = (random: Random): Value => favouring(random, [1, 2, 3, "1", 4, null, "2x"]);
const code = (random: Random): Value => favouring(random, ["7", "007", 7, null, 8]);
const title = (random: Random): Value => favouring(random, ["a", "A", "é", "e", "b ", "x"]);

export function randomRead(random: Random): Statement {
  return favouring<Statement>(random, [
    ["SELECT value FROM setting WHERE name = ?", favouring(random, ["theme", "motto", "THEME", "none"])],
    ["SELECT * FROM author WHERE id = ?", id(random)],
    ["SELECT * FROM post WHERE id = ?", id(random)],
    ["SELECT name FROM byline WHERE id = ?", id(random)],
    ["SELECT id, score / 3 FROM post WHERE author = ? ORDER BY id", id(random)],
    ["SELECT id FROM item WHERE code = ? ORDER BY id", code(random)],
    ["SELECT COUNT(*), MAX(id) FROM note"],
    ["SELECT id, COALESCE(?, size) FROM item WHERE size = ? ORDER BY id", code(random), code(random)],
    ["SELECT at, MONTHNAME(at) FROM post WHERE id = ?", id(random)],
    ["SELECT id FROM post WHERE title = ? ORDER BY id", title(random)],
    [
      "SELECT title, name FROM post JOIN author ON author.id = post.author WHERE post.id IN (?, 2) ORDER BY post.id",
      id(random),
    ],
    ["SELECT id FROM post ORDER BY id LIMIT ?, 2", random(3)],
    ["SELECT id FROM post WHERE at = ? ORDER BY id", oneOf(random, ["2024-01-01 00:00:00", "2024-01-01 05:00:00"])],
    ["SELECT \"title\", title || 'x' FROM post WHERE id = ?", id(random)],
    ["SELECT author, GROUP_CONCAT(title ORDER BY id) FROM post GROUP BY author ORDER BY author"],
    ["SELECT id FROM post WHERE score BETWEEN ? AND 3 ORDER BY id", random(3)],
    ["SELECT COUNT(*) FROM post WHERE 1 = 0"],
    ["SELECT id FROM post LIMIT 0"],
    ["SELECT id, 1 / score FROM post ORDER BY id"],
    ["SELECT SQL_CALC_FOUND_ROWS id FROM post ORDER BY id LIMIT 1"],
    ["SELECT id, @mood, score_of(id) FROM post WHERE id = ?", id(random)],
    ["SELECT extra FROM post WHERE id = ?", id(random)],
  ]);
}

export function randomWrite(random: Random): Statement {
  const row = 1 + random(4);
  return oneOf<Statement>(random, [
    ["UPDATE author SET name = ? WHERE id = ?", `ñ${random(100)}`, row],
    ["UPDATE post SET title = ?, score = ? WHERE id = ?", title(random), random(5), row],
    ["UPDATE post SET author = ?, at = '2024-01-01 05:00:00' WHERE id = ?", 1 + random(3), row],
    ["UPDATE post JOIN author ON author.id = post.author SET score = posts WHERE post.id = ?", row],
    ["UPDATE byline SET name = ? WHERE id = ?", `v${random(100)}`, row],
    ["INSERT INTO author (id, name) VALUES (?, 'new')", row],
    ["INSERT IGNORE INTO author (id, name) VALUES (1, 'back'), (2, 'back'), (3, 'back')"],
    ["REPLACE INTO post (id, author, title, score) VALUES (?, ?, ?, 1)", row, 1 + random(3), title(random)],
    ["REPLACE INTO post (id, author, title, score) VALUES (1, 1, 'a', 1), (2, 2, 'é', 2)"],
    ["INSERT INTO note (post) VALUES (?)", row],
    ["REPLACE INTO setting VALUES (?, ?)", oneOf(random, ["theme", "none"]), `s${random(100)}`],
    ["DELETE FROM post WHERE id = ?", row],
    ["DELETE FROM author WHERE id = ?", row],
    ["UPDATE item SET code = ?, size = ? WHERE id = ?", code(random), code(random), row],
    ["INSERT INTO visit VALUES (?)", oneOf(random, ["+00:00", "+05:00"])],
    ["CALL promote(?)", row],
    [
      "UPDATE author JOIN post ON post.id = author.id SET name = ?, title = name WHERE author.id = ?",
      `j${random(100)}`,
      row,
    ],
    ["SELECT id FROM post WHERE id = ? FOR UPDATE", row],
  ]);
}

export const SETS = [
  "SET NAMES utf8mb4",
  "SET NAMES latin1",
  "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
  "SET character_set_results = NULL",
  "SET time_zone = '+05:00'",
  "SET @@session.time_zone = DEFAULT",
  "SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT'",
  "SET sql_mode = 'NO_BACKSLASH_ESCAPES'",
  "SET sql_mode = DEFAULT",
  "SET div_precision_increment = 1, group_concat_max_len = 4",
  "SET sql_select_limit = 1",
  "SET sql_select_limit = 0",
  "SET @mood = 'good'",
  "SET NAMES utf8mb4",
  "SET time_zone = '+00:00', sql_mode = 'ONLY_FULL_GROUP_BY'",
  "SET completion_type = CHAIN",
  "SET session_track_state_change = ON",
  "SET time_zone = 'nowhere'",
];

export const TRANSACTION_CONTROL = [
  "BEGIN",
  "START TRANSACTION READ ONLY",
  "START TRANSACTION WITH CONSISTENT SNAPSHOT",
  "SET autocommit = 0",
  "SET autocommit = 1",
  "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
  "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
  "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
  "SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED",
  "SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE",
  "SET TRANSACTION ISOLATION LEVEL READ COMMITTED",
  "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
  "SET TRANSACTION READ ONLY",
  "SET SESSION TRANSACTION READ ONLY",
  "SET SESSION TRANSACTION READ WRITE",
  "SET SESSION TRANSACTION READ WRITE",
  "START TRANSACTION READ WRITE",
  "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
  "SAVEPOINT here",
  "ROLLBACK TO here",
  "COMMIT AND CHAIN",
];

/** What frameworks send before their reads, and after them. */
export const FRAMES: readonly (readonly [before: readonly string[], after: readonly string[]])[] = [
  [["BEGIN"], ["COMMIT"]],
  [["START TRANSACTION READ ONLY"], ["ROLLBACK"]],
  [["SET autocommit = 0"], ["ROLLBACK", "SET autocommit = 1"]],
  [
    ["SET SESSION TRANSACTION READ ONLY", "SET autocommit=0", "SELECT @@session.autocommit"],
    ["COMMIT", "SET autocommit=1", "SET SESSION TRANSACTION READ WRITE"],
  ],
  [["SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION"], ["COMMIT"]],
  [["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY"], ["COMMIT"]],
  [
    ["SET autocommit = 0", "SAVEPOINT here"],
    ["COMMIT", "ROLLBACK TO here", "SET autocommit = 1"],
  ],
  [["SET NAMES utf8mb4", "START TRANSACTION WITH CONSISTENT SNAPSHOT"], ["COMMIT"]],
];

export const VARIABLE_READS = [
  "SELECT @@session.transaction_read_only",
  "SELECT @@transaction_isolation, @@autocommit AS a",
  "SELECT @@tx_isolation",
  "SELECT @@time_zone, @@sql_mode LIMIT 1",
];

export const LOOKS_BACK = ["SELECT FOUND_ROWS()", "SELECT ROW_COUNT()", "SHOW WARNINGS", "SELECT @@warning_count"];

/** Many of these fail where their opposite has not run, which is a reply to compare too. */
export const DDL = [
  "ALTER TABLE post ADD extra INT DEFAULT 7 AFTER id",
  "ALTER TABLE post DROP extra",
  "CREATE INDEX by_title ON post (title)",
  "DROP INDEX by_title ON post",
  "ALTER TABLE author MODIFY name VARCHAR(30)",
  "ALTER TABLE author MODIFY name VARCHAR(20) COLLATE utf8mb4_bin",
  "CREATE OR REPLACE VIEW byline AS SELECT id, title AS name FROM post",
  "CREATE OR REPLACE VIEW byline AS SELECT post.id, name FROM post JOIN author ON author.id = post.author",
  "TRUNCATE note",
  "ALTER TABLE item MODIFY size VARCHAR(9)",
  "ALTER TABLE item MODIFY size INT",
  "ALTER TABLE item MODIFY code DECIMAL(5, 1)",
  "ALTER TABLE item MODIFY code VARCHAR(9)",
];

/** Each of these changes the session from inside stored code. */
export const ROUTINES = ["SELECT roughly()", "SELECT done FROM rough", "DO hide_settings()", "CALL speak_german()"];

/** What later sessions start with. */
export const SERVER_DEFAULTS = [
  "autocommit = 0",
  "init_connect = 'SET autocommit = 0'",
  "init_connect = 'SET lc_time_names = fr_FR'",
  "lc_time_names = de_DE",
  "TRANSACTION ISOLATION LEVEL READ COMMITTED",
  "div_precision_increment = 6",
  "sql_mode = 'ANSI_QUOTES'",
];
export const BACK_TO_USUAL_DEFAULTS = [
  "SET GLOBAL autocommit = 1, init_connect = '', lc_time_names = DEFAULT, div_precision_increment = 4, sql_mode = DEFAULT",
  "SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ",
];

export const TEMPORARY_TABLES = [
  "CREATE TEMPORARY TABLE setting AS SELECT 'theme' AS name, 'temporary' AS value",
  "CREATE TEMPORARY TABLE author (id INT, name VARCHAR(20))",
  "DROP TEMPORARY TABLE setting",
];

/** The statement with its values written in. */
export function textOf([sql, ...values]: Statement): string {
  const texts = values.map((value) => (typeof value === "string" ? `'${value}'` : String(value)));
  return sql.replaceAll("?", () => texts.shift() ?? "");
}
