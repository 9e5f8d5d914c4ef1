import { type BigIntStats, statSync } from "node:fs";
import { stat } from "node:fs/promises";

/** By path, a text that changes when the file is written, replaced, removed, or a link to it is swapped. */
export type Stamps = ReadonlyMap<string, string>;

/** The stamp of a path that cannot be reached, and of a pipe or a device, which could not be read twice. */
const NO_FILE_THERE = "";

export function stampSync(path: string): string {
  try {
    return stampOf(statSync(path, { bigint: true }));
  } catch {
    return NO_FILE_THERE;
  }
}

export function stamp(path: string): Promise<string> {
  return stat(path, { bigint: true }).then(stampOf, () => NO_FILE_THERE);
}

function stampOf(stats: BigIntStats): string {
  return stats.isFile() ? [stats.dev, stats.ino, stats.size, stats.mtimeNs, stats.ctimeNs].join() : NO_FILE_THERE;
}
