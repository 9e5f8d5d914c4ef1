import type { Session } from "../drivers/mysql/session.ts";
import { type Checkpoint, contains } from "./checkpoint.ts";
import type { Start } from "./feed.ts";
import { type Head, readHead, writable } from "./head.ts";
import type { BinlogHistory } from "./history.ts";

/** Where to start: at the stored checkpoint if this server's binlog really continues it, or else at the head. */
export async function findStart(history: BinlogHistory, session: Session, stored: Checkpoint | string): Promise<Start> {
  const head = writable(await readHead(session, true));
  let lost = typeof stored === "string" ? stored : undefined;
  if (typeof stored !== "string") {
    lost = whyForeign(stored, head) ?? (await history.whyRewritten(session, stored));
    if (!lost && stored.server.boot !== head.server.boot && !(await history.showsShutdown(stored)))
      lost = "MySQL restarted with no shutdown in its binlog, as after a crash or a restore";
    if (!lost) return { checkpoint: { ...stored, server: head.server, durable: head.durable } };
  }
  const { server, gtids, file, offset, durable } = head;
  return { checkpoint: { server, gtids, file, offset, durable, ...(await history.evidenceAt(head)) }, lost };
}

/** Why the server's history may not be the one in which the checkpoint was taken. */
export function whyForeign(stored: Checkpoint, head: Head): string | undefined {
  if (stored.server.id !== head.server.id) return "the checkpoint is another server's";
  if (stored.server.boot !== head.server.boot && !(stored.durable && head.durable)) {
    return "MySQL restarted without sync_binlog=1 and innodb_flush_log_at_trx_commit=1";
  }
  return contains(head, { ...stored, server: head.server })
    ? undefined
    : "the checkpoint is not in the source's history";
}
