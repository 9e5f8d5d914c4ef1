import { hash } from "node:crypto";
import { crc32 } from "node:zlib";
import type { SqlConfig } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { Weights } from "../../../database/weights.ts";
import { ANY_ROW } from "../../../plan/guards/guards.ts";
import { type Arguments, guardsOfUse } from "../../../plan/shapes/shape-guards.ts";
import type { Moment } from "../../../read/change-log.ts";
import type { Gate } from "../../../read/gate.ts";
import { definitionMark, EVERYTHING, type Marks, SCHEMA, UNDER_WAY, type ValuesOf } from "../../../read/marks/marks.ts";
import type { NearCache } from "../../../read/near-cache.ts";
import { BOUNDED, type Filling, type Read, type RedisUse, type Wanted } from "../../../read/read.ts";
import type { Tenant } from "../../../runtime/semaphore.ts";
import type { Body } from "../../../store/body.ts";
import type { EntryKey, EntryOwner } from "../../../store/entries.ts";
import { guardNames } from "../../../store/guard-names.ts";
import type { Names } from "../../../store/names.ts";
import { MAX_STORED_BYTES } from "../session/stored-reply.ts";
import type { BypassCause } from "./bypass.ts";
import { type Dependencies, ENTRIES } from "./dependencies.ts";
import { pinnedValues } from "./pins.ts";
import type { ShapeCost } from "./shape-cost.ts";

/** The least that a read may wait for a probe, or for another client's fill. Then it asks MySQL. */
const LEAST_WAIT_MS = 100;
/** A slow shape may wait this many times as long as its slowest recent read took. */
const WAIT_PER_SLOWEST = 2;
/** It waits no more than this many times its usual time, or one read that met a lock would make all others patient. */
const WAIT_PER_USUAL = 10;
/** Beside writes that may well be to other rows, a read waits for up to this many times what MySQL would take. */
const PATIENCE_FOR_OTHER_ROWS = 8;
/** Redis may take this share of the time that MySQL would, up to a limit. */
const REDIS_SHARE = 1 / 2;
const MOST_REDIS_WAIT_MS = 1000;
const TENANT: Tenant = { name: SQL_CACHE, resources: [SQL_CACHE] };

export interface SelectReadsParts {
  /** That of the moment. */
  readonly config: () => SqlConfig;
  readonly near: NearCache | undefined;
  readonly names: Names;
  readonly weights: Weights;
  readonly gate: Gate;
  readonly marks: Marks;
}

/** A client's SELECT that memory has no answer for. */
export interface Miss {
  readonly wanted: Wanted;
  readonly dependencies: Dependencies;
  readonly cost: ShapeCost;
  readonly ttlMs: number;
  /** False if its result is unlikely to be asked for again. */
  readonly isWorthKeeping: boolean;
  /** Set if it would have to wait for the tailer, and memory has no value that the wait could make good. */
  readonly isSureToMiss: boolean;
  /** False if its session may hold a lock, which another client's fill could be waiting for. */
  readonly mayJoin: boolean;
  /** Set if it is read from a snapshot, which was opened after this moment. Its result is then kept in memory alone. */
  readonly asOf: Moment | undefined;
  readonly args: () => Arguments;
  /** Runs it on the client's own connection. Gives the reply if that may be kept. */
  run(filling: Filling): Promise<Body | undefined>;
}

/** Turns the SELECTs of clients into reads, and decides where their results are kept. */
export class SelectReads {
  readonly #parts: SelectReadsParts;

  constructor(parts: SelectReadsParts) {
    this.#parts = parts;
  }

  /** Undefined while a write that skipped the binlog keeps the read away from the cache. */
  notBefore({ tables, pins }: Dependencies, params: () => Arguments["params"], now: number): number | undefined {
    const { config, gate, marks } = this.#parts;
    const valuesOf: ValuesOf = (table, column) => pinnedValues(pins.get(table), column, params);
    const writtenUntil = marks.writtenUntil(tables, valuesOf, gate.verifiedAt, now);
    if (writtenUntil === UNDER_WAY && marks.hasUnlogged(tables)) return undefined;
    return Math.max(writtenUntil, config().consistency === "strong" ? now : BOUNDED);
  }

  /** A read from a snapshot ignores marks on rows. It must still see DDL, and statements about accounts. */
  notBeforeInSnapshot({ tables }: Dependencies, now: number): number | undefined {
    const { marks } = this.#parts;
    if (marks.hasUnlogged(tables)) return undefined;
    let last = marks.markedUntil(SCHEMA, now);
    for (const table of tables) last = Math.max(last, marks.markedUntil(definitionMark(table), now));
    return last;
  }

  /** Tells which kind of mark has just sent a read to MySQL. */
  whyWritten(now: number): BypassCause {
    const { gate, marks } = this.#parts;
    if (!marks.isTrustedAt(now)) return "out-of-touch";
    return marks.markedUntil(EVERYTHING, now) > gate.verifiedAt ? "all-written" : "written";
  }

  usesRedis(cost: ShapeCost): boolean {
    return this.#redisUseOf(cost) !== undefined;
  }

  readOf(miss: Miss, now: number): Read {
    const { wanted, cost } = miss;
    const redis = miss.asOf === undefined ? this.#redisUseOf(cost) : undefined;
    const onlyFills = miss.asOf !== undefined || (!redis && miss.isSureToMiss);
    const waitMs = Math.max(LEAST_WAIT_MS, Math.min(WAIT_PER_SLOWEST * cost.slowestMs, WAIT_PER_USUAL * cost.usualMs));
    return {
      id: wanted.id,
      dependencies: wanted.dependencies,
      notBefore: onlyFills && miss.asOf === undefined ? BOUNDED : wanted.notBefore,
      patienceMs: Math.min(waitMs, this.#patienceOf(miss, now)),
      deadline: now + waitMs,
      mayJoin: miss.mayJoin,
      onlyFills,
      asOf: miss.asOf,
      locate: () => this.#locate(miss, redis !== undefined),
      fill: {
        cache: SQL_CACHE,
        redis: miss.isWorthKeeping ? redis : undefined,
        run: async (filling) => {
          const body = await miss.run(filling);
          return body === undefined ? undefined : filling.keep({ body, lifeMs: miss.ttlMs });
        },
        fingerprintOf: (body) => crc32(body),
      },
    };
  }

  /** A read that a write has certainly reached gains little by waiting for the tailer, since it will then miss. */
  #patienceOf({ wanted, dependencies, cost, args }: Miss, now: number): number {
    const { config, gate, marks } = this.#parts;
    // Under `strong` every read waits, and that is what the operator has asked for.
    if (config().consistency === "strong") return Number.POSITIVE_INFINITY;
    // Everything is marked while this process or Redis is in trouble, and that is no time to wait.
    const allMarkedUntil = marks.markedUntil(EVERYTHING, now);
    if (allMarkedUntil === UNDER_WAY && !cost.isSlow) return 0;
    if (wanted.notBefore <= gate.verifiedAt || allMarkedUntil > gate.verifiedAt) return cost.meanMs;
    const pinned: ValuesOf = (table, column) =>
      pinnedValues(dependencies.pins.get(table), column, () => args().params) ?? [];
    const isReached = marks.rowsWrittenUntil(dependencies.tables, pinned, Number.NEGATIVE_INFINITY) > gate.verifiedAt;
    return cost.meanMs * (isReached ? 1 : PATIENCE_FOR_OTHER_ROWS);
  }

  /** A trip to Redis costs more than a cheap query, so only slow results go there, and those that memory cannot hold. */
  #redisUseOf(cost: ShapeCost): RedisUse | undefined {
    const fitsMemory = Math.min(cost.bytes, MAX_STORED_BYTES) < (this.#parts.near?.maxItemBytes ?? 0);
    if (fitsMemory && !cost.isSlow) return undefined;
    const worthMs = Math.min(cost.usualMs * REDIS_SHARE, MOST_REDIS_WAIT_MS);
    return { waitMs: fitsMemory ? worthMs : Math.max(worthMs, LEAST_WAIT_MS), expectLarge: () => TENANT };
  }

  /** A shared rule's space is its id, so the names of the guards do not depend on what the tailer covers. */
  async #locate({ wanted, dependencies, args, ttlMs }: Miss, isInRedis: boolean): Promise<EntryKey> {
    const { names } = this.#parts;
    const definition: EntryOwner = { id: ENTRIES.id, cache: { name: SQL_CACHE, ttlMs } };
    // Every bucket's broadcasts name all guards, so a value that is only in memory can follow the first bucket.
    const entry = isInRedis ? names.entry(definition.id, [hash("sha256", wanted.id, "base64url")]) : wanted.id;
    const bucket = isInRedis ? names.bucketOf(entry) : 0;
    const values = args();
    const spaces = dependencies.uses.flatMap((use) => {
      const { id, guarding } = use.definition;
      if (!guarding) return [];
      const guards = guardsOfUse(use, values);
      if (guards[0] === ANY_ROW) dependencies.widened.add(use);
      return { space: id, guarding, guards };
    });
    const guards = await guardNames(bucket, spaces, this.#parts);
    return { definition, space: definition.id, bucket, entry, variant: "", guards };
  }
}
