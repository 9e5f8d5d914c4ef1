/** A column of each type, with two values. `key` is false for one that cannot give a key. */
const COLUMNS: [type: string, first: string, second: string, key?: false][] = [
  ["TINYINT", "-128", "127"],
  ["BOOLEAN", "5", "0"],
  ["SMALLINT UNSIGNED", "65535", "0"],
  ["MEDIUMINT", "-8388608", "1"],
  ["INT UNSIGNED", "4294967295", "1"],
  ["INT(5) ZEROFILL", "42", "7"],
  ["BIGINT", "-9223372036854775808", "9007199254740993"],
  ["BIGINT UNSIGNED", "18446744073709551615", "9223372036854775809"],
  ["DECIMAL(30,4)", "-12345678901234567890.5", "0.0001"],
  ["DECIMAL(5,0)", "1234", "-128"],
  ["BIT(1)", "1", "0"],
  ["BIT(12)", "2049", "3"],
  ["YEAR", "1901", "2155"],
  ["DATE", "'1969-12-31'", "'9999-12-31'"],
  ["TIME", "'-838:59:59'", "'23:00:01'"],
  ["TIME(6)", "'-00:00:01.000001'", "'100:00:00.5'"],
  ["DATETIME", "'1000-01-01 00:00:00'", "'2024-02-29 23:59:59'"],
  ["DATETIME(3)", "'1969-12-31 23:59:59.5'", "'2024-01-01 00:00:00.001'"],
  ["DATETIME(6)", "'1969-12-31 23:59:59.000001'", "'9999-12-31 23:59:59.999999'"],
  ["TIMESTAMP(3) NULL", "'2024-01-31 20:00:00.25'", "'2038-01-01 00:00:00'"],
  ["CHAR(5)", "'a b'", "''"],
  ["VARCHAR(20)", "'面馆 🍜 '", "'\"\\\\'"],
  ["VARCHAR(5) CHARSET latin1", "'é€'", "'x'"],
  ["VARCHAR(5) CHARSET gbk", "'茶'", "'x'"],
  ["TEXT", "'long'", "'null'"],
  ["ENUM('2', 'b', 'c d')", "'2'", "'c d'"],
  ["BINARY(4)", "X'00ff'", "X'01020304'"],
  ["VARBINARY(4)", "X'ff00'", "X'80'"],
  ["BLOB", "X'c328'", "X'00'"],
  ["FLOAT", "5.17", "1", false],
  ["DOUBLE", "-0.1", "2", false],
  ["SET('a', 'b', 'c')", "'a,c'", "''", false],
  [
    "JSON",
    `'{"a": [1, -70000, 9007199254740993, 18446744073709551615, 1.0, 0.5, null, true], "面": {"": "\\\\n"}}'`,
    "JSON_ARRAY(1.50, DATE '2024-01-31', TIME '-01:02:03.5', TIMESTAMP '2024-01-31 08:00:00', X'ff', REPEAT('x', 70000), 70000)",
    false,
  ],
  ["POINT", "POINT(1, 2)", "POINT(3, 4)", false],
];

export const TYPES = COLUMNS.map(([type, , , key = true], index) => ({ name: `c${index}`, type, key }));
export const TYPES_SCHEMA = `CREATE TABLE types (id INT PRIMARY KEY, ${TYPES.map(({ name, type }) => `${name} ${type}`).join()})`;

/** A row with the first values, which gets the second, then a new id; and a row of NULLs, which is deleted. */
export const TYPES_CHANGES = `
  SET time_zone = '+08:00';
  INSERT INTO types VALUES (1, ${COLUMNS.map(([, first]) => first).join()});
  UPDATE types SET ${COLUMNS.map(([, , second], index) => `c${index} = ${second}`).join()};
  UPDATE types SET id = 2;
  INSERT INTO types (id) VALUES (3);
  DELETE FROM types WHERE id = 3`;

/** An app-owned cache on each column that can give a key. */
export const TYPES_CACHES = [{ name: "id" }, ...TYPES.filter(({ key }) => key)].map(({ name }) => ({
  name,
  key: `${name}:{${name}}`,
  secondDelete: false,
  watch: [{ table: "types" }],
}));
