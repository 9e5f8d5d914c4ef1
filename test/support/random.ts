import { createHash } from "node:crypto";

/** Whole numbers from 0 up to, and not including, `below`. The same seed gives the same ones. */
export function seeded(seed: string): (below: number) => number {
  let drawn = 0;
  return (below) => createHash("md5").update(`${seed}:${drawn++}`).digest().readUInt32BE() % Math.ceil(below);
}
