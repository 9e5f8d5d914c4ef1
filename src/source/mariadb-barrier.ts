// MariaDB tells which place in the binlog a new snapshot would see. A commit sets that place as it becomes visible. But a
// rotation sets it too, and so does the checkpoint event that follows one, even past a commit that is still under way:
//   writer   logs price 12, which fills the file, and waits for a replica
//   MariaDB  starts a new file, and gives its start as the snapshot's place
//   tailer   finds that place past the commit, and deletes the entry
//   proxy    reads price 10 and stores it

import type { Session } from "../drivers/mysql/session.ts";
import type { Clock } from "../runtime/clock.ts";
import { contains, type Place } from "./checkpoint.ts";
import { readHead } from "./head.ts";

const LOOK_SQL = `SHOW STATUS WHERE Variable_name IN ('Binlog_snapshot_file', 'Binlog_snapshot_position',
  'Binlog_group_commits', 'Rpl_semi_sync_master_wait_sessions')`;
/**
 * Unless it waits for a replica, a commit that is in the binlog has only a mutex left to take. It has done so by the time
 * that MariaDB has answered this many looks, a millisecond apart.
 */
export const QUIET_LOOKS = 100;
/** The size of a checkpoint event, apart from the name of its file. */
const CHECKPOINT_EVENT_BYTES = 27;

/** Whether nothing but a commit can have made this the snapshot's place. */
export type IsSetByCommit = (snapshot: Place) => boolean;

interface Look {
  readonly snapshot: Place;
  /** How many groups of commits have become visible. */
  readonly groups: number;
  /** Whether a commit waits for a replica before it becomes visible. */
  readonly waitsForReplica: boolean;
}

/** The binlog's end at each session's last barrier. While it has not moved, a further barrier has nothing to wait for. */
const visibleEnds = new WeakMap<Session, Place>();

/** Waits until all that is in the binlog now is visible. Gives false if that takes too long. */
export async function waitForSnapshot(
  session: Session,
  isSetByCommit: IsSetByCommit,
  waitMs: number,
  clock: Clock,
): Promise<boolean> {
  const head = await readHead(session);
  const visibleEnd = visibleEnds.get(session);
  if (visibleEnd && visibleEnd.file === head.file && visibleEnd.offset === head.offset) return true;

  const deadline = clock.now() + waitMs;
  const first = await look(session, head);
  let quietLooks = 0;
  // Only one group at a time can be logged and not yet visible. So once any group ends, all up to the head have.
  for (let last = first; last.groups <= first.groups; last = await look(session, head)) {
    const isQuiet = reaches(last.snapshot, head) && !last.waitsForReplica;
    quietLooks = isQuiet ? quietLooks + 1 : 0;
    if ((isQuiet && isSetByCommit(last.snapshot)) || quietLooks === QUIET_LOOKS) break;
    if (clock.now() > deadline) return false;
    await clock.pause(1);
  }
  visibleEnds.set(session, head);
  return true;
}

/**
 * An XA COMMIT becomes visible just after its group has ended, and is listed as prepared until then. The ids are as the
 * binlog spells them. The wait is short, since a new transaction may have been prepared under the same id.
 */
export async function waitForXaCommits(session: Session, xids: readonly string[], clock: Clock): Promise<void> {
  const awaited = new Set(xids.map((xid) => xid.replace(/^X'(\w*)',X'(\w*)'.*/, "$1$2").toLowerCase()));
  for (let looks = 0; awaited.size > 0 && looks < QUIET_LOOKS; looks++) {
    if (looks > 0) await clock.pause(1);
    const rows = await session.query<{ data: Buffer }>("XA RECOVER");
    const prepared = new Set(rows.map(({ data }) => data.toString("hex")));
    for (const xid of awaited) if (!prepared.has(xid)) awaited.delete(xid);
  }
}

async function look(session: Session, { server }: Place): Promise<Look> {
  const rows = await session.query<{ Variable_name: string; Value: string }>(LOOK_SQL);
  const status = Object.fromEntries(rows.map((row) => [row.Variable_name, row.Value]));
  return {
    snapshot: { server, file: status.Binlog_snapshot_file ?? "", offset: Number(status.Binlog_snapshot_position) },
    groups: Number(status.Binlog_group_commits ?? 0),
    waitsForReplica: Number(status.Rpl_semi_sync_master_wait_sessions) > 0 && (await waitsBeforeCommit(session)),
  };
}

async function waitsBeforeCommit(session: Session): Promise<boolean> {
  const { point } = await session.one<{ point: string }>("SELECT @@global.rpl_semi_sync_master_wait_point AS point");
  return point === "AFTER_SYNC";
}

/**
 * A commit that ends after a checkpoint event was logged sets the place back to before that event, where it stays until
 * the next commit. A transaction is longer than such an event, so none can lie in that gap.
 */
function reaches(snapshot: Place, head: Place): boolean {
  return contains({ ...snapshot, offset: snapshot.offset + CHECKPOINT_EVENT_BYTES + head.file.length }, head);
}
