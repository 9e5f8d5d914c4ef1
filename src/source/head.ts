import { NotPrimary, type Pool } from "../mysql/pool.ts";
import type { Session } from "../mysql/session.ts";
import type { Place } from "./checkpoint.ts";

/** The end of the binlog. It covers every commit that was acknowledged before it was asked for. */
export interface Head extends Place {
  readonly writable: boolean;
  readonly durable: boolean;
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
  if (!status) throw new Error("MySQL's binlog is turned off");
  return status;
}

/** All of the head that a user with no replication grant may ask for. */
export async function readServer(session: Session): Promise<Head> {
  const gtids = session.mariadb ? "NULL" : "IF(@@global.gtid_mode = 'ON', @@global.gtid_executed, NULL)";
  const row = await session.one<{ gtids: string | null; readOnly: string; durable: string }>(
    `SELECT ${gtids} AS gtids, @@global.read_only AS readOnly,
       @@global.sync_binlog = 1 AND @@global.innodb_flush_log_at_trx_commit = 1 AS durable`,
  );
  return {
    server: session.identity,
    gtids: row.gtids?.replaceAll("\n", ""),
    file: "",
    offset: 0,
    writable: Number(row.readOnly) === 0,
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

export async function requireWritable(session: Session): Promise<void> {
  const { readOnly } = await session.one<{ readOnly: string }>("SELECT @@global.read_only AS readOnly");
  if (Number(readOnly) === 0) return;
  session.close();
  throw new NotPrimary("MySQL is read-only, so it is not the primary");
}

/** For an answer that no checkpoint vouches for, so that the server itself must: a demoted primary has old rows. */
export function usePrimary<T>(pool: Pool, work: (session: Session) => Promise<T>): Promise<T> {
  return pool.use(async (session) => {
    await requireWritable(session);
    return work(session);
  });
}

export function writable(head: Head): Head {
  if (head.writable) return head;
  throw new NotPrimary("MySQL is read-only, so it is not the primary");
}
