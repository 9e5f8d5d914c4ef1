// The accounts between which clients move money. In every state of the database, their balances have the same sum.
import type { Chance } from "./chance.ts";
import {
  type Cache,
  type Data,
  FIRST_DATA,
  type Row,
  type RowChange,
  type Select,
  type Write,
  withChange,
} from "./shop.ts";

const ACCOUNTS = FIRST_DATA.account.rows.map(({ id }) => id);
const ABSENT_ACCOUNT = 99;
const MOST_MOVED = 1000;
export const ALL_MONEY = FIRST_DATA.account.rows.reduce((sum, { balance = 0 }) => sum + balance, 0);

function selectOf(cache: Cache, values: readonly number[]): Select {
  const sql = cache.settings.query.replace(":id", values.join());
  return { sql, cache, values, tables: ["account"], shops: undefined };
}

const BALANCE: Cache = {
  settings: { name: "balance", key: "balance:{id}", query: "SELECT id, balance FROM account WHERE id = :id" },
  columns: ["id", "balance"],
  keys: ACCOUNTS.map((id) => [id]),
  select: (data, [id]) => data.account.rows.filter((row) => row.id === id).map((row) => [row.id, row.balance ?? 0]),
};

export const BALANCES: readonly Select[] = BALANCE.keys.map((values) => selectOf(BALANCE, values));
export const ABSENT_BALANCE = selectOf(BALANCE, [ABSENT_ACCOUNT]);

function impossible(name: string, column: string, rows: number[][]): Select {
  const query = `SELECT ${column} AS n FROM account WHERE 1 = 0`;
  return selectOf({ settings: { name, key: name, query }, columns: ["n"], keys: [[]], select: () => rows }, []);
}

/** MySQL answers these two without reading the table, and so opens no snapshot for them. */
export const NO_ROWS = impossible("nothing", "id", []);
export const COUNT_OF_NOTHING = impossible("count", "COUNT(*)", [[0]]);

/** The two statements that move some money from one account to another. */
export function randomTransfer(chance: Chance): string[] {
  const from = chance.pick(ACCOUNTS);
  const to = chance.pick(ACCOUNTS.filter((id) => id !== from));
  const amount = 1 + chance.below(MOST_MOVED);
  return [
    `UPDATE account SET balance = balance - ${amount} WHERE id = ${from}`,
    `UPDATE account SET balance = balance + ${amount} WHERE id = ${to}`,
  ];
}

/** What the statements of transfers do to the data. Any other statement is skipped. */
export function transferred(data: Data, statements: readonly string[]): Write & { kind: "rows" } {
  const changes: RowChange[] = [];
  let result = data;
  for (const sql of statements) {
    const [, sign, amount, id] = /^UPDATE account .* ([-+]) (\d+) WHERE id = (\d+)$/.exec(sql) ?? [];
    if (id === undefined) continue;
    const before = result.account.rows.find((row) => row.id === Number(id)) as Row;
    const after = { ...before, balance: (before.balance ?? 0) + Number(`${sign}${amount}`) };
    const change: RowChange = { table: "account", before, after };
    changes.push(change);
    result = withChange(result, change);
  }
  return { kind: "rows", changes, result };
}
