import { expect, test } from "vitest";
import { EventType, HEADER_BYTES } from "../../../src/source/binlog/event.ts";
import { BinlogHistory } from "../../../src/source/history.ts";
import { ManualClock } from "../../support/manual-clock.ts";

test.for([
  [99, false],
  [100, false],
  [101, true],
] as const)("a shutdown at %i s is surely that of the run which began at 100 s: %s", async ([stoppedAt, isItsOwn]) => {
  const stop = Buffer.alloc(HEADER_BYTES);
  stop.writeUInt8(EventType.stop, stop.writeUInt32LE(stoppedAt));
  const mysql = { openBinlog: () => ({ shift: () => stop, close() {} }) };
  const history = new BinlogHistory(mysql as never, new ManualClock());
  const checkpoint = { server: { id: "one", boot: 100 }, file: "binlog.1", offset: 4, fileStamp: 0, durable: true };

  expect(await history.showsShutdown(checkpoint)).toBe(isItsOwn);
});
