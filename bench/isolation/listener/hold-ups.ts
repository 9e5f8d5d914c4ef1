import { setTimeout as sleep } from "node:timers/promises";
import { atMost, type Claim, reported } from "../../claim.ts";
import { figure, quantile } from "../../measure.ts";
import type { Client } from "./client.ts";
import { writeRepeatedly } from "./repeated-writes.ts";
import { itemWrite } from "./tables.ts";

/** More than twice the longest wait that is allowed, so that a second one would show. */
const TROUBLE_MS = 2200;
const HELD_UP_MS = 100;
const LONGEST_MS = 1000;

export interface Writers {
  readonly throughListener: Client;
  readonly throughRelay: Client;
}

/** Starts the trouble while both write, and judges the writes through the listener. A write that fails ends the row. */
export async function holdUps(trouble: string, writers: Writers, start: () => unknown): Promise<Claim[]> {
  const lasting = sleep(HELD_UP_MS)
    .then(start)
    .then(() => sleep(TROUBLE_MS));
  const [ours, relayed] = await Promise.all([
    writeRepeatedly(writers.throughListener, itemWrite(0), () => lasting),
    writeRepeatedly(writers.throughRelay, itemWrite(1), () => lasting),
  ]);
  const heldUp = ours.filter((ms) => ms > HELD_UP_MS).length;
  return [
    atMost(`${trouble}: writes that took over ${HELD_UP_MS} ms`, heldUp, 1),
    atMost(`${trouble}: the longest of ${ours.length} writes`, quantile(ours, 1), LONGEST_MS, " ms"),
    reported(`${trouble}: the longest through a bare relay`, `${figure(quantile(relayed, 1))} ms`),
  ];
}
