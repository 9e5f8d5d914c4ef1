import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { SqlConfig } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { Weights } from "../../../database/weights.ts";
import type { Identity } from "../../../drivers/mysql/session.ts";
import type { ServedDefinition } from "../../../plan/definition.ts";
import { ANY_ROW, type Guarding, MAX_GUARDS } from "../../../plan/guards/guards.ts";
import { type Arguments, guardsOfUse } from "../../../plan/shapes/shape-guards.ts";
import { fixedDefinition } from "../../../plan/shapes/shared-rule.ts";
import type { Answer } from "../../../read/configured/request.ts";
import type { Flights } from "../../../read/flights.ts";
import type { Gate } from "../../../read/gate.ts";
import { HeldLease } from "../../../read/held-lease.ts";
import { withJitter } from "../../../read/jitter.ts";
import type { Marks } from "../../../read/marks/marks.ts";
import type { NearCache } from "../../../read/near-cache.ts";
import { deferred } from "../../../runtime/async.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { messageOf } from "../../../runtime/problem.ts";
import type { Random } from "../../../runtime/random.ts";
import type { Head } from "../../../source/head.ts";
import type { Body } from "../../../store/body.ts";
import type { EntryKey, EntryStore, Lease } from "../../../store/entries.ts";
import { guardIds } from "../../../store/guard-names.ts";
import type { Names } from "../../../store/names.ts";
import type { Position } from "../../../store/position.ts";
import type { BypassReason } from "./bypass.ts";
import type { Dependencies } from "./dependencies.ts";
import type { Shape } from "./shape.ts";

/** The longest that a read waits for a probe, for Redis and for another client's fill, all together. Then it asks MySQL. */
export const WAIT_MS = 100;
const POLL_MS = 5;
/** The entries that were filled last are remembered, to tell a refill from a first fill. */
const MAX_REMEMBERED_FILLS = 20_000;

/** One SELECT of a client. */
export interface SqlRead {
  /** The same only for reads to which MySQL would send the same bytes. */
  readonly id: string;
  readonly shape: Shape;
  readonly dependencies: Dependencies;
  readonly args: () => Arguments;
  /** Whether its connection leads to this run of this server. */
  readonly reaches: (server: Identity) => boolean;
  /** False if MySQL would answer from a snapshot that is older than the read. */
  readonly mayFill: boolean;
}

export type SqlAnswer =
  | { readonly outcome: "hit"; readonly body: Body }
  /** The client's own connection must run the statement. It must then call `store`, with undefined if nothing may be stored. */
  | { readonly outcome: "miss"; readonly store: (body: Body | undefined) => void }
  | { readonly outcome: "bypass"; readonly reason: BypassReason };

export interface SqlReaderParts {
  readonly config: SqlConfig;
  readonly gate: Gate;
  readonly near: NearCache | undefined;
  readonly flights: Flights<Answer | undefined>;
  readonly entries: EntryStore;
  readonly names: Names;
  readonly weights: Weights;
  readonly marks: Marks;
  readonly clock: Clock;
  readonly random: Random;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** Gives a read its answer, unless it has one already, as when it has waited too long. Says whether it did. */
type Settle = (answer: SqlAnswer) => boolean;

const bypass = (reason: BypassReason): SqlAnswer => ({ outcome: "bypass", reason });

/** The read path for the MySQL listener: the same gate, near cache, flights and leases, with fills left to the client. */
export class SqlReader {
  readonly #parts: SqlReaderParts;
  readonly #definition: ServedDefinition;
  readonly #filled = new LRUCache<string, true>({ max: MAX_REMEMBERED_FILLS });

  constructor(parts: SqlReaderParts) {
    this.#parts = parts;
    this.#definition = fixedDefinition(SQL_CACHE, parts.config.ttlMs);
  }

  /** It never rejects. A hit in the near cache is given at once, with no promise in between. */
  read(read: SqlRead): SqlAnswer | Promise<SqlAnswer> {
    const { config, gate, marks, clock, log } = this.#parts;
    const now = clock.now();
    const server = gate.views[0]?.checkpoint.server;
    if (!server || !gate.isVerifiedAt(now)) return bypass("tailer-behind");
    if (!read.reaches(server)) return bypass("server");

    const always = config.consistency === "strong" ? now : Number.NEGATIVE_INFINITY;
    const writtenUntil = Math.max(always, marks.writtenUntil(read.dependencies.tables));
    if (writtenUntil === Number.POSITIVE_INFINITY && marks.hasUnlogged(read.dependencies.tables))
      return bypass("tailer-behind");
    const hit = this.#fromMemory(read, (bucket) => this.#generations(read, bucket, writtenUntil, undefined));
    if (hit) return { outcome: "hit", body: hit.body };

    return new Promise((resolve) => {
      let isOpen = true;
      const settle: Settle = (answer) => {
        if (!isOpen) return false;
        isOpen = false;
        timer.cancel();
        resolve(answer);
        return true;
      };
      const timer = clock.after(WAIT_MS, () => settle(bypass("busy")));
      this.#fromRedis(read, writtenUntil, settle).then(settle, (error: unknown) => {
        log.warn("the cache could not be read", { cache: SQL_CACHE, error: messageOf(error) });
        settle(bypass("tailer-behind"));
      });
    });
  }

  #fromMemory({ id }: SqlRead, generationsIn: (bucket: number) => string | undefined): Answer | undefined {
    const { near, clock } = this.#parts;
    const trust = { trustedGeneration: (_: unknown, bucket: number) => generationsIn(bucket) };
    return near?.get({ id, definition: this.#definition }, trust, clock.now());
  }

  /**
   * The generations of all caches that the read depends on, joined. Undefined unless each has handled all that the read must
   * see: the changes up to `head` if there is one, and else the writes that had ended by `writtenUntil`.
   */
  #generations(
    { dependencies }: SqlRead,
    bucket: number,
    writtenUntil: number,
    head: Head | undefined,
  ): string | undefined {
    const { gate, clock } = this.#parts;
    const now = clock.now();
    let all = "";
    for (const definition of [this.#definition, ...dependencies.definitions]) {
      if (!head && gate.verifiedAsOf(definition, bucket) <= writtenUntil) return undefined;
      const generation = head
        ? gate.generationAt(head, definition, bucket)
        : gate.trustedGeneration(definition, bucket, now);
      if (generation === undefined) return undefined;
      all += generation;
    }
    return all;
  }

  async #fromRedis(read: SqlRead, writtenUntil: number, settle: Settle): Promise<SqlAnswer> {
    const { gate, near, flights } = this.#parts;
    const located = await this.#locate(read);
    const { bucket } = located;
    let head: Head | undefined;
    if (writtenUntil >= gate.verifiedAsOf(this.#definition, bucket)) {
      head = gate.lagMs < WAIT_MS ? await gate.passedHead(writtenUntil === Number.POSITIVE_INFINITY) : undefined;
      if (!head) return bypass("tailer-behind");
    }

    // From here to the flight there is no await, or a rollback's older checkpoint could arrive after the check.
    const view = gate.views[bucket];
    const others = this.#generations(read, bucket, writtenUntil, head);
    if (!view || others === undefined || !read.reaches(view.checkpoint.server)) return bypass("tailer-behind");
    const key = { ...located, others };
    const answer =
      this.#fromMemory(read, () => others) ??
      // A flight that began under other generations is not joined.
      (await flights.join(
        { ...key, variant: others },
        () => this.#fly(read, key, view.position, settle),
        (result) => result && near?.set(read, key, others, result),
      ));
    return answer ? { outcome: "hit", body: answer.body } : bypass(read.mayFill ? "busy" : "transaction");
  }

  /** A shared rule's space is its id, so the names of the guards do not depend on what the tailer covers. */
  async #locate({ id, dependencies, args }: SqlRead): Promise<EntryKey> {
    const { names, weights } = this.#parts;
    const definition = this.#definition;
    const hash = createHash("sha256").update(id, "latin1");
    for (const other of dependencies.definitions) hash.update(other.id);
    const entry = names.entry(definition.id, [hash.digest("base64url")]);
    const bucket = names.bucketOf(entry);
    const values = args();
    const guards = new Set<string>();
    for (const use of dependencies.uses) {
      const own = guardsOfUse(use, values);
      const fitting = guards.size + own.length <= MAX_GUARDS ? own : [ANY_ROW];
      for (const guard of await guardIds(use.definition.guarding as Guarding, fitting, weights))
        guards.add(names.guard(bucket, use.definition.id, guard));
    }
    return { definition, space: definition.id, bucket, entry, variant: "", guards: [...guards] };
  }

  async #fly(read: SqlRead, key: EntryKey, min: Position, settle: Settle): Promise<Answer | undefined> {
    const { entries, clock } = this.#parts;
    for (const deadline = clock.now() + WAIT_MS; clock.now() < deadline; await clock.pause(POLL_MS)) {
      const found = await entries.read(key, min);
      if (found.outcome === "hit") return found;
      if (found.outcome === "leased") return this.#fill(read, found.lease, settle);
      if (found.outcome !== "wait") return undefined;
    }
    return undefined;
  }

  /** The lease exists before the client's connection starts the statement. */
  async #fill({ shape, mayFill }: SqlRead, granted: Lease, settle: Settle): Promise<Answer | undefined> {
    const { config, entries, clock, random, metrics } = this.#parts;
    const lease = new HeldLease(granted, entries, clock);
    const reply = deferred<Body | undefined>();
    try {
      if (!mayFill || !settle({ outcome: "miss", store: reply.resolve })) return undefined;
      lease.keepAlive();
      const body = await reply.promise;
      if (body === undefined) return undefined;
      if (this.#filled.has(granted.key.entry)) shape.counts.noteRefill(clock.now());
      this.#filled.set(granted.key.entry, true);

      const lifeMs = withJitter(config.ttlMs, random);
      const until = clock.now() + lifeMs;
      const saved = await lease.save(body, lifeMs, 0);
      if (saved) metrics.countFill(SQL_CACHE, saved);
      return { outcome: "miss", body, until: saved === "stored" ? until : undefined };
    } finally {
      lease.release();
    }
  }
}
