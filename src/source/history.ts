import { crc32 } from "node:zlib";
import { isHistoryGone } from "../drivers/mysql/binlog-stream.ts";
import type { Connector } from "../drivers/mysql/connector.ts";
import type { Session } from "../drivers/mysql/session.ts";
import type { Clock } from "../runtime/clock.ts";
import { Signal } from "../runtime/signal.ts";
import { EventType, header } from "./binlog/event.ts";
import { belongsInTrail, TRAIL_BYTES, TrailRecorder } from "./binlog/trail.ts";
import type { Checkpoint, Place, Trail } from "./checkpoint.ts";

const FIRST_EVENT_OFFSET = 4;
const READ_LIMIT_MS = 60_000;
/** A backlog that takes longer than this to look through costs less to flush. */
const SHUTDOWN_SEARCH_MS = 10_000;

interface BinlogFile {
  readonly Log_name: string;
  readonly File_size: string | number;
}

/** Reads old parts of the binlog, to tell whether it is still the one in which a checkpoint was taken. */
export class BinlogHistory {
  readonly #mysql: Connector;
  readonly #clock: Clock;

  constructor(mysql: Connector, clock: Clock) {
    this.#mysql = mysql;
    this.#clock = clock;
  }

  /**
   * Why the server's binlog is not the one in which the checkpoint was taken. A server that is restored from a copy of
   * its disk keeps its identity, and hands out the GTIDs, file names and offsets that it lost a second time:
   *   MySQL   is copied, then commits "lost" as GTID 10, which a proxy caches
   *   MySQL   is restored, then commits "new" as GTID 10
   *   tailer  resumes after GTID 10, so "lost" stays and "new" is never seen
   */
  async whyRewritten(session: Session, stored: Checkpoint): Promise<string | undefined> {
    const files = await session.query<BinlogFile>("SHOW BINARY LOGS");
    const sizeOf = (name: string): number => Number(files.find((file) => file.Log_name === name)?.File_size ?? -1);
    if ((await this.fileStamp(stored.file)) !== stored.fileStamp) return `${stored.file} was purged or reset`;

    const restored = (file: string): string => `${file} lacks changes that were read from it, as after a restore`;
    if (sizeOf(stored.file) < stored.offset) return restored(stored.file);
    const next = files[files.findIndex((file) => file.Log_name === stored.file) + 1];
    if (stored.gtids && next && !(await loggedBefore(session, stored.gtids, next.Log_name)))
      return restored(stored.file);

    // After a rotation the trail is still in the earlier file, which may have been purged since.
    const { trail } = stored;
    if (!trail || sizeOf(trail.file) < 0) return undefined;
    return sizeOf(trail.file) >= trail.to && (await this.#holdsTrail(trail)) ? undefined : restored(trail.file);
  }

  /**
   * Whether the run of the server in which the checkpoint was taken ended with a shutdown. If it did not, the binlog looks
   * the same after a crash as after a restore that removed only commits which the tailer had yet to read:
   *   MySQL   is copied while it runs, then commits "lost"
   *   proxy   caches "lost", and the tailer stops before it has read that commit
   *   MySQL   is restored, and still has all that the tailer read
   */
  async showsShutdown({ server, file, offset }: Checkpoint): Promise<boolean> {
    let expectsNewFile = true;
    try {
      for await (const event of this.#events(file, offset, SHUTDOWN_SEARCH_MS)) {
        const type = header.type(event);
        // The shutdown of an earlier run says nothing about this one, and can fall in the second in which this one began.
        if (type === EventType.stop) return header.timestamp(event) > server.boot;
        if (type === EventType.rotate && header.next(event) > 0) expectsNewFile = true;
        if (type !== EventType.format) continue;
        if (!expectsNewFile) return false;
        expectsNewFile = false;
      }
    } catch (error) {
      if (!isHistoryGone(error)) throw error;
    }
    return false;
  }

  /** When a binlog file was created, or undefined if it is gone. */
  fileStamp(file: string): Promise<number | undefined> {
    return this.#readEvents(file, FIRST_EVENT_OFFSET, 0, () => {});
  }

  /**
   * What identifies the history before the head, for a checkpoint that starts there. Only a short file gives a trail,
   * because events can be found only by reading from the start.
   */
  async evidenceAt({ file, offset }: Place): Promise<Pick<Checkpoint, "fileStamp" | "trail">> {
    const recorder = new TrailRecorder(undefined);
    const to = offset <= 2 * TRAIL_BYTES ? offset : 0;
    const fileStamp = await this.#readEvents(file, FIRST_EVENT_OFFSET, to, (event) => recorder.add(file, event));
    if (fileStamp === undefined) throw new Error(`MySQL would not send its newest binlog file, ${file}`);
    return { fileStamp, trail: recorder.trail };
  }

  async #holdsTrail({ file, from, to, crc }: Trail): Promise<boolean> {
    let found = 0;
    const stamp = await this.#readEvents(file, from, to, (event) => {
      if (belongsInTrail(event)) found = crc32(event, found);
    });
    return stamp !== undefined && found === crc;
  }

  /** Hands over the events between two offsets of a file. Gives the file's stamp, or undefined if MySQL cannot send them. */
  async #readEvents(
    file: string,
    from: number,
    to: number,
    onEvent: (event: Buffer) => void,
  ): Promise<number | undefined> {
    let stamp: number | undefined;
    try {
      for await (const event of this.#events(file, from, READ_LIMIT_MS)) {
        if (header.type(event) === EventType.format) {
          // A second one begins the next file, so this file ends before `to`.
          if (stamp !== undefined) return undefined;
          stamp = header.timestamp(event);
        }
        if (stamp === undefined) continue;
        onEvent(event);
        if (header.next(event) >= to) return stamp;
      }
    } catch (error) {
      if (isHistoryGone(error)) return undefined;
      throw error;
    }
    throw new Error(`MySQL did not send ${file} up to offset ${to} within ${READ_LIMIT_MS} ms`);
  }

  /** The events from an offset on, through later files too, until the time is up. */
  async *#events(file: string, offset: number, limitMs: number): AsyncGenerator<Buffer> {
    const news = new Signal(this.#clock);
    const stream = this.#mysql.openBinlog({ file, offset }, () => news.notify());
    const deadline = this.#clock.now() + limitMs;
    try {
      while (this.#clock.now() < deadline) {
        const event = stream.shift();
        if (event) yield event;
        else await news.wait(1000);
      }
    } finally {
      stream.close();
    }
  }
}

/**
 * A restored server starts a new file, which begins with a list of all earlier GTIDs. This check needs neither a trail
 * nor an exact offset, which a checkpoint of version 0.1 may both lack.
 */
async function loggedBefore(session: Session, gtids: string, file: string): Promise<boolean> {
  const events = await session.query<{ Event_type: string; Info: string }>(
    `SHOW BINLOG EVENTS IN '${file.replaceAll("'", "''")}' LIMIT 2`,
  );
  const earlier = events.find((event) => event.Event_type === "Previous_gtids")?.Info ?? "";
  const { logged } = await session.one<{ logged: string | number }>(
    "SELECT GTID_SUBSET(GTID_SUBTRACT(?, @@global.gtid_purged), ?) AS logged",
    [gtids, earlier],
  );
  return Number(logged) === 1;
}
