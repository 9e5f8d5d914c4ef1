import { type Identity, sameRun } from "../drivers/mysql/session.ts";
import { Gtids } from "./gtids.ts";

/**
 * A place in one server's history. Two places are compared by their Kafka offsets if they have any, or else by their
 * GTIDs, or else by binlog file and offset.
 */
export interface Place {
  readonly server: Identity;
  readonly gtids?: string;
  readonly file: string;
  readonly offset: number;
  /** When changes come from Canal, Debezium or Maxwell: the next offset to read in each `topic:partition`. */
  readonly offsets?: Readonly<Record<string, number>>;
  /** The id of each of those topics. Offsets start again when a topic is deleted and created, but its id is new. */
  readonly topicIds?: Readonly<Record<string, string>>;
}

/** A checksum of the events between two offsets of a binlog file. */
export interface Trail {
  readonly file: string;
  readonly from: number;
  readonly to: number;
  readonly crc: number;
}

/** Where the tailer resumes. Stored as JSON in the state. */
export interface Checkpoint extends Place {
  /**
   * When `file` was created. After a reset of the binlog, file names and GTIDs are reused, and only this tells them
   * apart.
   */
  readonly fileStamp: number;
  /** A checksum of the last events that were read. It no longer matches if the server is restored from a snapshot. */
  readonly trail?: Trail;
  /** How far the server had applied replicated writes that it does not log. If that moves, changes were missed. */
  readonly unlogged?: string;
  /** The UUIDs of the server's replication group, if it has one. */
  readonly group?: readonly string[];
  /** Stands for the time zone of the server's operating system, which a restart can change. */
  readonly systemZone?: number;
  /** On Redis Cluster, the histories of the shards in which app-owned keys were handled. */
  readonly shards?: string;
  /** Why changes after this checkpoint are known to be missing. Whoever resumes from it must flush everything. */
  readonly gap?: string;
  /** Whether the server syncs every commit to disk, so that a crash cannot lose a transaction that was already read. */
  readonly durable: boolean;
  /**
   * When changes come from Canal, Debezium or Maxwell: the checksum of the last message that was handled in each
   * `topic:partition`.
   */
  readonly checksums?: Readonly<Record<string, number>>;
  /** The last message that was handled, if the changes come through a relay. */
  readonly relay?: {
    readonly partition: string;
    readonly offset: number;
    readonly run: string;
    readonly count: number;
  };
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
  if (outer.offsets || inner.offsets) return hasRead(outer, inner);
  if (outer.gtids === undefined) return isPast(outer, inner);
  return outer.gtids === inner.gtids || gtidsOf(outer).contains(gtidsOf(inner));
}

/**
 * Finds a topic that was deleted and created again between the two places. That cannot be detected for a topic whose id
 * is not known in both, as before Kafka 2.8.
 */
export function replacedTopic({ topicIds: one = {} }: Place, { topicIds: other = {} }: Place): string | undefined {
  return Object.keys(one).find((topic) => Object.hasOwn(other, topic) && other[topic] !== one[topic]);
}

function hasRead(outer: Place, inner: Place): boolean {
  const { offsets } = outer;
  if (!offsets || !inner.offsets || replacedTopic(outer, inner) !== undefined) return false;
  return Object.entries(inner.offsets).every(([partition, offset]) => (offsets[partition] ?? 0) >= offset);
}

/**
 * Finds the checkpoint that all the others contain. Returns undefined if there is none, or if any checkpoint is
 * missing.
 */
export function earliest(all: readonly (Checkpoint | undefined)[]): Checkpoint | undefined {
  // Part-way through a large transaction, only the relay's offset moves.
  const covers = (other: Checkpoint, one: Checkpoint): boolean =>
    contains(other, one) && (other.relay?.offset ?? 0) >= (one.relay?.offset ?? 0);
  return all.find((one) => one && all.every((other) => other && covers(other, one)));
}

/**
 * Whether everything that was in the binlog at `head` has been read. A transaction is written to the binlog before it
 * joins `gtid_executed`, so the file and offset must be reached as well as the GTIDs.
 */
export function hasReached(read: Place, head: Place): boolean {
  return contains(read, head) && (head.file === "" || isPast(read, head));
}

/** Whether `outer` is at or after `inner`, judged by binlog file and offset alone. */
export function isPast(outer: Place, inner: Place): boolean {
  return outer.file === inner.file ? outer.offset >= inner.offset : fileNumber(outer) > fileNumber(inner);
}

export function describePlace(place: Place): string {
  if (place.offsets)
    return Object.entries(place.offsets)
      .map((pair) => pair.join("@"))
      .join(",");
  return place.gtids ?? `${place.file}:${place.offset}`;
}
