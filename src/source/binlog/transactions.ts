import { LRUCache } from "lru-cache";
import { messageOf } from "../../runtime/problem.ts";
import type { Change, Transaction } from "../../schema/change.ts";
import { WRITE_MARKER } from "../barrier.ts";
import type { Checkpoint, Place } from "../checkpoint.ts";
import { Gtids } from "../gtids.ts";
import {
  type Gtid,
  isBegin,
  readCheckpointFile,
  readCommitTime,
  readGtid,
  readPayload,
  readQuery,
  readRotate,
  readTaggedGtid,
} from "./control-events.ts";
import { EventType, HARMLESS_EVENTS, HEADER_BYTES, header, sameBytes, TABLE_ID_BYTES } from "./event.ts";
import { PreparedTransactions } from "./prepared.ts";
import { ROWS_EVENTS, RowsEvent } from "./rows-event.ts";
import { TableMap } from "./table-map.ts";
import { TrailRecorder } from "./trail.ts";

/**
 * Where the reader is: `between` transactions, inside an `open` one, or inside an `xa` one, whose changes are held
 * back. In `announced`, a GTID event has come but no BEGIN, so a single statement such as DDL is the whole transaction.
 */
type Phase = "between" | "announced" | "open" | "xa";

const MARIADB_FLAGS_AT = HEADER_BYTES + 12;
const MARIADB_STANDALONE = 1;
const MARIADB_PREPARED_XA = 64;
const MAX_TABLE_MAPS = 10_000;

/** MariaDB logs no BEGIN. The flags of its GTID event say what kind of transaction follows. */
function phaseAfterMariadbGtid(event: Buffer): Phase {
  const flags = event.readUInt8(MARIADB_FLAGS_AT);
  if (flags & MARIADB_PREPARED_XA) return "xa";
  return flags & MARIADB_STANDALONE ? "announced" : "open";
}

/** Turns events into changes, and keeps the checkpoint at the end of the last whole transaction. */
export class Transactions {
  /** Changes read and not yet taken. */
  readonly changes: Change[] = [];
  /** The ids of the XA COMMITs that were read and not yet taken. */
  readonly xaCommits: string[] = [];
  /** The count of transactions begun. */
  count = 0;
  readonly #start: Checkpoint;
  readonly #gtids: Gtids | undefined;
  readonly #recorder: TrailRecorder;
  readonly #prepared = new PreparedTransactions();
  readonly #parsedMaps = new LRUCache<number, TableMap>({ max: MAX_TABLE_MAPS });
  #phase: Phase = "between";
  #gtid: Gtid | undefined;
  #xid = "";
  #transaction: Transaction = { id: "", committedAtMs: 0 };
  #file: Pick<Checkpoint, "file" | "fileStamp">;
  #offset: number;
  #nextFile: { file: string; offset: number } | undefined;
  /**
   * MariaDB completes a rotation a moment after it, with a checkpoint event that names the new file. This is the offset
   * after that event, and infinite until it is read. The file in which reading starts is assumed to have had it already.
   */
  #rotationEndsAt: number;

  constructor(start: Checkpoint) {
    this.#start = start;
    this.#gtids = start.gtids === undefined ? undefined : new Gtids(start.gtids);
    this.#file = { file: start.file, fileStamp: start.fileStamp };
    this.#offset = start.offset;
    this.#rotationEndsAt = start.offset;
    this.#recorder = new TrailRecorder(start.trail);
  }

  get checkpoint(): Checkpoint {
    const { trail } = this.#recorder;
    return { ...this.#start, ...this.#file, offset: this.#offset, gtids: this.#gtids?.toString(), trail };
  }

  /** The GTIDs of all transactions that have begun, including one that has not yet been read to its end. */
  get gtidsBegun(): string | undefined {
    const whole = this.#gtids?.toString();
    if (whole === undefined || !this.#gtid) return whole;
    const current = `${this.#gtid.source}:${this.#gtid.number}`;
    return whole === "" ? current : `${whole},${current}`;
  }

  /** On MariaDB: whether the place is known to lie after all events of its file's rotation. */
  isPastRotation({ file, offset }: Place): boolean {
    return file === this.#file.file && offset > this.#rotationEndsAt;
  }

  read(event: Buffer): void {
    const type = header.type(event);
    if (type === EventType.rotate) {
      this.#nextFile = readRotate(event);
      return;
    }
    if (type === EventType.format && this.#nextFile) {
      if (this.#nextFile.file === this.#file.file && header.timestamp(event) !== this.#file.fileStamp) {
        throw new Error(`${this.#file.file} is not the file that the checkpoint was taken in`);
      }
      this.#end();
      // A dump by GTIDs starts at the top of the checkpoint's file, and skips what was read. The offset must not go back.
      if (this.#nextFile.file !== this.#file.file) {
        this.#offset = this.#nextFile.offset;
        this.#rotationEndsAt = Number.POSITIVE_INFINITY;
      }
      this.#file = { file: this.#nextFile.file, fileStamp: header.timestamp(event) };
    } else {
      this.#recorder.add(this.#file.file, event);
      this.#interpret(event);
    }
    if (this.#phase === "between") this.#offset = Math.max(this.#offset, header.next(event));
  }

  #interpret(event: Buffer): void {
    const type = header.type(event);
    switch (type) {
      // A GTID that cannot be read throws: without it there is neither a barrier nor a checkpoint.
      case EventType.gtid:
        return this.#begin(event, "announced", readGtid(event));
      case EventType.taggedGtid:
        return this.#begin(event, "announced", readTaggedGtid(event));
      case EventType.anonymousGtid:
        if (this.#gtids) throw new Error("A transaction has no GTID, so gtid_mode was changed");
        return this.#begin(event, "announced");
      case EventType.mariadbGtid:
        return this.#begin(event, phaseAfterMariadbGtid(event));
      case EventType.mariadbCheckpoint:
        this.#rotationEndsAt =
          readCheckpointFile(event) === this.#file.file ? header.next(event) : Number.POSITIVE_INFINITY;
        return;
      case EventType.xid:
        return this.#end();
      case EventType.xaPrepare:
        this.#prepared.prepare(this.#xid);
        // The first byte is set for XA COMMIT ... ONE PHASE, which prepares and commits in this one event.
        if (event.readUInt8(HEADER_BYTES) !== 0) this.#release(this.#xid);
        return this.#end();
      default:
        try {
          if (!HARMLESS_EVENTS.has(type)) this.#readContent(type, event);
        } catch (error) {
          this.#unknown(`an event of type ${type} could not be read: ${messageOf(error)}`);
        }
    }
  }

  #readContent(type: number, event: Buffer): void {
    const operation = ROWS_EVENTS.get(type);
    if (operation) {
      const map = this.#parsedMaps.get(event.readUIntLE(HEADER_BYTES, TABLE_ID_BYTES));
      if (!map) throw new Error("no table map came before it");
      // A held event must not keep the whole network buffer around it alive.
      const own = this.#phase === "xa" ? Buffer.from(event) : event;
      this.#emit(new RowsEvent(own, operation, map, this.#transaction), event.length);
    } else if (type === EventType.tableMap) {
      this.#readTableMap(event);
    } else if (type === EventType.query || type === EventType.executeLoad) {
      this.#readStatement(event);
    } else if (type === EventType.payload) {
      const events = readPayload(event);
      if (events) for (const inner of events) this.#interpret(inner);
      else this.#unknown("a compressed transaction was too large to unpack");
    } else if (!header.isIgnorable(event)) {
      this.#unknown(`an event of type ${type}`);
    }
  }

  /** Table ids are reused after a restart or DDL, so a parsed map is kept only if all its bytes are the same. */
  #readTableMap(event: Buffer): void {
    const id = event.readUIntLE(HEADER_BYTES, TABLE_ID_BYTES);
    const known = this.#parsedMaps.get(id)?.event;
    const bodyBytes = event.length - HEADER_BYTES;
    if (known?.length === event.length && sameBytes(known, HEADER_BYTES, event, HEADER_BYTES, bodyBytes)) return;
    // Forget the old map first, so that rows are not read with it if the new one cannot be parsed.
    this.#parsedMaps.delete(id);
    this.#parsedMaps.set(id, new TableMap(Buffer.from(event)));
  }

  #readStatement(event: Buffer): void {
    if (isBegin(event)) {
      this.#phase = "open";
      return;
    }
    const statement = readQuery(event);
    const { sql } = statement;
    if (sql === undefined) return this.#unknown("a statement that is neither ASCII nor UTF-8");
    // A ROLLBACK ends a transaction as a COMMIT does. The rows before it are those that it could not undo, as in
    // MyISAM.
    if (sql === "COMMIT" || sql === "ROLLBACK") return this.#end();
    const [, verb, xid = ""] = /^XA (START|END|COMMIT|ROLLBACK) (\S+)/.exec(sql) ?? [];
    if (verb === "START" || verb === "END") {
      this.#phase = "xa";
      this.#xid = xid;
      return;
    }
    if (verb === "COMMIT") {
      this.xaCommits.push(xid);
      this.#release(xid);
    } else if (verb === "ROLLBACK") this.#prepared.release(xid);
    else if (sql !== WRITE_MARKER) this.#emit({ ...statement, sql, transaction: this.#transaction }, event.length);
    // CREATE TABLE ... SELECT is logged as a CREATE that ends in START TRANSACTION, and its rows follow.
    if (this.#phase === "announced" && sql.endsWith(" START TRANSACTION")) this.#phase = "open";
    if (this.#phase === "announced") this.#end();
  }

  #release(xid: string): void {
    for (const change of this.#prepared.release(xid)) this.changes.push(change);
  }

  #emit(change: Change, bytes: number): void {
    if (this.#phase === "xa") this.#prepared.hold(change, bytes);
    else this.changes.push(change);
  }

  #unknown(detail: string): void {
    this.#emit({ kind: "unknown", reason: "unknown-event", detail, transaction: this.#transaction }, detail.length);
    if (this.#phase === "announced") this.#end();
  }

  #begin(event: Buffer, phase: Phase, gtid?: Gtid): void {
    this.#end();
    this.#phase = phase;
    this.#gtid = gtid;
    this.count++;
    const id = gtid ? `${gtid.source}:${gtid.number}` : `${this.#file.file}:${this.#offset}`;
    this.#transaction = { id, committedAtMs: readCommitTime(event) };
  }

  #end(): void {
    if (this.#gtid) this.#gtids?.add(this.#gtid.source, this.#gtid.number);
    this.#gtid = undefined;
    this.#phase = "between";
  }
}
