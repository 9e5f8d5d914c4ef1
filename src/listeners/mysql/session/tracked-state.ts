// MySQL tells a client that tracks its session when a transaction that began with START has ended, even if transactions
// are not among what it tracks. A client whose transaction began without START must not hear of the listener's.

import { BYTES } from "../../../store/body.ts";
import { frame, payloadLength } from "../packets.ts";
import { PayloadReader } from "../payload.ts";
import { FirstByte, HEADER_BYTES, Status } from "../protocol.ts";

/** The item of an OK's tracked state that says "no transaction". */
const NO_TRANSACTION = "\x05\x09\x08________";
/** A shorter length takes one byte. */
const SHORT_LENGTHS = 251;

/** Gives the reply without that item. Any reply but a single OK that has it stays as it is. */
export function withoutTransactionEnd(reply: Buffer): Buffer {
  const isOneOk = reply[HEADER_BYTES] === FirstByte.ok && reply.length === HEADER_BYTES + payloadLength(reply);
  if (!isOneOk || !reply.includes(NO_TRANSACTION, 0, BYTES)) return reply;
  const payload = Buffer.from(reply.subarray(HEADER_BYTES));
  const reader = new PayloadReader(payload, 1);
  // The affected rows and the last insert id.
  reader.lengthEncoded();
  reader.lengthEncoded();
  const [statusAt, status] = [reader.offset, reader.u16()];
  reader.u16();
  const [infoAt, info] = [reader.offset, reader.bytes(reader.lengthEncoded())];
  const stateAt = reader.offset;
  if (!(status & Status.sessionStateChanged) || (payload[stateAt] ?? SHORT_LENGTHS) >= SHORT_LENGTHS) return reply;

  const rest = Buffer.from(payload.toString(BYTES, stateAt + 1).replace(NO_TRANSACTION, ""), BYTES);
  if (rest.length === 0) payload.writeUInt16LE(status & ~Status.sessionStateChanged, statusAt);
  const head = payload.subarray(0, rest.length > 0 || info.length > 0 ? stateAt : infoAt);
  const state = rest.length > 0 ? [Buffer.of(rest.length), rest] : [];
  return frame(Buffer.concat([head, ...state]), reply.readUInt8(HEADER_BYTES - 1));
}
