import type { MysqlConfig } from "../config/config.ts";
import type { Session } from "../mysql/session.ts";
import { Bell } from "../time/wait.ts";
import { Dump, isHistoryGone } from "./binlog/dump.ts";
import { EventType, header } from "./binlog/event.ts";
import { type Checkpoint, contains } from "./checkpoint.ts";
import type { Start } from "./feed.ts";
import { type Head, readHead, writable } from "./head.ts";

const FIRST_EVENT_OFFSET = 4;

/** Where to start: at the stored checkpoint if this server's binlog really continues it, or else at the head. */
export async function findStart(config: MysqlConfig, session: Session, stored: Checkpoint | string): Promise<Start> {
  const head = writable(await readHead(session, true));
  let lost = typeof stored === "string" ? stored : undefined;
  if (typeof stored !== "string") {
    lost = await whyUnusable(config, stored, head);
    if (!lost) return { checkpoint: { ...stored, server: head.server, durable: head.durable } };
  }
  const fileStamp = await readFileStamp(config, head.file);
  if (fileStamp === undefined) throw new Error(`MySQL would not send its newest binlog file, ${head.file}`);
  const { server, gtids, file, offset, durable } = head;
  return { checkpoint: { server, gtids, file, offset, fileStamp, durable }, lost };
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

async function whyUnusable(config: MysqlConfig, stored: Checkpoint, head: Head): Promise<string | undefined> {
  const foreign = whyForeign(stored, head);
  if (foreign) return foreign;
  if ((await readFileStamp(config, stored.file)) !== stored.fileStamp) return `${stored.file} was purged or reset`;
  return undefined;
}

/** When a binlog file was created, or undefined if it is gone. */
export async function readFileStamp(config: MysqlConfig, file: string): Promise<number | undefined> {
  const news = new Bell();
  const dump = new Dump(config, { file, offset: FIRST_EVENT_OFFSET }, () => news.ring());
  try {
    // The dump's own watchdog ends this loop if nothing comes.
    for (;;) {
      const event = dump.shift();
      if (!event) await news.wait(1000);
      else if (header.type(event) === EventType.format) return header.timestamp(event);
    }
  } catch (error) {
    if (isHistoryGone(error)) return undefined;
    throw error;
  } finally {
    dump.close();
  }
}
