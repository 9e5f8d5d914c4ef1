import fc from "fast-check";
import { expect, test } from "vitest";
import { ByteQueue } from "../../../../src/listeners/mysql/byte-queue.ts";
import { readChangeUser, readResponse } from "../../../../src/listeners/mysql/login/credentials.ts";
import { readGreeting } from "../../../../src/listeners/mysql/login/greeting.ts";
import { frame } from "../../../../src/listeners/mysql/packets.ts";
import { MalformedPacket, PayloadReader } from "../../../../src/listeners/mysql/payload.ts";
import { Capability, Com, FULL_PAYLOAD_BYTES, Status } from "../../../../src/listeners/mysql/protocol.ts";
import { ReplyScanner } from "../../../../src/listeners/mysql/reply-scanner.ts";
import { Upload } from "../../../../src/listeners/mysql/upload.ts";
import { loginPayload } from "../../../support/raw-mysql-client.ts";

const SEEDED = { seed: Number(process.env.CACHETAIL_TEST_SEEDS?.split(",")[0] ?? 1), numRuns: 500 };

const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: "max" }).map((array) => Buffer.from(array));
const chunkSizes = fc.array(fc.integer({ min: 1, max: 60 }), { minLength: 1 });
const u16 = (value: number): number[] => [value & 0xff, value >> 8];
const packets = (payloads: readonly Buffer[]): Buffer => Buffer.concat(payloads.map((payload) => frame(payload, 1)));

/** Gives a scanner the stream in chunks of these sizes, as the relay does, and gives what it took. */
function feed(scanner: ReplyScanner | Upload, stream: Buffer, sizes: readonly number[]): Buffer {
  const [queue, taken] = [new ByteQueue(), [] as Buffer[]];
  for (let offset = 0, index = 0; offset < stream.length && !scanner.isDone; index++) {
    const end = offset + (sizes[index % sizes.length] ?? 1);
    queue.push(stream.subarray(offset, end));
    taken.push(queue.take(scanner.scan(queue.bytes)));
    offset = end;
  }
  return Buffer.concat(taken);
}

/** What the work gives, or `malformed`. Any other error is thrown. */
function orMalformed<T>(work: () => T): T | "malformed" {
  try {
    return work();
  } catch (error) {
    if (error instanceof MalformedPacket) return "malformed";
    throw error;
  }
}

test("a reader takes each length of number, and throws at the payload's end", () => {
  const reader = new PayloadReader(Buffer.from("fa" + "fc0001" + "fd000001" + "fe0000000001000000" + "fc00", "hex"));
  expect(Array.from({ length: 4 }, () => reader.lengthEncoded())).toEqual([250, 256, 65_536, 2 ** 32]);
  expect(() => reader.lengthEncoded()).toThrow(MalformedPacket);
  expect(() => new PayloadReader(Buffer.of(1), 2).rest()).toThrow(MalformedPacket);
});

test("a reply's end and its numbers are found however it is cut into chunks", () => {
  const result = fc.record({
    columns: fc.nat(4),
    rows: fc.array(bytes(70).map((value) => Buffer.concat([Buffer.of(value.length), value]))),
    warnings: fc.nat(1000),
  });
  const results = fc.array(result, { minLength: 1, maxLength: 3 });
  const property = fc.property(results, fc.boolean(), chunkSizes, bytes(30), (all, hasEofs, sizes, after) => {
    const payloads = all.flatMap(({ columns, rows, warnings }, index) => {
      const status = u16(Status.autocommit | (index < all.length - 1 ? Status.moreResults : 0));
      const ok = (firstByte: number): Buffer => Buffer.of(firstByte, 0xfc, 1, 1, 0, ...status, ...u16(warnings));
      if (columns === 0) return [ok(0)];
      const eof = Buffer.of(0xfe, ...u16(warnings), ...status);
      const head = [Buffer.of(columns), ...Array.from({ length: columns }, () => Buffer.from("\x03def"))];
      return hasEofs ? [...head, eof, ...rows, eof] : [...head, ...rows, ok(0xfe)];
    });
    const scanner = new ReplyScanner(Buffer.of(Com.query), hasEofs ? 0 : Capability.deprecateEof);
    expect(feed(scanner, Buffer.concat([packets(payloads), after]), sizes).equals(packets(payloads))).toBe(true);
    expect(scanner.isDone).toBe(true);
    expect(scanner.reply(undefined, 0)).toMatchObject({
      status: Status.autocommit,
      results: all.length,
      warnings: all.reduce((sum, { warnings }) => sum + warnings, 0),
      rows: all.findLast(({ columns }) => columns > 0)?.rows.length,
    });
  });
  fc.assert(property, SEEDED);
});

test("any bytes in place of a reply are judged the same whole and in chunks", () => {
  const marked = fc.tuple(fc.constantFrom(0, 1, 2, 0xfb, 0xfc, 0xfe, 0xff), bytes(30));
  const payloads = fc.array(
    fc.oneof(
      bytes(3),
      marked.map(([firstByte, rest]) => Buffer.of(firstByte, ...rest)),
    ),
  );
  const codes = fc.constantFrom(...Object.values(Com));
  const property = fc.property(codes, fc.boolean(), payloads, chunkSizes, (code, hasEofs, all, sizes) => {
    const judge = (cuts: readonly number[]): unknown =>
      orMalformed(() => {
        const scanner = new ReplyScanner(Buffer.of(code), hasEofs ? 0 : Capability.deprecateEof);
        return [feed(scanner, packets(all), cuts).length, scanner.isDone, scanner.reply(undefined, 0)];
      });
    expect(judge(sizes)).toEqual(judge([1 << 20]));
  });
  fc.assert(property, SEEDED);
});

test("a file ends at its empty packet, but not at one that ends a full payload", () => {
  const file = packets([Buffer.alloc(FULL_PAYLOAD_BYTES), Buffer.from("more"), Buffer.alloc(0)]);
  const upload = new Upload("file");
  expect(feed(upload, Buffer.concat([file, packets([Buffer.of(Com.ping)])]), [1, 2, 65_536]).length).toBe(file.length);
  expect(upload.isDone).toBe(true);
});

test("a spoilt packet of a login is read or is malformed, and MySQL is sent the name that was read", () => {
  const greetingPayload = Buffer.concat([Buffer.from("\x0a8.4.0\0"), Buffer.alloc(44, 0xff)]);
  const greeting = readGreeting(greetingPayload, false);
  const spoilt = (payload: Buffer) =>
    fc.tuple(fc.array(fc.tuple(fc.nat(payload.length - 1), fc.nat(255))), fc.nat(12)).map(([changes, cut]) => {
      const copy = Buffer.from(payload);
      for (const [offset, byte] of changes) copy[offset] = byte;
      return copy.subarray(0, copy.length - Math.max(0, cut - 6) ** 2);
    });
  let read = 0;
  const property = fc.property(spoilt(loginPayload()), spoilt(greetingPayload), bytes(40), (login, other, change) => {
    orMalformed(() => [readGreeting(other, true), readChangeUser(change)]);
    const response = orMalformed(() => readResponse(login, greeting, false));
    if (response === "malformed") return;
    read++;
    expect(response.forMysql.subarray(32, response.forMysql.indexOf(0, 32))).toEqual(response.user);
    expect(response.forMysql.readUInt32LE() & (Capability.ssl | Capability.compress | Capability.zstd)).toBe(0);
  });
  fc.assert(property, SEEDED);
  expect(read).toBeGreaterThan(50);
});
