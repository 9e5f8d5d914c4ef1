import type { Reply } from "./conversation.ts";
import { payloadLength, readOk } from "./packets.ts";
import { MalformedPacket, PayloadReader } from "./payload.ts";
import { Capability, Com, FirstByte, FULL_PAYLOAD_BYTES, HEADER_BYTES, Status } from "./protocol.ts";

/** Enough of a payload to hold the numbers of any OK. */
const HEAD_BYTES = 23;
/** The byte of COM_STMT_EXECUTE that follows the statement's id, and its bits that ask for a cursor. */
const EXECUTE_FLAGS_OFFSET = 5;
const CURSOR_FLAGS = 0b111;

/** What the next packet is. */
type Expected =
  "result" | "column" | "end-of-columns" | "row" | "listed-field" | "prepared" | "definition" | "text" | "nothing";

const FIRST_EXPECTED: ReadonlyMap<number | undefined, Expected> = new Map([
  [Com.stmtPrepare, "prepared"],
  [Com.stmtFetch, "row"],
  [Com.fieldList, "listed-field"],
  [Com.statistics, "text"],
  [Com.stmtClose, "nothing"],
  [Com.stmtSendLongData, "nothing"],
]);

/** Finds where the reply to one command ends, from no more than the first bytes of each packet. */
export class ReplyScanner {
  /** Set when MySQL asks for a file of the client's. Whoever sees to that clears it. */
  wantsFile = false;
  readonly #hasEofs: boolean;
  readonly #askedForCursor: boolean;
  readonly #sequenceShift: number;
  #expected: Expected;
  /** Of the packet that was last looked at. */
  #unseenBytes = 0;
  /** Whether the next packet is more of the last one's payload. */
  #continues = false;
  #definitionsLeft = 0;
  #failed = false;
  #status: number | undefined;
  #warnings = 0;
  #results = 0;
  #rows: number | undefined;
  #prepared: Reply["prepared"];

  /** `command` is the payload that MySQL was sent. `sequenceShift` is added to the number of each packet, in place. */
  constructor(command: Buffer, capabilities: number, sequenceShift = 0) {
    this.#expected = FIRST_EXPECTED.get(command[0]) ?? "result";
    this.#hasEofs = (capabilities & Capability.deprecateEof) === 0;
    this.#askedForCursor =
      command[0] === Com.stmtExecute && ((command[EXECUTE_FLAGS_OFFSET] ?? 0) & CURSOR_FLAGS) !== 0;
    this.#sequenceShift = sequenceShift;
    if (this.#expected === "row") this.#rows = 0;
  }

  get isDone(): boolean {
    return this.#expected === "nothing" && this.#unseenBytes === 0 && !this.#continues;
  }

  /**
   * Gives how many of these bytes are known to belong to the reply. The others must be given again, with those that
   * follow them. Throws `MalformedPacket` if they are no reply.
   */
  scan(bytes: Buffer): number {
    let offset = 0;
    for (;;) {
      const passed = Math.min(this.#unseenBytes, bytes.length - offset);
      offset += passed;
      this.#unseenBytes -= passed;
      if (this.isDone || bytes.length - offset < HEADER_BYTES) return offset;
      const length = payloadLength(bytes, offset);
      const start = offset + HEADER_BYTES;
      if (start + Math.min(length, HEAD_BYTES) > bytes.length) return offset;
      if (this.#sequenceShift !== 0) bytes[start - 1] = (bytes.readUInt8(start - 1) + this.#sequenceShift) & 0xff;
      if (!this.#continues) this.#look(bytes, start, length);
      this.#continues = length === FULL_PAYLOAD_BYTES;
      this.#unseenBytes = HEADER_BYTES + length;
    }
  }

  reply(packets: Buffer | undefined, bytes: number): Reply {
    return {
      bytes,
      failed: this.#failed,
      status: this.#status,
      warnings: this.#warnings,
      results: this.#results,
      rows: this.#rows,
      prepared: this.#prepared,
      packets,
    };
  }

  #look(bytes: Buffer, start: number, length: number): void {
    const firstByte = length > 0 ? bytes[start] : undefined;
    // A row whose first value has 16 MB or more begins with the same byte as an EOF. Unlike an EOF, it fills its packet.
    const isEof = firstByte === FirstByte.eof && length < FULL_PAYLOAD_BYTES;
    if (firstByte === FirstByte.error) {
      this.#failed = true;
      this.#expected = "nothing";
      return;
    }
    switch (this.#expected) {
      case "result":
        if (firstByte === FirstByte.ok || isEof) this.#endResult(head(bytes, start, length));
        else if (firstByte === FirstByte.localFile) this.wantsFile = true;
        else this.#beginColumns(head(bytes, start, length));
        return;
      case "column":
        if (--this.#definitionsLeft === 0) this.#expected = this.#hasEofs ? "end-of-columns" : "row";
        return;
      case "end-of-columns":
        if (!isEof) throw new MalformedPacket("A result has no EOF after its columns.");
        return this.#endColumns(head(bytes, start, length));
      case "row":
        if (isEof) this.#endResult(head(bytes, start, length));
        else this.#rows = (this.#rows ?? 0) + 1;
        return;
      case "listed-field":
        if (isEof) this.#endResult(head(bytes, start, length));
        return;
      case "prepared":
        return this.#beginDefinitions(head(bytes, start, length));
      case "definition":
        if (isEof) this.#status = readOk(head(bytes, start, length)).status;
        if (--this.#definitionsLeft === 0) this.#expected = "nothing";
        return;
      default:
        this.#expected = "nothing";
    }
  }

  #beginColumns(payload: Buffer): void {
    this.#definitionsLeft = new PayloadReader(payload).lengthEncoded();
    this.#rows = 0;
    this.#expected = "column";
  }

  /** With a cursor, the rows come only when they are fetched. */
  #endColumns(eof: Buffer): void {
    const { status } = readOk(eof);
    // A procedure's own cursor sets the flag too, in results whose rows follow at once.
    const opensCursor = this.#askedForCursor && status & Status.cursorExists && !(status & Status.moreResults);
    if (opensCursor) this.#endResult(eof);
    else this.#expected = "row";
  }

  #endResult(ok: Buffer): void {
    const { status, warnings } = readOk(ok);
    this.#status = status;
    this.#warnings += warnings;
    this.#results++;
    this.#expected = status & Status.moreResults ? "result" : "nothing";
  }

  #beginDefinitions(ok: Buffer): void {
    const reader = new PayloadReader(ok, 1);
    const [id, columns, params] = [reader.u32(), reader.u16(), reader.u16()];
    reader.u8();
    this.#warnings = reader.atEnd ? 0 : reader.u16();
    this.#results = 1;
    this.#prepared = { id, params };
    const eofs = this.#hasEofs ? Math.sign(params) + Math.sign(columns) : 0;
    this.#definitionsLeft = params + columns + eofs;
    this.#expected = this.#definitionsLeft > 0 ? "definition" : "nothing";
  }
}

function head(bytes: Buffer, start: number, length: number): Buffer {
  return bytes.subarray(start, start + Math.min(length, HEAD_BYTES));
}
