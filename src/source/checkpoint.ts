import { type Identity, sameRun } from "../mysql/session.ts";
import { Gtids } from "./gtids.ts";

/** A place in one server's history. With GTIDs they decide; without, the file and offset do. */
export interface Place {
  readonly server: Identity;
  readonly gtids?: string;
  readonly file: string;
  readonly offset: number;
}

/** Where the tailer resumes. Stored as JSON in the state. */
export interface Checkpoint extends Place {
  /** When `file` was created. After a reset of the binlog, names and GTIDs come round again, but this does not. */
  readonly fileStamp: number;
  /** Whether a crash of the server would have lost nothing. */
  readonly durable: boolean;
}

const parsed = new WeakMap<Place, Gtids>();

function gtidsOf(place: Place): Gtids {
  const gtids = parsed.get(place) ?? new Gtids(place.gtids ?? "");
  parsed.set(place, gtids);
  return gtids;
}

function fileNumber({ file }: Place): number {
  return Number(file.slice(file.lastIndexOf(".") + 1));
}

/** Whether every transaction up to `inner` also lies before `outer`. */
export function contains(outer: Place, inner: Place): boolean {
  if (!sameRun(outer.server, inner.server) || (outer.gtids === undefined) !== (inner.gtids === undefined)) return false;
  if (outer.gtids === undefined) return isPast(outer, inner);
  return outer.gtids === inner.gtids || gtidsOf(outer).contains(gtidsOf(inner));
}

/** The checkpoint that all the others contain, if there is one. */
export function earliest(all: readonly (Checkpoint | undefined)[]): Checkpoint | undefined {
  return all.find((one) => one && all.every((other) => other && contains(other, one)));
}

/** Compares by file and offset alone. */
export function isPast(outer: Place, inner: Place): boolean {
  return outer.file === inner.file ? outer.offset >= inner.offset : fileNumber(outer) > fileNumber(inner);
}

export function describePlace(place: Place): string {
  return place.gtids ?? `${place.file}:${place.offset}`;
}
