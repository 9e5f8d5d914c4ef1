// Result sets of the text protocol. A column's definition is cut down to its name, since cachetail does not read it.
import type { Reply } from "../../src/listeners/mysql/conversation.ts";
import { frame } from "../../src/listeners/mysql/packets.ts";
import { FirstByte, HEADER_BYTES } from "../../src/listeners/mysql/protocol.ts";
import type { Cache } from "./shop.ts";

/** Where the status flags lie in an OK, and in an EOF. */
const STATUS_AT = 3;
const NO_RESULT = { warnings: 0, results: 1, rows: undefined, prepared: undefined, packets: undefined, bytes: 0 };

export const ERROR: Reply = { ...NO_RESULT, failed: true, status: undefined };

export function ok(status: number, warnings = 0): Reply {
  const packets = frame(Buffer.of(FirstByte.ok, 0, 0, status & 0xff, status >> 8, warnings, 0), 1);
  return { ...NO_RESULT, failed: false, status, warnings, packets, bytes: packets.length };
}

/** Every name and value is shorter than 251 bytes. */
export function resultSet(columns: readonly string[], rows: readonly (number | string)[][], status: number): Reply {
  const text = (value: number | string): string => String.fromCharCode(String(value).length) + value;
  const eof = String.fromCharCode(FirstByte.eof, 0, 0, status & 0xff, status >> 8);
  const head = [String.fromCharCode(columns.length), ...columns.map(text), eof];
  const payloads = [...head, ...rows.map((row) => row.map(text).join("")), eof];
  const packets = Buffer.concat(payloads.map((payload, index) => frame(Buffer.from(payload, "latin1"), index + 1)));
  return { ...ok(status), rows: rows.length, packets, bytes: packets.length };
}

/** The status flags with which a reply ends. */
export function statusIn(packets: Buffer): number {
  return (payloadsIn(packets).at(-1) as Buffer).readUInt16LE(STATUS_AT);
}

/** A result set in the form of `expectedJson`. */
export function jsonIn(packets: Buffer, cache: Cache): string | undefined {
  const rows = rowsIn(packets);
  return JSON.stringify(cache.settings.result === "rows" ? rows : rows[0]);
}

function payloadsIn(packets: Buffer): Buffer[] {
  const payloads: Buffer[] = [];
  for (let at = 0; at < packets.length; at += HEADER_BYTES + packets.readUIntLE(at, 3))
    payloads.push(packets.subarray(at + HEADER_BYTES, at + HEADER_BYTES + packets.readUIntLE(at, 3)));
  return payloads;
}

/** Reads a result set of integers. */
function rowsIn(packets: Buffer): Record<string, number>[] {
  const payloads = payloadsIn(packets);
  const count = payloads[0]?.[0] ?? 0;
  const columns = payloads.slice(1, 1 + count).flatMap(textsIn);
  return payloads
    .slice(count + 2, -1)
    .map((row) => Object.fromEntries(textsIn(row).map((text, index) => [columns[index], Number(text)])));
}

function textsIn(payload: Buffer): string[] {
  const texts: string[] = [];
  for (let at = 0; at < payload.length; at += 1 + payload.readUInt8(at))
    texts.push(payload.toString("latin1", at + 1, at + 1 + payload.readUInt8(at)));
  return texts;
}
