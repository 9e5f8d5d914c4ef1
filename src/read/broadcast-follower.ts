import { isDeepStrictEqual } from "node:util";
import type { Announcement, Broadcast, BroadcastListener } from "../store/broadcasts.ts";
import type { Hurry } from "../tail/hurry.ts";
import type { ChangeLog } from "./change-log.ts";
import type { Copies } from "./configured/copies.ts";
import type { CoverageWatch } from "./configured/coverage-watch.ts";
import type { HotKeys } from "./configured/hot-keys.ts";
import type { Flights } from "./flights.ts";
import type { Gate } from "./gate.ts";
import type { NearCache } from "./near-cache.ts";

export interface FollowerParts {
  readonly gate: Gate;
  readonly hurry: Hurry;
  readonly near: NearCache | undefined;
  readonly flights: Flights<unknown>;
  readonly changes: ChangeLog;
  readonly copies: Copies;
  readonly hotKeys: HotKeys;
  readonly coverage: CoverageWatch;
}

/** Applies the tailer's broadcasts to what this process holds in memory. */
export class BroadcastFollower implements BroadcastListener {
  readonly #parts: FollowerParts;

  constructor(parts: FollowerParts) {
    this.#parts = parts;
  }

  onBroadcast(message: Broadcast): boolean {
    const { gate, hurry, near, flights, changes, copies, hotKeys, coverage } = this.#parts;
    const { keys, bucket } = message;
    if (message.hurry !== undefined) hurry.hear(message.hurry);
    if (bucket === 0 && "to" in message) hurry.noteCommit(!message.whole);
    const known = gate.coverage(bucket);
    const before = Object.keys(message.caches).map((cache) => [cache, known.get(cache)] as const);
    if (gate.adopt(message) === "break") this.#forgetAll();
    for (const name of keys) {
      flights.drop(name);
      near?.drop(name);
      changes.note(name);
      copies.drop(name);
    }
    const changed = before.filter(([cache, old]) => !isDeepStrictEqual(old, known.get(cache)));
    for (const [cache] of changed) {
      changes.note(cache);
      copies.flush(cache);
    }
    const flushed = new Set(
      changed.flatMap(([cache, old]) => (old && old.generation !== known.get(cache)?.generation ? old.id : [])),
    );
    hotKeys.refill(keys, flushed);

    const isKnown = gate.views[bucket] !== undefined;
    if (bucket === 0 && isKnown)
      coverage.compare(message.whole ? "all" : [...changed.map(([cache]) => cache), ...Object.keys(message.pending)]);
    return isKnown;
  }

  onPoll(state: Announcement): void {
    this.#forgetAll();
    this.onBroadcast(state);
  }

  onInterruption(): void {
    this.#parts.gate.reset();
    this.#forgetAll();
  }

  #forgetAll(): void {
    this.#parts.flights.clear();
    this.#parts.changes.clear();
    this.#parts.near?.clear();
    this.#parts.copies.flush();
  }
}
