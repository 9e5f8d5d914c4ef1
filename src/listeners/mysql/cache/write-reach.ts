import { LRUCache } from "lru-cache";
import { LiveCatalog } from "../../../database/catalog.ts";
import { readPartitionedTables } from "../../../database/partitions.ts";
import { type KeyColumn, readKeyColumns } from "../../../database/primary-keys.ts";
import { onlyReads, type RoutineName } from "../../../database/reading-routines.ts";
import { readCallingViews } from "../../../database/views.ts";
import type { Gate } from "../../../read/gate.ts";
import { definitionMark, EVERYTHING, type Marked, type Marks, rowMarks, SCHEMA } from "../../../read/marks/marks.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import { messageOf } from "../../../runtime/problem.ts";
import { Writes } from "../../../schema/statements/writes.ts";
import { type TableName, tableId } from "../../../schema/table.ts";
import { fromUtf8, isAscii } from "../../../sql/byte-text.ts";
import type { Literal } from "../../../sql/literals.ts";
import { quoteName } from "../../../sql/tokens.ts";
import { integersOf } from "../../../sql/written-rows.ts";
import type { ClientStatement, Leads, WriteStatement } from "../statements/kinds.ts";
import type { UseSchemaSession } from "./analyst.ts";
import { SCHEMA_DEFINITION, schemaVersionIn } from "./shape.ts";

const MAX_DATABASES = 1000;
const MAX_TABLES_PER_DATABASE = 10_000;
const MAX_ROUTINES_PER_DATABASE = 1000;
/** A database whose triggers could not be read is tried again after this long, since a grant may have come. */
const RETRY_MS = 10_000;

/** What a statement can do, through triggers, views and stored functions too. */
export interface Reach {
  /** The marks for the rows that it can change. */
  readonly tables: Marked;
  /** Whether it may run a trigger or a function, which can set the session's variables and create temporary tables. */
  readonly runsStoredCode: boolean;
}

export const NOTHING: Reach = { tables: [], runsStoredCode: false };
export const ANYTHING: Reach = { tables: [EVERYTHING], runsStoredCode: true };
const SESSION_ONLY: Reach = { tables: [], runsStoredCode: true };

/** The triggers, views and routines of one database. */
interface Known {
  /** The version of the schema before they were read. */
  readonly schemaVersion: string;
  readonly writes: Writes;
  /** Undefined if cachetail's user may not see the database. */
  readonly callingViews: ReadonlySet<string> | undefined;
  readonly keyColumns: ReadonlyMap<string, readonly KeyColumn[]>;
  readonly partitioned: ReadonlySet<string>;
  readonly byTable: Map<string, Reach>;
  /** Whether each routine that has been called only reads. */
  readonly routines: Map<string, boolean>;
}

interface Database {
  asked: { readonly schemaVersion: string; readonly at: number };
  known: Known | undefined;
}

export interface WriteReachParts {
  readonly gate: Gate;
  readonly marks: Marks;
  readonly useSession: UseSchemaSession;
  readonly clock: Clock;
  readonly log: Log;
}

/** Tells what a statement can do beyond what its text says. A read looks to cascades itself. */
export class WriteReach {
  readonly #parts: WriteReachParts;
  readonly #databases = new LRUCache<string, Database>({ max: MAX_DATABASES });

  constructor(parts: WriteReachParts) {
    this.#parts = parts;
  }

  /**
   * It never waits. `database` is the session's, with one character for each byte. With the literals of a write's
   * parameters, it may tell single rows.
   */
  of(statement: ClientStatement, database: string | undefined, params?: readonly (readonly Literal[])[]): Reach {
    switch (statement.kind) {
      case "select":
      case "inspect":
      case "call":
        return this.#ofReading(statement, database);
      case "write": {
        const reading = this.#ofReading({ sources: statement.sources, calls: [] }, database);
        if (!statement.table || reading !== NOTHING || !this.#onlyRead(statement.calls, database)) return ANYTHING;
        const reach = this.#ofWriting(statement.table);
        if (statement.calls.length > 0) return { tables: reach.tables, runsStoredCode: true };
        const rows = params && !reach.runsStoredCode ? this.#rowsOf(statement, statement.table, params) : undefined;
        return rows ? { tables: rows, runsStoredCode: false } : reach;
      }
      case "define":
        // CREATE TABLE ... SELECT may call a function.
        return statement.tables || statement.isAboutAccounts ? NOTHING : SESSION_ONLY;
      case "opaque":
        return ANYTHING;
      default:
        return NOTHING;
    }
  }

  /** Has a database's triggers read before its first write, which would otherwise mark everything. */
  prepareFor(database: string): void {
    this.#known(fromUtf8(database));
  }

  /** False while that is not known. */
  isUnpartitioned({ database, name }: TableName): boolean {
    return this.#current(database)?.partitioned.has(name) === false;
  }

  /** Until the triggers are known, a write reaches everything. */
  #ofWriting(table: TableName): Reach {
    const known = this.#current(table.database);
    if (!known) return ANYTHING;
    const reach = known.byTable.get(table.name) ?? reachOf(table, known.writes);
    if (known.byTable.size < MAX_TABLES_PER_DATABASE) known.byTable.set(table.name, reach);
    return reach;
  }

  /** The marks for the only rows that a write can change, if it states a column of its table's primary key. */
  #rowsOf(
    { stated, inserts }: WriteStatement,
    table: TableName,
    params: readonly (readonly Literal[])[],
  ): Marked | undefined {
    const { gate, marks, clock } = this.#parts;
    const id = tableId(table);
    if (marks.markedUntil(definitionMark(id), clock.now()) >= gate.verifiedAsOf(SCHEMA_DEFINITION, 0)) return undefined;
    const keyColumns = this.#databases.get(table.database)?.known?.keyColumns.get(table.name) ?? [];
    for (const { name, position = -1, largest } of keyColumns) {
      const indexes = stated.get(name) ?? stated.get(position);
      const values = indexes && integersOf(indexes.flatMap((index) => params[index] ?? []));
      // MySQL may store another value in place of 0, and of a value that does not fit.
      if (values && (!inserts || values.every((value) => BigInt(value) > 0n && BigInt(value) <= largest)))
        return rowMarks(id, name, values);
    }
    return undefined;
  }

  /**
   * A view can call a function. While the views are not known, the session is checked afterwards, but nothing is marked:
   * that would make every SELECT a write.
   */
  #ofReading({ sources, calls }: Leads, sessionDatabase = ""): Reach {
    if (!this.#onlyRead(calls, sessionDatabase)) return ANYTHING;
    const schemaVersion = sources.length > 0 ? this.#schemaVersion() : undefined;
    let reach = calls.length > 0 ? SESSION_ONLY : NOTHING;
    for (const { database = sessionDatabase, name } of sources) {
      const known = this.#known(fromUtf8(database));
      if (known?.callingViews?.has(fromUtf8(name).toLowerCase())) return ANYTHING;
      if (!known?.callingViews || known.schemaVersion !== schemaVersion) reach = SESSION_ONLY;
    }
    return reach;
  }

  /** A routine counts as one that writes until its body has been read, which its first call starts. */
  #onlyRead(calls: Leads["calls"], sessionDatabase = ""): boolean {
    const verdicts = calls.map(({ kind, database = sessionDatabase, name }) => {
      const known = this.#current(fromUtf8(database));
      if (!known?.callingViews || !isAscii(database + name)) return false;
      const key = `${kind} ${name}`;
      if (!known.routines.has(key))
        void this.#readRoutine({ kind, database, name }, key, known.routines, known.callingViews);
      return known.routines.get(key) === true;
    });
    return !verdicts.includes(false);
  }

  async #readRoutine(
    routine: RoutineName,
    key: string,
    verdicts: Known["routines"],
    callingViews: ReadonlySet<string>,
  ): Promise<void> {
    const { useSession, log } = this.#parts;
    if (verdicts.size >= MAX_ROUTINES_PER_DATABASE) return;
    verdicts.set(key, false);
    try {
      verdicts.set(
        key,
        await useSession(async (session) => onlyReads(routine, await LiveCatalog.open(session), callingViews)),
      );
    } catch (error) {
      log.warn("could not read the schema", { error: messageOf(error) });
    }
  }

  /** A token that any DDL changes. Undefined while there may be DDL that the tailer has not handled. */
  #schemaVersion(): string | undefined {
    const { gate, marks, clock } = this.#parts;
    const now = clock.now();
    if (marks.markedUntil(SCHEMA, now) >= gate.verifiedAsOf(SCHEMA_DEFINITION, 0)) return undefined;
    return gate.trustedGeneration(SCHEMA_DEFINITION, 0, now);
  }

  /** The reading of the database, unless DDL may have come since. */
  #current(name: string): Known | undefined {
    const known = this.#known(name);
    return known?.schemaVersion === this.#schemaVersion() ? known : undefined;
  }

  /** The last reading of the database, however old. If the tailer has seen DDL since, a new one is started. */
  #known(name: string): Known | undefined {
    const schemaVersion = schemaVersionIn(this.#parts.gate);
    const database = this.#databases.get(name);
    if (schemaVersion === undefined) return database?.known;
    const asked = { schemaVersion, at: this.#parts.clock.now() };
    const isComplete = database?.known?.schemaVersion === schemaVersion && database.known.writes.informed;
    if (database?.asked.schemaVersion !== schemaVersion || (!isComplete && asked.at - database.asked.at > RETRY_MS))
      void this.#read(name, { asked, known: database?.known });
    return database?.known;
  }

  async #read(name: string, database: Database): Promise<void> {
    const { useSession, log } = this.#parts;
    this.#databases.set(name, database);
    try {
      database.known = await useSession(async (session) => ({
        schemaVersion: database.asked.schemaVersion,
        writes: await Writes.read([name], await LiveCatalog.open(session)),
        callingViews: await readCallingViews(session, name),
        keyColumns: await readKeyColumns(session, name),
        partitioned: await readPartitionedTables(session, name),
        byTable: new Map(),
        routines: new Map(),
      }));
    } catch (error) {
      log.warn("could not read the schema", { error: messageOf(error) });
    }
  }
}

function reachOf(table: TableName, writes: Writes): Reach {
  const { database } = table;
  const sql = quoteName(table.name);
  const tables = writes.tablesOf({ kind: "statement", sql, database, databases: undefined, backslashEscapes: true });
  return tables ? { tables: tables.map(tableId), runsStoredCode: writes.hasTrigger(table) } : ANYTHING;
}
