// A reply as an entry holds it: a line of decimal numbers, then MySQL's packets as they came. The numbers are its rows, its
// OFFSET, and the one or two places of its status flags. Those flags are changed to the ones of a session that has
// autocommit on and no transaction.

import { hash } from "node:crypto";
import { type Body, BYTES } from "../../../store/body.ts";
import type { BypassCause } from "../cache/bypass.ts";
import type { Reply } from "../conversation.ts";
import { FirstByte, HEADER_BYTES, OF_SESSION, Status } from "../protocol.ts";
import type { RowCounts } from "./look-back.ts";
import { payloadOffsets } from "./own-commands.ts";

/** It is part of each entry's name, so a release with another format has entries of its own. */
export const REPLY_FORMAT = 1;
export const MAX_STORED_BYTES = 1 << 20;
/** These tell of one run of the statement. */
const OF_ONE_RUN = Status.sessionStateChanged | Status.metadataChanged | Status.moreResults | Status.cursorExists;
/** Where the flags lie in an EOF packet, and in the OK that takes its place. */
const FLAGS_AT = 3;

export interface StoredReply extends RowCounts {
  /** With one character for each byte. */
  readonly packets: string;
}

/** Undefined if the reply may be stored. `offset` is undefined if the statement's OFFSET is not known. */
export function whyUnstorable(reply: Reply, offset: number | undefined): BypassCause | undefined {
  const { packets, rows, status = 0 } = reply;
  if (reply.failed) return "error";
  if (reply.warnings > 0) return "warning";
  if (!packets) return reply.bytes > MAX_STORED_BYTES ? "too-large" : "no-room";
  if (rows === undefined || status & OF_ONE_RUN) return "one-run";
  if (offset === undefined) return "unknown-offset";
  // Past the last row, nothing tells how many were skipped, which FOUND_ROWS() counts.
  return offset > 0 && rows === 0 ? "past-last-row" : undefined;
}

/** Changes the reply's packets. Undefined if the reply may not be stored. */
export function toStored(reply: Reply, offset: number | undefined): Body | undefined {
  const { packets, rows } = reply;
  if (!packets || whyUnstorable(reply, offset)) return undefined;
  const flagsAt = payloadOffsets(packets).flatMap((at) => (packets[at] === FirstByte.eof ? at + FLAGS_AT : []));
  return `${[rows, offset, ...flagsAt].join(" ")}\n${withFlags(packets, flagsAt, Status.autocommit)}`;
}

/**
 * The count of a stored reply's rows, and a hash of them. It is the same for all replies that MySQL may give from the same
 * data, as far as they have the same rows. `sql.observe` stores it in place of the reply.
 */
export function digestOf(body: Body, shape: string): Body {
  const { rows, packets } = fromStored(body, Status.autocommit);
  const starts = payloadOffsets(Buffer.from(packets, BYTES)).slice(-1 - rows);
  const texts = starts.slice(1).map((next, row) => packets.slice(starts[row], next - HEADER_BYTES));
  if (!/\bORDER BY\b/i.test(shape)) texts.sort();
  return `${rows} ${hash("sha256", JSON.stringify(texts), "base64url")}`;
}

export function rowCountOf(body: Body): number {
  return Number.parseInt(body, 10);
}

/** `status` has the flags that the session has after the statement. */
export function fromStored(body: Body, status: number): StoredReply {
  const rowsEnd = body.indexOf(" ");
  const offsetEnd = body.indexOf(" ", rowsEnd + 1);
  const headerEnd = body.indexOf("\n", offsetEnd);
  const rows = Number(body.slice(0, rowsEnd));
  const offset = Number(body.slice(rowsEnd + 1, offsetEnd));
  const packets = body.slice(headerEnd + 1);
  if ((status & OF_SESSION) === Status.autocommit) return { rows, offset, packets };
  const flagsAt = body
    .slice(offsetEnd + 1, headerEnd)
    .split(" ")
    .map(Number);
  return { rows, offset, packets: withFlags(Buffer.from(packets, BYTES), flagsAt, status) };
}

function withFlags(packets: Buffer, flagsAt: readonly number[], status: number): string {
  for (const at of flagsAt)
    packets.writeUInt16LE((packets.readUInt16LE(at) & ~(OF_SESSION | Status.queryWasSlow)) | (status & OF_SESSION), at);
  return packets.toString(BYTES);
}
