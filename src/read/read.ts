// What every listener hands to the one read path in `reader.ts`.

import type { Tenant } from "../runtime/semaphore.ts";
import type { Body } from "../store/body.ts";
import type { EntryKey } from "../store/entries.ts";
import type { Moment } from "./change-log.ts";
import type { Covered } from "./coverage.ts";
import type { TailerView } from "./gate.ts";
import type { HeldLease } from "./held-lease.ts";

/** The `notBefore` of a read that asks for no more than `maxStaleness`. */
export const BOUNDED = Number.NEGATIVE_INFINITY;
/** The `notBefore` of a read that must also see the commits that are under way, and not yet acknowledged. */
export const WITH_COMMITS_UNDER_WAY = Number.POSITIVE_INFINITY;

/** All of a read that is needed to look for it in memory. */
export interface Wanted {
  /** The same only for reads that must get the same bytes. */
  readonly id: string;
  /** What the tailer must cover. The first is the cache that owns the entry, and a configured cache has no others. */
  readonly dependencies: readonly Covered[];
  /** The answer must show every commit that was acknowledged before this time. A strong read gives its own start. */
  readonly notBefore: number;
}

export interface Read extends Wanted {
  /** The longest that it is worth waiting for the tailer to reach `notBefore`. */
  readonly patienceMs: number;
  /** When the read stops waiting for anything. A query that it has begun goes on. */
  readonly deadline: number;
  /** False if it must not wait for another read's fill at all, since that fill could be waiting for this reader's lock. */
  readonly mayJoin: boolean;
  /** Set if it takes no value but that of its own fill, which is newer than any write that it must see. */
  readonly onlyFills?: boolean;
  /** Set if its query reads from a snapshot, which was opened after this moment. It then takes no other read's value. */
  readonly asOf?: Moment;
  /** Where its value lies, and which names remove it. Undefined if that cannot be told. */
  locate(): EntryKey | undefined | Promise<EntryKey | undefined>;
  readonly fill: Fill;
}

/** A way to get a value: cachetail's own pool, an origin, or a client's connection to MySQL. */
export interface Fill {
  /** The name under which its fills are counted. */
  readonly cache: string;
  /** Undefined for a value that is only kept in memory. */
  readonly redis: RedisUse | undefined;
  /** Runs the query, and gives its result to `filling.keep`. It gives `revoked` if the lease was lost before that. */
  run(filling: Filling): Promise<Answer | "revoked" | undefined>;
  /** Equal for equal bodies. It only decides what is counted. */
  fingerprintOf(body: Body): number;
}

/** How a fill shares its value with other processes. */
export interface RedisUse {
  /**
   * How long Redis may take before the fill goes on in memory alone. Without a limit, the fill needs Redis: it waits for
   * the save, and the read bypasses if Redis fails.
   */
  readonly waitMs?: number;
  /** Hears the size of a large value before it is fetched, and may throw. Says whose share of the fetches it takes. */
  expectLarge(bytes: number): Tenant;
  /** Called each time that another process is found to hold the lease. */
  whileLeased?(): Promise<void>;
  /** The answer for a key that the cache's Bloom filter rules out. */
  absent?(): Answer;
}

/** One run of a fill. */
export interface Filling {
  /** What the gate knew when it admitted the read. */
  readonly view: TailerView;
  /** Undefined if the value will not go to Redis. */
  readonly lease: HeldLease | undefined;
  readonly keep: (result: Filled) => Promise<Answer>;
}

export interface Filled {
  readonly body: Body;
  readonly lifeMs: number;
  /** When its life began, if that is not now. */
  readonly since?: number;
  /** How long Redis keeps it past its life. */
  readonly keepMs?: number;
}

export interface Answer {
  /** `stale` is a value that a cache's own settings allow past `maxStaleness`. */
  readonly outcome: "hit" | "miss" | "bypass" | "stale";
  readonly body: Body;
  /** Until when, on this process's clock, the near cache may keep it. */
  readonly until?: number;
  readonly refill?: Refill;
}

/** What a miss brought whose entry had been invalidated before its life was over. */
export type Refill = "changed" | "unchanged";

/** Why the cache has no answer, so that the read must go to MySQL by itself. */
export type Unanswered = "tailer-behind" | "written" | "busy";
