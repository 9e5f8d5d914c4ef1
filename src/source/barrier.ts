import { isRefusal } from "../drivers/mysql/errors.ts";
import { type Session } from "../drivers/mysql/session.ts";
import type { Clock } from "../runtime/clock.ts";
import { quoteName } from "../sql/tokens.ts";
import { withoutOwners } from "./gtids.ts";
import { type IsSetByCommit, waitForSnapshot } from "./mariadb-barrier.ts";

export const MARKER_TABLE = "cachetail_marker";
const CREATE_MARKER = `CREATE TABLE IF NOT EXISTS ${MARKER_TABLE} (id TINYINT PRIMARY KEY, n BIGINT NOT NULL) ENGINE=InnoDB`;
export const WRITE_MARKER = `INSERT INTO ${MARKER_TABLE} VALUES (1, 1) ON DUPLICATE KEY UPDATE n = n + 1`;

/** The write reads the row's counter, so it needs SELECT too. `account` is quoted already. */
export function markerGrant(database: string, account: string): string {
  return `GRANT CREATE, SELECT, INSERT, UPDATE ON ${quoteName(database, MARKER_TABLE)} TO ${account};`;
}

const NO_SUCH_TABLE = 1146;
const WAIT_SECONDS = 20;

/**
 * Waits until all that has been read from the binlog is visible to a new SELECT. MySQL sends a transaction to binlog
 * readers before it commits it, so without this:
 *   tailer  sees price 12, deletes the entry
 *   proxy   reads price 10 and stores it
 *   MySQL   commits price 12
 */
export async function barrier(
  session: Session,
  gtids: string | undefined,
  clock: Clock,
  isSetByCommit: IsSetByCommit = () => false,
): Promise<void> {
  if (gtids !== undefined) return waitForGtids(session, gtids);
  if (!session.mariadb) return commitMarker(session);
  if (!(await waitForSnapshot(session, isSetByCommit, WAIT_SECONDS * 1000, clock))) throw notCommitted();
}

async function waitForGtids(session: Session, gtids: string): Promise<void> {
  if (gtids !== "" && !(await hasGtidsWithin(session, gtids, WAIT_SECONDS * 1000))) throw notCommitted();
}

export async function hasGtidsWithin(session: Session, gtids: string, waitMs: number): Promise<boolean> {
  const sql = `SELECT WAIT_FOR_EXECUTED_GTID_SET(?, ${waitMs / 1000}) AS timedOut`;
  const { timedOut } = await session.one<{ timedOut: string | null }>(sql, [gtids]);
  return String(timedOut) === "0";
}

/** The GTIDs of the commits that have one, but are not yet in `gtid_executed`. */
export async function readCommitsUnderWay(session: Session): Promise<string> {
  const { owned } = await session.one<{ owned: string }>("SELECT @@global.gtid_owned AS owned");
  return withoutOwners(owned);
}

/** Waits until those commits are in `gtid_executed`. Says whether they got there in time. */
export async function waitForCommitsUnderWay(session: Session, waitMs: number): Promise<boolean> {
  const gtids = await readCommitsUnderWay(session);
  return gtids === "" || hasGtidsWithin(session, gtids, waitMs);
}

/**
 * Commits become visible in binlog order, so when the marker's returns, all before it are visible. That order is a
 * setting, which can change at any time. Without it the barrier fails, so the checkpoint waits and nothing is lost.
 */
async function commitMarker(session: Session): Promise<void> {
  await writeMarker(session);
  const { ordered } = await session.one<{ ordered: string }>("SELECT @@global.binlog_order_commits AS ordered");
  if (Number(ordered) === 1) return;
  throw new Error(
    "MySQL has binlog_order_commits=OFF, so with GTIDs off nothing tells when a change is visible. Set it to ON.",
  );
}

export async function writeMarker(session: Session): Promise<void> {
  try {
    await session.query(WRITE_MARKER);
  } catch (error) {
    if (!isRefusal(error) || error.errno !== NO_SUCH_TABLE) throw error;
    await session.query(CREATE_MARKER);
    await session.query(WRITE_MARKER);
  }
}

function notCommitted(): Error {
  return new Error(`A transaction in the binlog was still not committed after ${WAIT_SECONDS} s`);
}
