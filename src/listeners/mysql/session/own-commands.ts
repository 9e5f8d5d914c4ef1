import type { Login, Reply } from "../conversation.ts";
import { PayloadReader } from "../payload.ts";
import { Capability, Com, HEADER_BYTES } from "../protocol.ts";

const NULL_VALUE = 0xfb;

/** The payload of a statement of cachetail's own on a client's connection. */
export function queryOf(sql: string, { capabilities }: Login): Buffer {
  const noAttributes = capabilities & Capability.queryAttributes ? [0, 1] : [];
  return Buffer.concat([Buffer.from([Com.query, ...noAttributes]), Buffer.from(sql)]);
}

/** `sql` has one character for each byte. */
export function preparingOf(sql: string): Buffer {
  return Buffer.concat([Buffer.of(Com.stmtPrepare), Buffer.from(sql, "latin1")]);
}

export function closingOf(statementId: number): Buffer {
  const payload = Buffer.alloc(5, Com.stmtClose);
  payload.writeUInt32LE(statementId, 1);
  return payload;
}

/** Where each packet's payload starts, in a reply whose packets are all shorter than 16 MB. */
export function payloadOffsets(packets: Buffer): number[] {
  const offsets: number[] = [];
  for (let at = 0; at < packets.length; at += HEADER_BYTES + packets.readUIntLE(at, 3)) offsets.push(at + HEADER_BYTES);
  return offsets;
}

/** The rows of a text result, with one character for each byte. NULL is "". A reply that was not kept has none. */
export function rowsOf({ packets, rows = 0, failed }: Reply): string[][] {
  if (!packets || failed) return [];
  const columns = new PayloadReader(packets, HEADER_BYTES).lengthEncoded();
  return payloadOffsets(packets)
    .slice(-1 - rows, -1)
    .map((start) => {
      const row = new PayloadReader(packets, start);
      return Array.from({ length: columns }, () => {
        if (packets[row.offset] !== NULL_VALUE) return row.bytes(row.lengthEncoded()).toString("latin1");
        row.u8();
        return "";
      });
    });
}
