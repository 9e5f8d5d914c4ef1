import { NotPrimary, type Pool } from "../drivers/mysql/pool.ts";
import type { Session } from "../drivers/mysql/session.ts";
import type { Tenant } from "../runtime/semaphore.ts";
import type { Place } from "./checkpoint.ts";
import { withoutOwners } from "./gtids.ts";
import { MARIADB_APPLIED, readReplication } from "./replication.ts";

/** An Aurora reader has only `innodb_read_only` set. */
const READ_ONLY_SETTINGS = "@@global.read_only AS readOnly, @@global.innodb_read_only AS innodbReadOnly";

type ReadOnlyRow = Record<"readOnly" | "innodbReadOnly", string | number>;

function takesWrites({ readOnly, innodbReadOnly }: ReadOnlyRow): boolean {
  return [readOnly, innodbReadOnly].every((value) => ["0", "OFF"].includes(String(value)));
}

export class BinlogOff extends Error {}

/** The end of the binlog. It covers every commit that was acknowledged before it was asked for. */
export interface Head extends Place {
  readonly writable: boolean;
  readonly durable: boolean;
  /** How far the server has applied replicated writes that it does not log. Undefined if the user may not ask. */
  readonly unlogged?: string;
}

export interface BinlogStatus {
  readonly File: string;
  readonly Position: string | number;
  readonly Binlog_Do_DB: string;
  readonly Binlog_Ignore_DB: string;
}

export async function readBinlogStatus(session: Session): Promise<BinlogStatus> {
  const [major = 0, minor = 0] = session.version.split(".").map(Number);
  const renamed = !session.mariadb && major * 100 + minor >= 802;
  const [status] = await session.query<BinlogStatus>(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS");
  if (!status) throw new BinlogOff("MySQL's binlog is turned off");
  return status;
}

/** All of the head that a user with no replication grant may ask for. */
export async function readServer(session: Session): Promise<Head> {
  const gtids = session.mariadb ? "NULL" : "IF(@@global.gtid_mode = 'ON', @@global.gtid_executed, NULL)";
  const row = await session.one<ReadOnlyRow & { gtids: string | null; unlogged: string | null; durable: string }>(
    `SELECT ${gtids} AS gtids, ${READ_ONLY_SETTINGS}, ${session.mariadb ? MARIADB_APPLIED : "NULL"} AS unlogged,
       @@global.sync_binlog = 1 AND @@global.innodb_flush_log_at_trx_commit = 1 AS durable`,
  );
  return {
    server: session.identity,
    gtids: row.gtids?.replaceAll("\n", ""),
    file: "",
    offset: 0,
    writable: takesWrites(row),
    unlogged: row.unlogged ?? (await readReplication(session))?.applied,
    durable: Number(row.durable) === 1,
  };
}

/** With GTIDs, `file` is left empty unless `withFile` asks for it, which saves a round trip. */
export async function readHead(session: Session, withFile = false): Promise<Head> {
  const head = await readServer(session);
  if (head.gtids !== undefined && !withFile) return head;
  const status = await readBinlogStatus(session);
  return { ...head, file: status.File, offset: Number(status.Position) };
}

/**
 * A place that contains every commit that is visible, in one statement. The binlog has a commit before it is visible, but
 * `gtid_executed` only afterwards, so the GTIDs that are still owned are read first.
 */
export async function readVisibleEnd(session: Session, byGtids: boolean): Promise<Place> {
  const server = session.identity;
  if (!byGtids) {
    const status = await readBinlogStatus(session);
    return { server, file: status.File, offset: Number(status.Position) };
  }
  const { gtids } = await session.one<{ gtids: string }>(
    "SELECT CONCAT_WS(',', NULLIF(@@global.gtid_owned, ''), @@global.gtid_executed) AS gtids",
  );
  return { server, gtids: withoutOwners(gtids), file: "", offset: 0 };
}

export async function requireWritable(session: Session): Promise<void> {
  if (takesWrites(await session.one<ReadOnlyRow>(`SELECT ${READ_ONLY_SETTINGS}`))) return;
  session.close();
  throw new NotPrimary("MySQL is read-only, so it is not the primary");
}

/** For an answer that no checkpoint vouches for, so that the server itself must: a demoted primary has old rows. */
export function usePrimary<T>(pool: Pool, work: (session: Session) => Promise<T>, tenant?: Tenant): Promise<T> {
  return pool.use(async (session) => {
    await requireWritable(session);
    return work(session);
  }, tenant);
}

export function writable(head: Head): Head {
  if (head.writable) return head;
  throw new NotPrimary("MySQL is read-only, so it is not the primary");
}

export function hasFilters(status: BinlogStatus): boolean {
  return status.Binlog_Do_DB !== "" || status.Binlog_Ignore_DB !== "";
}
