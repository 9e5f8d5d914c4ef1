import { fileURLToPath } from "node:url";
import { ROWS as SYSBENCH_ROWS } from "../sql/sysbench.ts";

/** A stretch of steady load, which is left to settle and then measured. */
export interface Phase {
  /** Set if the row has several phases. */
  readonly name?: string;
  /** For sysbench. */
  readonly options: readonly string[];
  /** Added to `options`, these leave out reads and keep every write. */
  readonly withoutReads: readonly string[];
  /** At least 90% of the operations only read, and most reads repeat. */
  readonly mustSave: boolean;
}

/** It starts with new tables and a new cachetail. */
export interface Row {
  readonly name: string;
  /** The options with which sysbench creates the tables. */
  readonly tables: readonly string[];
  readonly phases: readonly Phase[];
}

interface Mix {
  readonly writePercent: number;
  readonly mustSave?: true;
  readonly name?: string;
}

const PLAY = fileURLToPath(new URL("play.lua", import.meta.url));

/** One row under autocommit, and one in which each operation is a REPEATABLE READ transaction. */
function own(name: string, mixes: readonly Mix[], workload = name): Row[] {
  const tables = [PLAY, `--workload=${workload}`];
  return ["autocommit", "transactions"].map((mode) => ({
    name: `${name}/${mode}`,
    tables,
    phases: mixes.map(({ writePercent, mustSave = false, ...named }) => ({
      ...named,
      options: [...tables, `--write-percent=${writePercent}`, `--transactions=${mode === "autocommit" ? "off" : "on"}`],
      withoutReads: ["--skip-reads=on"],
      mustSave,
    })),
  }));
}

/** As sysbench ships it: prepared statements, in transactions. */
function stock(name: string): Row {
  const options = [name, `--table-size=${SYSBENCH_ROWS}`];
  const withoutReads = ["--point-selects=0", "--range-selects=off"];
  return { name, tables: options, phases: [{ options, withoutReads, mustSave: false }] };
}

const CHANGING: readonly Mix[] = [
  { name: "read-mostly", writePercent: 5, mustSave: true },
  { name: "write-heavy", writePercent: 70 },
  { name: "read-mostly again", writePercent: 5, mustSave: true },
];

const ROWS: readonly Row[] = [
  ...own("wiki", [{ writePercent: 2, mustSave: true }]),
  ...own("catalogue", [{ writePercent: 5, mustSave: true }]),
  ...own("feed", [{ writePercent: 10, mustSave: true }]),
  ...own("auction", [{ writePercent: 35 }]),
  ...own("bank", [{ writePercent: 50 }]),
  ...own("key-value", [{ writePercent: 5 }]),
  ...own("orders", [{ writePercent: 92 }]),
  ...own("changing", CHANGING, "catalogue"),
  stock("oltp_read_write"),
  stock("oltp_write_only"),
];

/** Each item of the list is a row's name, or the part before or after its slash. */
export function chooseRows(list: string | undefined): readonly Row[] {
  if (!list) return ROWS;
  return list.split(",").flatMap((item) => {
    const wanted = item.trim();
    const rows = ROWS.filter(({ name }) => name === wanted || name.split("/").includes(wanted));
    if (rows.length > 0) return rows;
    const names = ROWS.map(({ name }) => name).join(", ");
    throw new Error(
      `MIXES_ROWS names "${wanted}". The rows are ${names}. Either half of a name picks all that have it.`,
    );
  });
}
