import { afterAll, expect, test } from "vitest";
import { comparisonsIn } from "../../src/sql/comparisons.ts";
import { dialectOf } from "../../src/sql/dialect.ts";
import { parseStatement } from "../../src/sql/parse-query.ts";
import type { Block, Expression } from "../../src/sql/syntax.ts";
import { printExpression } from "../support/print-sql.ts";
import { randomConditions } from "../support/random-conditions.ts";
import { startMysql } from "../support/servers/mysql.ts";

const SEEDS = (process.env.CACHETAIL_TEST_SEEDS ?? "1").split(",");
const MODES = ["", "PIPES_AS_CONCAT,ANSI_QUOTES", "HIGH_NOT_PRECEDENCE"];
const CONDITIONS = 1000;
const SYNTAX_ERROR = 1064;
const OUT_OF_RANGE = 1690;

const mysql = await startMysql();
afterAll(() => mysql.stop());
await mysql.sql(`CREATE DATABASE fuzz; USE fuzz;
  CREATE TABLE v (n INT); INSERT INTO v VALUES (NULL), (0), (1), (2);
  CREATE TABLE t (a INT, b INT, c INT); INSERT INTO t SELECT x.n, y.n, z.n FROM v x, v y, v z`);

test.for(SEEDS.flatMap((seed) => MODES.map((mode) => ({ seed, mode }))))(
  "MySQL gives a random condition the value of its tree (seed $seed, sql_mode $mode)",
  async ({ seed, mode }) => {
    const connection = await mysql.connect();
    await connection.query(`USE fuzz; SET NAMES utf8mb4, sql_mode = '${mode}'`);
    /** The expression's value in every row, or undefined if MySQL refuses it. */
    const valuesOf = async (expression: string) => {
      try {
        const [rows] = await connection.query({
          sql: `SELECT ${expression.replaceAll(":p", "2")}\nFROM t`,
          rowsAsArray: true,
        });
        return (rows as unknown as unknown[][]).map(([value]) => (value === null ? null : Number(value)));
      } catch (error) {
        if (![SYNTAX_ERROR, OUT_OF_RANGE].includes((error as { errno: number }).errno)) throw error;
        return undefined;
      }
    };
    const [{ version = "" } = {}] = await mysql.sql<{ version?: string }>("SELECT VERSION() AS version");
    const dialect = dialectOf(mode, version);

    const tally = { compared: 0, opaque: 0, proofs: 0 };
    for (const text of randomConditions(`${seed} ${mode}`, CONDITIONS)) {
      const values = await valuesOf(text);
      if (!values) continue;
      const tree = (parseStatement(`SELECT 1 WHERE ${text}`, dialect).query.body as Block).where as Expression;

      for (const { left, right } of comparisonsIn(tree).filter(({ certain }) => certain)) {
        const equality = [left, right].map(printExpression).join(" = ");
        const equal = await valuesOf(equality);
        expect(
          values.filter((value, row) => value && !equal?.[row]),
          `${text} does not prove ${equality}`,
        ).toEqual([]);
        tally.proofs++;
      }
      const printed = printExpression(tree);
      if (printed.includes("<opaque")) {
        tally.opaque++;
      } else {
        expect(await valuesOf(printed), `${text} was read as ${printed}`).toEqual(values);
        tally.compared++;
      }
    }
    connection.destroy();
    expect(tally.compared).toBeGreaterThan(CONDITIONS / 2);
    expect(tally.opaque).toBeLessThan(CONDITIONS / 10);
    expect(tally.proofs).toBeGreaterThan(CONDITIONS / 20);
  },
);
