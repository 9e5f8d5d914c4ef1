import fc from "fast-check";

/** Few values, so that rows meet often. */
export const VALUES = [1, 2, 3];
const TABLES = ["t0", "t1", "t2"];
const COLUMNS = ["id", "x", "y", "z"];

export const RANDOM_SCHEMA = `
  ${TABLES.map((name) => `CREATE TABLE ${name} (id INT PRIMARY KEY, x INT, y INT, z INT, unused INT);`).join("")}
  ${TABLES.map((name) => `INSERT INTO ${name} VALUES (1, 1, 2, 3, 0), (2, 1, 3, 2, 0), (3, 2, 1, 1, 0);`).join("")}
  CREATE VIEW joined AS SELECT a.id, a.x, b.y, b.z FROM t0 a LEFT JOIN t1 b ON b.id = a.y;
  CREATE VIEW grouped AS SELECT x AS id, x, MAX(y) AS y, COUNT(*) AS z FROM t2 GROUP BY x`;

const value = fc.constantFrom(...VALUES);
const table = fc.constantFrom(...TABLES);
const column = fc.constantFrom(...COLUMNS);
const often = <T>(usual: fc.Arbitrary<T>, ...rare: fc.Arbitrary<T>[]) =>
  fc.oneof({ weight: rare.length * 3, arbitrary: usual }, ...rare);
/** A template whose `${}` parts are drawn at random. */
const sql = (texts: TemplateStringsArray, ...parts: fc.Arbitrary<string | number>[]) =>
  fc.tuple(...parts).map((drawn) => String.raw(texts, ...drawn));

const source = often(
  table,
  fc.constantFrom("joined", "grouped"),
  sql`(SELECT id, ${column} AS x, y, z FROM ${table} WHERE ${column} <> ${value})`,
  sql`(SELECT id, x, y, z FROM ${table} ORDER BY z, id LIMIT 2)`,
  sql`(SELECT id, x, y, z FROM ${table} UNION ALL SELECT x, id, z, y FROM ${table})`,
);

function queryOver(count: number): fc.Arbitrary<string> {
  const field = (upTo: number) => sql`a${fc.nat(upTo)}.${column}`;
  const any = field(count - 1);
  const joins = Array.from({ length: count - 1 }, (_, n) => {
    const alias = fc.constant(`a${n + 1}`);
    const extra = often(fc.constant(""), sql` AND ${field(n + 1)} = :p`, sql` OR ${field(n + 1)} = ${value}`);
    const kind = fc.constantFrom("JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN");
    return sql` ${kind} ${source} ${alias} ON ${alias}.${column} = ${field(n)}${extra}`;
  });
  const from = fc.tuple(sql`${source} a0`, ...joins).map((parts) => parts.join(""));
  const key = often(
    sql`${any} = :p`,
    sql`${any} >= :p`,
    sql`${any} = :p OR ${any} = ${value}`,
    sql`NOT ${any} = :p`,
    sql`${any} IN (SELECT ${column} FROM ${table} s WHERE s.${column} = :p)`,
  );
  const filter = often(
    fc.constant(""),
    sql` AND ${any} > 1`,
    sql` AND ${any} IS NULL`,
    sql` AND NOT EXISTS (SELECT 1 FROM ${table} s WHERE s.${column} = ${any} AND s.z > 1)`,
    sql` AND ${any} <= (SELECT MAX(s.${column}) FROM ${table} s)`,
  );
  const body = sql`FROM ${from} WHERE ${key}${filter}`;
  return fc.oneof(
    sql`SELECT ${any} AS m, ${any} AS n ${body} ORDER BY 1, 2${fc.constantFrom("", " LIMIT 2")}`,
    sql`SELECT COUNT(*) AS m, SUM(${any}) AS n ${body}`,
    sql`SELECT ${any} AS m, MAX(${any}) AS n ${body} GROUP BY 1 ORDER BY 1`,
    sql`SELECT ${any} AS m, (SELECT COUNT(*) FROM ${table} s WHERE s.${column} = ${any}) AS n ${body} ORDER BY 1, 2`,
  );
}

/** Its one parameter is `:p`, and its rows come in a fixed order. */
export const randomQuery = fc.oneof(queryOver(1), queryOver(2), queryOver(2), queryOver(3));
export const primaryKeyQuery = sql`SELECT ${column} AS m, ${column} AS n FROM ${table} WHERE id = :p`;

const cell = often<string | number>(value, fc.constant("NULL"));
const statement = fc.oneof(
  sql`REPLACE INTO ${table} VALUES (${value}, ${cell}, ${cell}, ${cell}, 0)`,
  sql`REPLACE INTO ${table} VALUES (${value}, ${cell}, ${cell}, ${cell}, 0)`,
  sql`UPDATE ${table} SET ${fc.constantFrom("x", "y", "z", "unused")} = ${cell} WHERE ${column} = ${value}`,
  sql`UPDATE IGNORE ${table} SET id = ${value} WHERE id = ${value}`,
  sql`DELETE FROM ${table} WHERE id = ${value}`,
);

export const randomTransaction = sql`BEGIN; ${fc
  .array(statement, { minLength: 1, maxLength: 3 })
  .map((statements) => statements.join("; "))}; ${often(fc.constant("COMMIT"), fc.constant("ROLLBACK"))}`;
