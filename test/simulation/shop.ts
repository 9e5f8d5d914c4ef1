// The application that the simulation plays: its tables, its caches, and its writes.
import type { Chance } from "./chance.ts";

export const DATABASE = "db";

/** Every column is an INT. A column that a row lacks holds 0. */
export type Row = Readonly<Record<string, number>> & { readonly id: number };

export interface TableState {
  readonly columns: readonly string[];
  /** In the order of their ids. */
  readonly rows: readonly Row[];
}

export type TableName = "shop" | "kind" | "family" | "calm" | "account";

/** The whole database after one transaction. It never changes. */
export type Data = Readonly<Record<TableName, TableState>>;

export interface RowChange {
  readonly table: TableName;
  readonly before: Row | undefined;
  readonly after: Row | undefined;
}

export type Write =
  | { readonly kind: "rows"; readonly changes: readonly RowChange[]; readonly result: Data }
  | { readonly kind: "ddl"; readonly sql: string; readonly result: Data };

export interface Cache {
  readonly settings: { readonly name: string; readonly key: string; readonly query: string; readonly result?: "rows" };
  readonly columns: readonly string[];
  /** Its `invalidateEvery`. */
  readonly extraStalenessMs?: number;
  /** The parameters that readers ask for. */
  readonly keys: readonly (readonly number[])[];
  /** What the query gives. */
  select(data: Data, values: readonly number[]): number[][];
}

export const SHOPS = [1, 2, 3, 4, 5, 6];
export const KINDS = [1, 2, 3];
const FAMILIES = [1, 2];
const EXTRA = "extra";
const BULK_ROWS = 700;
const INVALIDATE_EVERY_MS = 700;

export const FIRST_DATA: Data = {
  shop: {
    columns: ["id", "kind_id", "score"],
    rows: [1, 2, 3, 4].map((id) => ({ id, kind_id: 1 + (id % 3), score: id })),
  },
  kind: {
    columns: ["id", "label", "family_id"],
    rows: KINDS.map((id) => ({ id, label: -id, family_id: 1 + (id % 2) })),
  },
  family: { columns: ["id", "motto"], rows: FAMILIES.map((id) => ({ id, motto: -id })) },
  calm: { columns: ["id"], rows: [{ id: 1 }] },
  account: { columns: ["id", "balance"], rows: [1, 2, 3, 4, 5, 6].map((id) => ({ id, balance: 10_000 })) },
};

/** On a table that nothing touches. */
export const CALM: Cache = {
  settings: { name: "calm", key: "calm:{id}", query: "SELECT id FROM calm WHERE id = :id" },
  columns: ["id"],
  keys: [[1]],
  select: () => [[1]],
};

const byId = (data: Data, [id]: readonly number[]): number[][] =>
  data.shop.rows.filter((row) => row.id === id).map((row) => [row.id, row.score ?? 0]);

const labelled = (data: Data, ids: readonly number[]): number[][] =>
  data.shop.rows
    .filter((row) => ids.includes(row.id))
    .flatMap((row) =>
      data.kind.rows.filter((kind) => kind.id === row.kind_id).map((kind) => [row.id, kind.label ?? 0]),
    );

export function shopsOfFamily({ shop, kind }: Data, family: number): Row[] {
  return shop.rows.filter(({ kind_id }) => kind.rows.some((row) => row.id === kind_id && row.family_id === family));
}

export const CACHES: readonly Cache[] = [
  {
    settings: { name: "shop", key: "shop:{id}", query: "SELECT id, score FROM shop WHERE id = :id", bloom: true },
    columns: ["id", "score"],
    keys: SHOPS.map((id) => [id]),
    select: byId,
  },
  {
    settings: {
      name: "hot",
      key: "hot:{id}",
      query: "SELECT id, score AS heat FROM shop WHERE id = :id",
      ttl: "1s",
      logicalExpiry: true,
      lock: "lock:hot:{id}",
    },
    columns: ["id", "heat"],
    keys: [[1], [2]],
    select: byId,
  },
  {
    // `from` picks a variant inside the kind's entry, and a row removes only the variants that hold it.
    settings: {
      name: "page",
      key: "page:{kind}:{from}",
      query: "SELECT id, score FROM shop WHERE kind_id = :kind AND id >= :from ORDER BY id",
      result: "rows",
    },
    columns: ["id", "score"],
    keys: KINDS.flatMap((kind) => [1, 4].map((from) => [kind, from])),
    select: (data, [kind, from = 0]) =>
      data.shop.rows.filter((row) => row.kind_id === kind && row.id >= from).map((row) => [row.id, row.score ?? 0]),
  },
  {
    // A change to a kind needs a lookup for its shops.
    settings: {
      name: "labelled",
      key: "labelled:{id}",
      query: "SELECT shop.id, kind.label FROM shop JOIN kind ON kind.id = shop.kind_id WHERE shop.id = :id",
    },
    columns: ["id", "label"],
    keys: SHOPS.map((id) => [id]),
    select: labelled,
  },
  {
    // The lookup for a family goes through the kinds, whose own changes need a lookup.
    settings: {
      name: "chained",
      key: "chained:{id}",
      query:
        "SELECT shop.id, family.motto FROM shop JOIN kind ON kind.id = shop.kind_id JOIN family ON family.id = kind.family_id WHERE shop.id = :id",
    },
    columns: ["id", "motto"],
    keys: SHOPS.map((id) => [id]),
    select: (data, [id]) =>
      data.family.rows.flatMap((family) =>
        shopsOfFamily(data, family.id)
          .filter((shop) => shop.id === id)
          .map((shop) => [shop.id, family.motto ?? 0]),
      ),
  },
  {
    // Its entries share guards, which a change to a kind reaches through a lookup.
    settings: {
      name: "pair",
      key: "pair:{a}:{b}",
      query:
        "SELECT shop.id, kind.label FROM shop JOIN kind ON kind.id = shop.kind_id WHERE shop.id IN (:a, :b) ORDER BY shop.id",
      result: "rows",
    },
    columns: ["id", "label"],
    keys: [
      [1, 2],
      [2, 3],
      [3, 6],
    ],
    select: labelled,
  },
  {
    settings: {
      name: "span",
      key: "span:{from}:{to}",
      query: "SELECT id, score FROM shop WHERE id BETWEEN :from AND :to AND kind_id < 3 ORDER BY id",
      result: "rows",
      ttl: "1s",
      logicalExpiry: true,
    },
    columns: ["id", "score"],
    keys: [
      [1, 3],
      [3, 4],
      [4, 7],
    ],
    select: (data, [from = 0, to = 0]) =>
      data.shop.rows
        .filter(({ id, kind_id = 0 }) => id >= from && id <= to && kind_id < 3)
        .map((row) => [row.id, row.score ?? 0]),
  },
  {
    settings: {
      name: "slow",
      key: "slow:{id}",
      query: "SELECT shop.id, kind.label AS late FROM shop JOIN kind ON kind.id = shop.kind_id WHERE shop.id = :id",
      invalidateEvery: `${INVALIDATE_EVERY_MS}ms`,
    },
    extraStalenessMs: INVALIDATE_EVERY_MS,
    columns: ["id", "late"],
    keys: [[1], [2]],
    select: labelled,
  },
  CALM,
] as Cache[];

/** One of the caches' queries with its parameters filled in, as a client sends it to the MySQL listener. */
export interface Select {
  readonly sql: string;
  readonly cache: Cache;
  readonly values: readonly number[];
  readonly tables: readonly TableName[];
  /** The only shops that it can read. Undefined unless it states their keys. */
  readonly shops: readonly number[] | undefined;
}

export const SELECTS: readonly Select[] = CACHES.filter(({ settings }) => !/^(hot|slow)$/.test(settings.name)).flatMap(
  (cache) =>
    cache.keys.map((values) => {
      const unused = [...values];
      const sql = cache.settings.query.replaceAll(/:\w+/g, () => String(unused.shift()));
      const tables = [...sql.matchAll(/(?:FROM|JOIN) (\w+)/g)].map(([, table]) => table as TableName);
      const shops = /WHERE (shop\.)?id (=|IN) /.test(sql) ? values : undefined;
      return { sql, cache, values, tables, shops };
    }),
);

/** By this, half of the writes to a kind through the MySQL listener change a shop too. */
export const TRIGGER = {
  name: "restock",
  table: "kind",
  sql: "CREATE TRIGGER restock AFTER UPDATE ON kind FOR EACH ROW UPDATE shop SET score = NEW.label WHERE id = NEW.id",
};

/** What a client sends for one write to whole tables. The model of MySQL reads only the tables from it, and draws the rows. */
export function randomStatements(chance: Chance): string[] {
  const [shop, kind] = ["UPDATE shop SET score = score + 1", "UPDATE kind SET label = label + 1"];
  if (chance.happens(0.01)) return ["TRUNCATE shop"];
  return chance.pick([[shop], [shop], [kind], ["BEGIN", shop, "COMMIT"], ["BEGIN", kind, shop, "COMMIT"]]);
}

/** The JSON that a read must give, or undefined for "no such row". */
export function expectedJson(cache: Cache, data: Data, values: readonly number[]): string | undefined {
  const rows = cache
    .select(data, values)
    .map((row) => Object.fromEntries(cache.columns.map((name, index) => [name, row[index]])));
  return JSON.stringify(cache.settings.result === "rows" ? rows : rows[0]);
}

/**
 * A transaction of one to three rows, or of one row of each of `tables`. `version` is a number that no earlier write has
 * used.
 */
export function randomRows(data: Data, version: number, chance: Chance, tables?: readonly TableName[]): Write {
  const changes: RowChange[] = [];
  let result = data;
  for (let left = tables?.length ?? (chance.happens(0.8) ? 1 : 2 + chance.below(2)); left > 0; left--) {
    const table =
      tables?.at(-left) ?? (chance.happens(0.3) ? chance.pick<TableName>(["kind", "kind", "family"]) : "shop");
    const change = randomChange(result, table, version * 4 + left, chance);
    result = withChange(result, change);
    changes.push(change);
  }
  return { kind: "rows", changes, result };
}

/**
 * Three writes, to be made in this order: to a shop's family, to its kind, and to the shop. The second and the third each
 * take the shop out of reach of the lookup for the one before.
 */
export function unravelling(data: Data, chance: Chance): ((data: Data, version: number) => Write)[] {
  const shop = chance.pick<Row | undefined>(data.shop.rows);
  const kind = data.kind.rows.find(({ id }) => id === shop?.kind_id);
  if (!shop || !kind) return [];
  const other = (ids: readonly number[], id: number | undefined): number =>
    chance.pick(ids.filter((one) => one !== id));
  const update =
    (table: TableName, id: number | undefined, set: (version: number) => Record<string, number>) =>
    (now: Data, version: number): Write => {
      const before = now[table].rows.find((row) => row.id === id);
      if (!before) return randomRows(now, version, chance);
      const change = { table, before, after: { ...before, ...set(version * 4) } };
      return { kind: "rows", changes: [change], result: withChange(now, change) };
    };
  return [
    update("family", kind.family_id, (motto) => ({ motto })),
    update("kind", kind.id, () => ({ family_id: other(FAMILIES, kind.family_id) })),
    update("shop", shop.id, () => ({ kind_id: other(KINDS, kind.id) })),
  ];
}

export function withChange(data: Data, { table, before, after }: RowChange): Data {
  const { columns, rows } = data[table];
  const changed = [...rows.filter((row) => row !== before), ...(after ? [after] : [])];
  return { ...data, [table]: { columns, rows: changed.sort((one, other) => one.id - other.id) } };
}

/**
 * A transaction like those of `randomRows`, among updates of many shops that nobody reads, and that the model therefore does not keep. Each version has
 * other shops. The keys of equal ones would merge in a batch, and the tailer would never fall behind.
 */
export function bulkRows(data: Data, version: number, chance: Chance): Write {
  const write = randomRows(data, version, chance);
  const unread = Array.from({ length: BULK_ROWS }, (_, index): RowChange => {
    const before = { id: 1000 + version * BULK_ROWS + index, kind_id: 1000, score: 0 };
    return { table: "shop", before, after: { ...before, score: version + 1 } };
  });
  return write.kind === "rows" ? { ...write, changes: [...unread, ...write.changes] } : write;
}

function randomChange(data: Data, table: TableName, version: number, chance: Chance): RowChange {
  if (table === "kind") {
    const before = chance.pick(data.kind.rows);
    const family_id = chance.happens(0.3) ? chance.pick(FAMILIES) : (before.family_id ?? 0);
    return { table: "kind", before, after: { ...before, label: version, family_id } };
  }
  if (table === "family") {
    const before = chance.pick(data.family.rows);
    return { table: "family", before, after: { ...before, motto: version } };
  }
  const id = chance.pick(SHOPS);
  const before = data.shop.rows.find((row) => row.id === id);
  if (!before) return { table: "shop", before, after: { id, kind_id: chance.pick(KINDS), score: version } };
  if (chance.happens(0.1)) return { table: "shop", before, after: undefined };
  const after = chance.happens(0.4) ? { ...before, kind_id: chance.pick(KINDS) } : { ...before, score: version };
  return { table: "shop", before, after };
}

export function truncateShops(data: Data): Write {
  return { kind: "ddl", sql: "TRUNCATE shop", result: { ...data, shop: { ...data.shop, rows: [] } } };
}

/** Empties the shops, or adds, moves or drops a column that no query uses, which shifts the others in the binlog. */
export function randomDdl(data: Data, chance: Chance): Write {
  if (chance.happens(0.2)) return truncateShops(data);
  const table = chance.pick<TableName>(["shop", "kind"]);
  const { columns, rows } = data[table];
  const alter = (clause: string, changed: readonly string[]): Write => ({
    kind: "ddl",
    sql: `ALTER TABLE ${table} ${clause}`,
    result: { ...data, [table]: { columns: changed, rows } },
  });
  const others = columns.filter((name) => name !== EXTRA);
  const verb = columns.includes(EXTRA) ? "MODIFY" : "ADD";
  if (verb === "MODIFY" && chance.happens(0.5)) return alter(`DROP COLUMN ${EXTRA}`, others);
  const at = chance.below(others.length + 1);
  const place = at === 0 ? "FIRST" : `AFTER ${others[at - 1]}`;
  return alter(`${verb} COLUMN ${EXTRA} INT ${place}`, others.toSpliced(at, 0, EXTRA));
}
