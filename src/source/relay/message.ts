// The format in which one cachetail relays its binlog's changes through Kafka to those in other regions.
import { z } from "zod";
import { type Change, type Transaction, unreadableRows } from "../../schema/change.ts";
import { RowsEvent } from "../binlog/rows-event.ts";
import { TableMap } from "../binlog/table-map.ts";

const RELAY_FORMAT = 1;
/** A change larger than this is sent without its content, and the receiver flushes the caches that it could affect. */
const MAX_CHANGE_BYTES = 700_000;

const transaction = z.object({ id: z.string(), committedAtMs: z.number() });
const checkpoint = z.object({
  server: z.object({ id: z.string(), boot: z.number() }),
  gtids: z.string().optional(),
  file: z.string(),
  offset: z.number(),
  fileStamp: z.number(),
  durable: z.boolean(),
});
const change = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("rows"),
    table: z.object({ database: z.string(), name: z.string() }),
    operation: z.enum(["insert", "update", "delete"]),
    transaction,
    /** The binlog's table map and rows, in base64. Each region decodes what its own caches need. */
    events: z.tuple([z.string(), z.string()]).optional(),
  }),
  z.object({
    kind: z.literal("statement"),
    transaction: transaction.optional(),
    sql: z.string(),
    database: z.string(),
    backslashEscapes: z.boolean(),
    databases: z.array(z.string()).optional(),
  }),
  z.object({
    kind: z.literal("unknown"),
    transaction: transaction.optional(),
    reason: z.enum(["xa", "unknown-event"]).catch("unknown-event"),
    detail: z.string(),
  }),
]);
const message = z.object({
  format: z.literal(RELAY_FORMAT),
  /** `run` identifies one run of the publisher, and `count` numbers that run's messages from 0. */
  run: z.string(),
  count: z.number(),
  /** Only a run's first message has this: the checkpoint that the run resumes from, unless that was lost. */
  from: checkpoint.optional(),
  to: checkpoint,
  visible: z.string().optional(),
  changes: z.array(change),
});

export type RelayHeader = Omit<z.infer<typeof message>, "format" | "changes">;

export function packChange(given: Change): string {
  if (given.kind !== "rows") {
    const json = JSON.stringify(given);
    if (Buffer.byteLength(json) <= MAX_CHANGE_BYTES) return json;
    return JSON.stringify({
      kind: "unknown",
      reason: "unknown-event",
      detail: "a statement was too long for the relay",
    });
  }
  const { kind, table, operation } = given;
  const events = given instanceof RowsEvent ? given.events : [];
  const base64Bytes = events.reduce((bytes, event) => bytes + (event.length * 4) / 3, 0);
  const fits = events.length > 0 && base64Bytes <= MAX_CHANGE_BYTES;
  return JSON.stringify({
    kind,
    table,
    operation,
    transaction: given.transaction,
    events: fits ? events.map((event) => event.toString("base64")) : undefined,
  });
}

/** Builds a message around `changes`, which `packChange` has already turned into JSON. */
export function packMessage(header: RelayHeader, changes: readonly string[]): string {
  const withoutClosingBrace = JSON.stringify({ format: RELAY_FORMAT, ...header }).slice(0, -1);
  return `${withoutClosingBrace},"changes":[${changes.join(",")}]}`;
}

/** Reads the messages of one stream. */
export class Unpacker {
  #transaction: Transaction | undefined;
  #map: { text: string; parsed: TableMap } | undefined;

  /** Decodes a message. Returns undefined for anything that is not a message of this format. */
  unpack(value: Buffer): (RelayHeader & { changes: Change[] }) | undefined {
    try {
      const { changes, ...header } = message.parse(JSON.parse(value.toString()));
      return { ...header, changes: changes.map((packed) => this.#change(packed)) };
    } catch {
      return undefined;
    }
  }

  #change(packed: z.infer<typeof change>): Change {
    if (packed.kind === "unknown") return packed;
    if (packed.kind === "statement") return { ...packed, databases: packed.databases };
    if (packed.transaction.id !== this.#transaction?.id) this.#transaction = packed.transaction;
    if (!packed.events) return unreadableRows(packed.table, packed.operation, this.#transaction);
    const [map, rows] = packed.events;
    if (map !== this.#map?.text) this.#map = { text: map, parsed: new TableMap(Buffer.from(map, "base64")) };
    return new RowsEvent(Buffer.from(rows, "base64"), packed.operation, this.#map.parsed, this.#transaction);
  }
}
