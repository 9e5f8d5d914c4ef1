import { LRUCache } from "lru-cache";
import { SCAN_COUNT } from "../../drivers/redis/keyspace.ts";
import { type KeyRef, keyRefsOf } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { inParallel } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import type { RateLimiter } from "../../runtime/rate-limiter.ts";
import { Signal } from "../../runtime/signal.ts";
import { shortened } from "../../store/journal.ts";
import { type FindParts, findKeyRefs, findMissingKeys } from "../app-keys/find.ts";
import type { Mended, Mender } from "./mender.ts";

/** A write is left alone for this long, since a voucher or a rebuild may be on its way. */
const GRACE_MS = 250;
/** One key is checked no more often than this, or than `secondDelete`. A slow check is followed by a longer pause. */
const CHECK_EVERY_MS = 1000;
const REST_PER_WORK = 4;
const LOOK_EVERY_MS = 50;
const IDLE_MS = 60_000;
const KEYS_PER_TURN = 100;
const CHECKS_AT_ONCE = 4;
/** Past this many, further writes are made up for by a pass over all keys. */
const MAX_SUSPECTS = 100_000;
/** Keys that wait for Redis to stop evicting leave the rest of the room to writes. */
const ROOM_FOR_HELD_BACK = MAX_SUSPECTS / 2;
const MAX_REMEMBERED_CHECKS = 10_000;
/** A key that needs this many checks in a row is named in the status, for some time after the last. */
const NOISY_CHECKS = 3;
const NOISY_FOR_MS = 10_000;
/** The status tells of a key that has waited this long for its check. */
const OVERDUE_MS = 10_000;
/** A check counts against `sweepRate` as this many keys, as a rebuild does. */
const KEYS_PER_CHECK = 100;

export interface SuspectsParts extends FindParts {
  readonly mender: Mender;
  /** That of the sweeps. */
  readonly limiter: RateLimiter;
  /** Asks Redis anew. */
  readonly isEvicting: () => Promise<boolean>;
  /** Hears that a write could not be kept in mind. */
  readonly onOverflow: () => void;
  readonly clock: Clock;
  readonly log: Log;
}

interface Suspect {
  /** The notices that no voucher has cancelled. */
  writes: number;
  readonly since: number;
  /** Set if it was missing at its last check, and had to wait. */
  readonly isHeldBack: boolean;
}

interface LastCheck {
  readonly nextAt: number;
  readonly inARow: number;
}

/** The keys of one rebuilt cache that somebody else may have changed. Each is checked against MySQL, at a bounded rate. */
export class Suspects {
  readonly #definition: () => AppDefinition;
  readonly #parts: SuspectsParts;
  readonly #work: Signal;
  /** Oldest first. */
  readonly #waiting = new Map<string, Suspect>();
  readonly #checks = new LRUCache<string, LastCheck>({ max: MAX_REMEMBERED_CHECKS });
  #noisy: { readonly key: string; readonly at: number } | undefined;
  #failure: { readonly cause: string; readonly key: string } | undefined;
  #wasEvicting = false;
  #hasOverflowed = false;

  constructor(definition: () => AppDefinition, parts: SuspectsParts) {
    this.#definition = definition;
    this.#parts = parts;
    this.#work = new Signal(parts.clock);
  }

  /** Sentences for the status. */
  get troubles(): string[] {
    const now = this.#parts.clock.now();
    const [oldest] = this.#waiting.values();
    const troubles: string[] = [];
    if (this.#noisy && now - this.#noisy.at < NOISY_FOR_MS) {
      const fix = "Fix: Stop those writes, or list the key in protect.";
      troubles.push(
        `Another program keeps writing ${shortened(this.#noisy.key)}, and each check costs a query. ${fix}`,
      );
    }
    if (this.#failure) troubles.push(`${shortened(this.#failure.key)} may be stale: ${this.#failure.cause}`);
    if (oldest && now - oldest.since > OVERDUE_MS) {
      const why = this.#wasEvicting ? "Redis is evicting keys" : "other programs change them so fast";
      troubles.push(`${this.#waiting.size} keys may be stale or missing, and wait for their check, because ${why}.`);
    }
    return troubles;
  }

  noteWrite(key: string, isHeldBack = false, since = this.#parts.clock.now()): void {
    const known = this.#waiting.get(key);
    if (known) known.writes++;
    else if (this.#waiting.size >= (isHeldBack ? ROOM_FOR_HELD_BACK : MAX_SUSPECTS)) this.#hasOverflowed = true;
    else if (this.#waiting.set(key, { writes: 1, since, isHeldBack }).size === 1) this.#work.notify();
  }

  noteVoucher(key: string): void {
    const known = this.#waiting.get(key);
    if (known && --known.writes === 0) this.#waiting.delete(key);
  }

  async run(ended: AbortSignal): Promise<void> {
    const { clock } = this.#parts;
    ended.addEventListener("abort", () => this.#work.notify());
    while (!ended.aborted) {
      const due = this.#takeDue();
      const isEvicting = this.#askingOnce();
      await inParallel(due, CHECKS_AT_ONCE, ([key, suspect]) => this.#check(key, suspect, isEvicting));
      // A pass during evictions would find more missing keys than there is room for, and so call for the next.
      if (this.#hasOverflowed && due.length > 0 && (!this.#wasEvicting || this.#waiting.size === 0)) {
        this.#hasOverflowed = false;
        this.#parts.onOverflow();
      }
      if (this.#waiting.size === 0) await this.#work.wait(IDLE_MS);
      else if (due.length < KEYS_PER_TURN) await clock.pause(LOOK_EVERY_MS, ended);
    }
  }

  /** Checks every key that Redis has or should have, for the writes that nobody heard of. It rewrites only the wrong ones. */
  async checkAll(ended: AbortSignal): Promise<void> {
    const { limiter } = this.#parts;
    const definition = this.#definition();
    const checkPage = async (refs: readonly KeyRef[]): Promise<void> => {
      await limiter.take(SCAN_COUNT, ended);
      for (let at = 0; at < refs.length; at += KEYS_PER_TURN) {
        const isEvicting = this.#askingOnce();
        await inParallel(refs.slice(at, at + KEYS_PER_TURN), 1, async (ref) => {
          await limiter.take(KEYS_PER_CHECK, ended);
          await this.checkOnce(ref, isEvicting);
        });
      }
    };
    for await (const refs of findKeyRefs(this.#parts, definition))
      await checkPage(refs.map(([key, field]) => (field ? [String(key), String(field)] : [String(key)])));
    for await (const missing of findMissingKeys(this.#parts, definition))
      await checkPage(missing.flatMap((values) => keyRefsOf(definition, values).slice(0, 1)));
  }

  /** Checks a value that is no suspect. It becomes one if that cannot be done now. */
  async checkOnce(ref: KeyRef, isEvicting = this.#askingOnce()): Promise<void> {
    const { mender, store } = this.#parts;
    const mended = await mender.mend(this.#definition(), ref, isEvicting).catch(() => "failed");
    if (mended !== "later" && mended !== "failed") return;
    await store.doubtField(ref);
    this.noteWrite(ref[0], mended === "later");
  }

  /** The keys of one turn share a look at Redis's evictions. It comes after their notices, so it has seen their cause. */
  #askingOnce(): () => Promise<boolean> {
    let asked: Promise<boolean> | undefined;
    return () => (asked ??= this.#parts.isEvicting().then((isEvicting) => (this.#wasEvicting = isEvicting)));
  }

  #takeDue(): [string, Suspect][] {
    const { mender, clock } = this.#parts;
    const now = clock.now();
    const graceMs = Math.min(GRACE_MS, this.#checkEveryMs);
    const due: [string, Suspect][] = [];
    let roomForHeldBack = mender.holdsBack(this.#wasEvicting) ? 0 : this.#wasEvicting ? 1 : KEYS_PER_TURN;
    for (const [key, suspect] of this.#waiting) {
      if (due.length === KEYS_PER_TURN) break;
      if (now < suspect.since + graceMs || (suspect.isHeldBack && suspect.writes === 1 && roomForHeldBack-- <= 0))
        continue;
      if (now >= (this.#checks.peek(key)?.nextAt ?? now)) due.push([key, suspect]);
    }
    for (const [key] of due) this.#waiting.delete(key);
    return due;
  }

  get #checkEveryMs(): number {
    return Math.max(LOOK_EVERY_MS, Math.min(this.#definition().cache.secondDeleteMs ?? CHECK_EVERY_MS, CHECK_EVERY_MS));
  }

  async #check(key: string, { since }: Suspect, isEvicting: () => Promise<boolean>): Promise<void> {
    const { clock, log } = this.#parts;
    const startedAt = clock.now();
    let mended: Mended | "failed" = "failed";
    try {
      mended = await this.#mend(key, isEvicting);
      if (this.#failure?.key === key) this.#failure = undefined;
    } catch (error) {
      this.#failure = { key, cause: messageWithoutValues(error) };
      log.warn("a key could not be checked", { cache: this.#definition().cache.name, error: this.#failure.cause });
    }
    if (mended === "later" || mended === "failed") this.noteWrite(key, mended === "later", since);
    if (mended === "later") return;

    const now = clock.now();
    const last = this.#checks.peek(key);
    const inARow = mended === "asked" ? 1 + (last && startedAt < last.nextAt + CHECK_EVERY_MS ? last.inARow : 0) : 0;
    const restMs = Math.max(this.#checkEveryMs, Math.min((now - startedAt) * REST_PER_WORK, IDLE_MS));
    this.#checks.set(key, { nextAt: startedAt + restMs, inARow });
    if (inARow >= NOISY_CHECKS) this.#noisy = { key, at: now };
  }

  async #mend(key: string, isEvicting: () => Promise<boolean>): Promise<Mended> {
    const { mender, store } = this.#parts;
    const definition = this.#definition();
    if (!definition.cache.field) return mender.mend(definition, [key], isEvicting);
    let outcome: Mended = "needless";
    for await (const fields of store.changedFields(key)) {
      for (const field of fields) {
        const mended = await mender.mend(definition, [key, field], isEvicting);
        if (mended === "later") return mended;
        if (mended === "asked") outcome = mended;
      }
    }
    return outcome;
  }
}
