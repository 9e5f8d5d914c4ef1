// Which queries count as changing with no write. Each server is the judge: it runs every query on two different days.

import type { Connection } from "mysql2/promise";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Config } from "../../src/config/config.ts";
import { loadConfig } from "../../src/config/load.ts";
import { LiveCatalog } from "../../src/database/catalog.ts";
import { connectorFor, withSession } from "../../src/drivers/mysql/connector.ts";
import { readStatement } from "../../src/listeners/mysql/statements/client-statement.ts";
import { derive } from "../../src/plan/derive/derive.ts";
import { needsOf } from "../../src/plan/shapes/needs.ts";
import type { Catalog } from "../../src/schema/table.ts";
import { writeConfig } from "../support/cachetail.ts";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";

const SCHEMA = `
  CREATE DATABASE db CHARSET utf8mb4; USE db;
  CREATE TABLE slot (id INT PRIMARY KEY, t TIME, d DATE, dt DATETIME, s VARCHAR(20), made DATETIME DEFAULT NOW());
  CREATE TABLE event (id INT PRIMARY KEY, t DATETIME);
  CREATE TABLE shift (id INT PRIMARY KEY, t TIME, dt DATETIME, today DATETIME AS (t) VIRTUAL,
    yr INT AS (YEAR(today)) VIRTUAL, hr INT AS (HOUR(t)) VIRTUAL, day DATE AS (DATE(dt)) VIRTUAL,
    shown VARCHAR(9) AS (DATE_FORMAT(t, '%H:%i')) VIRTUAL);
  INSERT INTO slot (id, t, d, dt, s) VALUES (1, '10:00', '2025-01-01', '2025-01-01 10:00', 'UTC');
  INSERT INTO event VALUES (1, '2025-01-01 10:00');
  INSERT INTO shift (id, t, dt) VALUES (1, '10:00', '2025-01-01 10:00');
  CREATE VIEW opening AS SELECT id, t AS opens, t + INTERVAL 1 HOUR AS closes, DATE(dt) AS day FROM slot;
  CREATE VIEW dated AS SELECT id, TIMESTAMP(t) AS at FROM slot;
  CREATE VIEW shifts AS SELECT id, yr, hr FROM shift;
  CREATE VIEW clock AS SELECT id, CURRENT_DATE AS today FROM slot;
  CREATE VIEW zoned AS SELECT id, CONVERT_TZ(dt, 'UTC', 'Asia/Tokyo') AS at FROM slot;
  CREATE VIEW shifted AS SELECT id, CONVERT_TZ(dt, '+00:00', '+09:00') AS at FROM slot;
  CREATE FUNCTION this_year() RETURNS INT DETERMINISTIC RETURN YEAR(NOW());
  CREATE FUNCTION by_function() RETURNS INT DETERMINISTIC RETURN this_year();
  CREATE FUNCTION by_view() RETURNS DATE READS SQL DATA RETURN (SELECT today FROM clock);
  CREATE FUNCTION by_column() RETURNS INT READS SQL DATA RETURN (SELECT yr FROM shift);
  CREATE FUNCTION by_time() RETURNS DATETIME READS SQL DATA RETURN (SELECT TIMESTAMP(t) FROM slot);
  CREATE PROCEDURE tell_year(OUT y INT) SET y = YEAR(CURDATE());
  CREATE FUNCTION by_procedure() RETURNS INT NO SQL BEGIN DECLARE y INT; CALL tell_year(y); RETURN y; END;
  CREATE FUNCTION label(wanted INT) RETURNS VARCHAR(20) READS SQL DATA RETURN (SELECT s FROM slot WHERE id = wanted);
  CREATE USER blind; GRANT SELECT, EXECUTE ON db.* TO blind`;

const MARIADB_SCHEMA = `
  CREATE TABLE coupon (id INT PRIMARY KEY, expires DATETIME, valid BOOL AS (expires > NOW()) VIRTUAL,
    state VARCHAR(9) AS (IF(valid, 'live', 'gone')) VIRTUAL, left_s BIGINT AS (TO_SECONDS(expires) - TO_SECONDS(UTC_TIMESTAMP)) VIRTUAL);
  INSERT INTO coupon (id, expires) VALUES (1, '2025-01-01');
  CREATE VIEW coupons AS SELECT * FROM coupon;
  CREATE TABLE price (id INT PRIMARY KEY, n INT) WITH SYSTEM VERSIONING;
  SET timestamp = 1700000000; INSERT INTO price VALUES (1, 1); SET timestamp = DEFAULT;
  CREATE SEQUENCE ticket`;

const lines = (text: string): string[] => text.trim().split(/\s*[;\n]\s*/);
const ofSlot = (expressions: string): string[] => lines(expressions).map((each) => `SELECT ${each} AS v FROM slot`);

const MOVING = [
  ...ofSlot(`
    CAST(t AS DATETIME); CAST(slot.t AS DATETIME(3)); CAST((t) AS DATE); CONVERT(t, DATE); DATE(t); YEAR(t); WEEKDAY(t)
    TIMESTAMP(t); UNIX_TIMESTAMP(t); TO_DAYS(t); LAST_DAY(t); DATEDIFF(d, t); TIMESTAMPDIFF(MINUTE, t, dt)
    t < dt; d > t; dt BETWEEN t AND dt; (id, t) < (id, dt); dt > TIME '10:00:00'; DATE({t '10:00:00'})
    COALESCE(t, dt); IF(id, t, d); GREATEST(t, d); CASE WHEN id THEN t ELSE dt END; CONVERT_TZ(t, '+00:00', '+01:00')
    DATE(TIME(dt)); DATE(SEC_TO_TIME(id)); DATE(TIMEDIFF(dt, dt)); DATE(MAX(t)); DATE(ADDTIME(t, '1:00'))
    DATE(t + INTERVAL 1 HOUR); DATE(STR_TO_DATE('10:00', '%H:%i')); DATE(CAST('10:00' AS TIME)); DATE(MAX(DISTINCT t))
    CAST(YEAR(t) AS CHAR); GROUP_CONCAT(DISTINCT DATE(t) ORDER BY id)
    t < ALL (SELECT dt FROM slot); (SELECT YEAR(slot.t) FROM event); DATE(FIRST_VALUE(t) OVER (ORDER BY id))`),
  ...lines(`
    SELECT t FROM slot UNION SELECT dt FROM slot
    SELECT id, t FROM slot UNION ALL SELECT * FROM event
    SELECT DATE(x) AS v FROM (SELECT t AS x FROM slot) a
    SELECT DATE(a.t) AS v FROM (SELECT * FROM slot) a
    WITH a (x) AS (SELECT t FROM slot) SELECT DATE(x) AS v FROM a
    WITH RECURSIVE a AS (SELECT t, 0 AS y FROM slot UNION SELECT t, YEAR(t) FROM a) SELECT y FROM a
    SELECT t AS x FROM slot HAVING YEAR(x) > 2025
    SELECT slot.id FROM slot JOIN event ON slot.t > event.t
    SELECT DATE(opens) AS v FROM opening; SELECT at FROM dated; SELECT today FROM clock
    SELECT today FROM shift; SELECT * FROM shift; SELECT id FROM shift WHERE yr > 2025; SELECT yr FROM shifts`),
];
const MOVING_ON = {
  "8.4": ofSlot("t + INTERVAL 1 DAY; ADDDATE(t, 1); DATE_FORMAT(t, '%Y'); EXTRACT(DAY FROM t); CAST(t AS YEAR)"),
  mariadb: lines(`
    SELECT valid FROM coupon; SELECT * FROM coupon; SELECT state FROM coupon; SELECT left_s FROM coupon
    SELECT id FROM coupon WHERE valid; SELECT state FROM coupons; SELECT DEFAULT(made) AS v FROM slot
    SELECT n FROM price FOR SYSTEM_TIME AS OF NOW(); SELECT NEXTVAL(ticket) AS v FROM slot
    SELECT NEXT VALUE FOR ticket AS v FROM slot`),
};
const MOVING_IN_ROUTINES = ofSlot("this_year(); db.by_function(); by_view(); by_column(); by_time(); by_procedure()");

/** These move too, but not between two days of this test. */
const MOVING_UNSEEN = [
  ...ofSlot("CONVERT_TZ(dt, 'UTC', 'Asia/Tokyo'); CONVERT_TZ(dt, '+00:00', 'SYSTEM'); CONVERT_TZ(dt, s, '+00:00')"),
  ...lines(`
    SELECT at FROM zoned; SELECT slot.id FROM slot JOIN event USING (t); SELECT id FROM slot NATURAL JOIN event
    SELECT id FROM slot WHERE t IN (SELECT t FROM event); SELECT DATE((SELECT MIN(t) FROM slot)) AS v FROM slot`),
];

const STEADY = [
  ...ofSlot(`
    DATE(dt); YEAR(d); CAST(dt AS DATE); DATE_FORMAT(dt, '%Y-%m'); dt + INTERVAL 1 DAY; DATEDIFF(dt, d); COALESCE(d, dt)
    HOUR(t); TIME_TO_SEC(t); CAST(t AS CHAR); CAST(dt AS TIME); t > '09:00'; t > TIME '09:00:00'; TIME(dt) < t
    t + INTERVAL 30 MINUTE; DATE_ADD(t, INTERVAL '1:30' HOUR_MINUTE); ADDTIME(dt, t); TIMESTAMP(d, t); CONCAT(d, ' ', t)
    DATE_FORMAT(t, '%H:%i'); EXTRACT(HOUR FROM t); TIMESTAMPDIFF(MINUTE, t, t); COALESCE(t, '00:00'); IF(d > dt, t, NULL)
    (d, t) > ('2025-01-01', '09:00'); d IN (DATE '2025-01-01', DATE '2025-01-02'); dt > STR_TO_DATE('2025', '%Y')
    CONVERT_TZ(dt, '+00:00', '-08:00'); GROUP_CONCAT(t ORDER BY d, t); ROW_NUMBER() OVER (PARTITION BY d ORDER BY t)`),
  ...lines(`
    SELECT * FROM slot WHERE d = '2025-01-01' AND t BETWEEN '09:00' AND '11:00' ORDER BY d, t
    SELECT * FROM slot UNION SELECT * FROM slot
    SELECT DATE(event.t) AS v, slot.t FROM slot JOIN event USING (id)
    SELECT TIME(dt) AS dt FROM slot WHERE DATE(dt) = '2025-01-01'
    SELECT * FROM opening; SELECT at FROM shifted; SELECT id, hr, day, shown FROM shift; SELECT hr FROM shifts`),
];
const STEADY_ON = { "8.4": [], mariadb: ["SELECT id, expires FROM coupon", "SELECT n FROM price"] };

describe.each(["8.4", "mariadb"] as const)("on %s", (flavor) => {
  let mysql: MysqlServer;
  let root: Connection;
  beforeAll(async () => {
    mysql = await startMysql({ flavor });
    root = await mysql.connect({ dateStrings: true });
    await root.query(flavor === "mariadb" ? `${SCHEMA}; ${MARIADB_SCHEMA}` : SCHEMA);
  });
  afterAll(() => mysql.stop());

  async function differsBetweenDays(sql: string): Promise<boolean> {
    const on = async (seconds: number): Promise<string> => {
      await root.query(`SET timestamp = ${seconds}`);
      return JSON.stringify((await root.query(sql))[0]);
    };
    return (await on(1_600_000_000)) !== (await on(1_812_345_678));
  }

  /** For each query, whether the listener caches it, and whether a configured cache takes it for volatile. */
  async function judge(queries: readonly string[], user = "root") {
    const file = writeConfig({
      mysql: { url: `mysql://${user}@${mysql.host}:${mysql.port}/db` },
      redis: { url: "redis://127.0.0.1" },
      caches: queries.map((query, at) => ({ name: `c${at}`, key: `c${at}`, query, watch: watchFor(query) })),
    });
    const config = loadConfig(file.path, {}).config as Config;
    file.remove();
    return withSession(connectorFor(config.mysql), 10_000, async (session) => {
      const catalog = await LiveCatalog.open(session);
      const verdicts = [];
      for (const cache of config.caches) {
        const { definition, problems } = await derive(cache, catalog);
        expect(definition, `${cache.query}: ${problems[0]?.message}`).toBeDefined();
        const listenerCaches = await isCachedByListener(cache.query ?? "", catalog);
        verdicts.push({ sql: cache.query, listenerCaches, volatile: definition?.volatile === true });
      }
      return verdicts;
    });
  }
  const asVolatile = (sql: string) => ({ sql, listenerCaches: false, volatile: true });

  test("a query whose result changes with the day is volatile, and the listener refuses it", async () => {
    const queries = [...MOVING, ...MOVING_ON[flavor], ...MOVING_IN_ROUTINES];
    for (const sql of queries) expect.soft(await differsBetweenDays(sql), sql).toBe(true);
    expect(await judge(queries)).toEqual(queries.map(asVolatile));
  });

  test("so is a query that depends on the zone tables, on a sequence or on one particular day", async () => {
    const queries = [...MOVING_UNSEEN, ...(flavor === "mariadb" ? ["SELECT * FROM ticket"] : [])];
    expect(await judge(queries)).toEqual(queries.map(asVolatile));
  });

  test.runIf(flavor !== "mariadb")("and one that calls a loadable function, even in a view or a routine", async () => {
    await mysql.sql(`USE db; CREATE FUNCTION service_release_locks RETURNS INT SONAME 'locking_service.so';
      CREATE VIEW loading AS SELECT service_release_locks('n') AS v FROM slot;
      CREATE FUNCTION by_loadable() RETURNS INT DETERMINISTIC RETURN service_release_locks('n')`);
    const queries = ["service_release_locks('n') AS v FROM slot", "v FROM loading", "by_loadable() AS v FROM slot"].map(
      (rest) => `SELECT ${rest}`,
    );
    expect(await judge(queries)).toEqual(queries.map(asVolatile));
  });

  test("ordinary uses of dates and times are still cached", async () => {
    const queries = [...STEADY, ...STEADY_ON[flavor]];
    for (const sql of queries) expect.soft(await differsBetweenDays(sql), sql).toBe(false);
    expect(await judge(queries)).toEqual(queries.map((sql) => ({ sql, listenerCaches: true, volatile: false })));
  });

  test("a stored function or a view is steady only if cachetail may read it", async () => {
    const queries = ["SELECT label(id) AS v FROM slot", "SELECT at FROM shifted"];
    expect((await judge(queries)).map(({ volatile }) => volatile)).toEqual([false, false]);
    expect(await judge(queries, "blind")).toEqual(queries.map(asVolatile));
  });
});

/** A query that the analysis cannot follow to its end needs a `watch`. */
function watchFor(query: string): object[] | undefined {
  const isObscure = /this_year|by_\w+\(|label|shifted|SYSTEM_TIME/.test(query);
  return isObscure ? [{ table: query.includes("price") ? "price" : "slot" }] : undefined;
}

async function isCachedByListener(sql: string, catalog: Catalog): Promise<boolean> {
  const { database, dialect } = catalog;
  const statement = readStatement(sql, database, dialect);
  if (statement.kind !== "select" || statement.refusal) return false;
  const parts = { catalog, never: [], isIndexed: async () => true };
  return Array.isArray(await needsOf({ text: statement.shape, database, dialect }, parts));
}
