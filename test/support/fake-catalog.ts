import type { CacheConfig } from "../../src/config/config.ts";
import { loadConfig } from "../../src/config/load.ts";
import { formatProblems } from "../../src/runtime/problem.ts";
import {
  type Catalog,
  type Column,
  type Relation,
  type Table,
  type Trigger,
  tableId,
  tablePattern,
} from "../../src/schema/table.ts";
import { valueTypeOf } from "../../src/schema/value-type.ts";
import { dialectOf } from "../../src/sql/dialect.ts";
import { type Settings, writeConfig } from "./cachetail.ts";

export interface FakeSchema {
  /** Each table's columns, as in `"id, name:varchar(20)"`. A column with no type is an INT. */
  readonly tables: Readonly<Record<string, string>>;
  readonly views?: Readonly<Record<string, { columns: string; sql: string }>>;
  readonly functions?: readonly string[];
  /** The CREATE TRIGGER statement of each table that has one. */
  readonly triggers?: Readonly<Record<string, string>>;
  readonly sqlMode?: string;
}

const DATABASE = "db";

/** A schema with no server behind it. It accepts every query, and cannot name a query's columns. */
export function fakeCatalog({ tables, views = {}, functions = [], triggers = {}, sqlMode = "" }: FakeSchema): Catalog {
  const dialect = dialectOf(sqlMode, "8.4.0");
  const relations: Relation[] = [
    ...Object.entries(tables).map(([name, columns]): Table => {
      return {
        kind: "table",
        database: DATABASE,
        name,
        engine: "InnoDB",
        columns: columnsOf(columns),
        foreignKeys: [],
      };
    }),
    ...Object.entries(views).map(([name, { columns, sql }]): Relation => {
      return { kind: "view", database: DATABASE, name, columns: columnsOf(columns), sql };
    }),
  ];
  return {
    database: DATABASE,
    timeZone: "+00:00",
    dialect,
    settings: {
      time_zone: "+00:00",
      sql_mode: sqlMode,
      div_precision_increment: "4",
      group_concat_max_len: "1024",
      lc_time_names: "en_US",
      default_week_format: "0",
      sql_select_limit: "18446744073709551615",
    },
    describe: async () => [],
    relation: async (name) => relations.find((relation) => tableId(relation) === tableId(name)),
    matching: async (pattern) =>
      relations.filter((each): each is Table => each.kind === "table" && tablePattern(pattern).test(tableId(each))),
    isFunction: async ({ name }) => functions.includes(name),
    routine: async () => undefined,
    sideEffects: async () => ({
      triggers: Object.entries(triggers).map(
        ([name, sql]): Trigger => ({ table: { database: DATABASE, name }, sql, dialect }),
      ),
      views: relations.filter(({ kind }) => kind === "view"),
    }),
  };
}

function columnsOf(list: string): Column[] {
  return list.split(", ").map((text, index) => {
    const [name = "", columnType = "int"] = text.split(":");
    const dataType = columnType.replace(/\(.*/, "");
    const [charset, collation] = /char|text/.test(dataType) ? ["utf8mb4", "utf8mb4_0900_ai_ci"] : [null, null];
    const type = valueTypeOf({ dataType, columnType, charset, collation }, 0);
    return { name, index, dataType, columnType, type, generated: false };
  });
}

/** The caches as the config reader gives them. */
export function cachesOf(caches: readonly Settings[]): readonly CacheConfig[] {
  const file = writeConfig({
    mysql: { url: `mysql://u@127.0.0.1/${DATABASE}` },
    redis: { url: "redis://127.0.0.1" },
    caches,
  });
  const { config, problems } = loadConfig(file.path, {});
  file.remove();
  if (!config) throw new Error(formatProblems(problems));
  return config.caches;
}
