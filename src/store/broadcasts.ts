import { type Redis, reconnectorOf } from "../drivers/redis/client.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Setbacks } from "../runtime/setbacks.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Names } from "./names.ts";

const ANNOUNCE_GAP_MS = 250;
const POLL_EVERY_MS = 200;
const SUBSCRIBE_AGAIN_MS = 1000;

/** What a purge publishes. Each other kind of broadcast has these fields too. */
export interface Notice {
  readonly bucket: number;
  /** The names of the entries and guards that were deleted. */
  readonly keys: readonly string[];
  /** By cache, its new coverage as text, or false if it is no longer covered. */
  readonly caches: Readonly<Record<string, string | false>>;
  /** By cache, the count of the oldest commit that has put off work for it, or false if there is none any more. */
  readonly pending: Readonly<Record<string, number | false>>;
  /** Set if `caches` and `pending` list all that there are, and not only what has changed. */
  readonly whole?: true;
  /** Set in a proxy's request that the tailer make so many commits without delay. */
  readonly hurry?: number;
}

/** What every commit publishes. */
export interface Committed extends Notice {
  readonly from: string;
  readonly to: string;
  readonly checkpoint: Checkpoint;
}

/** The whole state, which a proxy asks for after it has missed broadcasts. */
export interface Announcement extends Notice {
  readonly at: string;
  readonly checkpoint: Checkpoint;
}

export type Broadcast = Notice | Committed | Announcement;

export interface BroadcastListener {
  /** Says whether the listener now knows the whole state of the broadcast's bucket. */
  onBroadcast(message: Broadcast): boolean;
  /** Takes a state that was asked for in place of broadcasts. Which entries were deleted on the way to it is not known. */
  onPoll(state: Announcement): void;
  /** Broadcasts may be missed from now until the next one arrives. */
  onInterruption(): void;
}

/** Tells the whole state of a bucket, to a proxy that has missed broadcasts. */
export interface Announcer {
  /** Has the state broadcast. */
  announce(bucket: number): Promise<void>;
  /** Gives what `announce` would broadcast, or undefined if there is no state of this format. */
  announcement(bucket: number): Promise<Announcement | undefined>;
}

export interface SubscriptionParts {
  /** A connection for this alone. */
  readonly subscriber: Redis;
  readonly state: Announcer;
  readonly names: Names;
  readonly listener: BroadcastListener;
  readonly setbacks: Setbacks;
  readonly clock: Clock;
  readonly log: Log;
}

/** Passes the tailer's broadcasts to a listener. */
export class Subscription {
  readonly #parts: SubscriptionParts;
  /** When each bucket was last asked to announce its state. */
  readonly #askedAt: number[] = [];
  /** Ends the work for the present connection. */
  #connection = new AbortController();

  constructor(parts: SubscriptionParts) {
    const { subscriber, listener } = parts;
    this.#parts = parts;
    subscriber.on("ready", () => {
      this.close();
      this.#connection = new AbortController();
      void this.#subscribe(this.#connection.signal);
    });
    subscriber.on("close", () => {
      this.close();
      listener.onInterruption();
    });
    subscriber.on("message", (_channel: string, message: string) => this.#hear(message));
  }

  close(): void {
    this.#connection.abort();
  }

  async #subscribe(closed: AbortSignal): Promise<void> {
    const { subscriber, names, setbacks, log } = this.#parts;
    const reconnect = reconnectorOf(subscriber);
    const positions: string[] = [];
    while (!closed.aborted) {
      try {
        await subscriber.subscribe(names.broadcasts);
        return setbacks.clear("subscription");
      } catch (error) {
        const fields = { channel: names.broadcasts, error: messageOf(error) };
        if (!fields.error.startsWith("OOM")) {
          log.warn("cannot subscribe to broadcasts, so reads bypass", fields);
          setbacks.note("subscription", error);
          return reconnect();
        }
        // A full Redis takes no new subscriber, but it still runs the scripts that read, delete and commit.
        log.warn("Redis is at its maxmemory and refuses to subscribe, so the state is polled", fields);
        await this.#pollAWhile(positions, closed);
      }
    }
  }

  /** `positions` has the one that each bucket had at its last poll. */
  async #pollAWhile(positions: string[], closed: AbortSignal): Promise<void> {
    const { state, names, listener, clock, log } = this.#parts;
    const poll = async (bucket: number): Promise<void> => {
      const polled = await state.announcement(bucket);
      if (!polled || closed.aborted) return;
      // Only a tailer that is running vouches for a checkpoint, so the position must be seen to move.
      if (positions[bucket] !== undefined && positions[bucket] !== polled.at) listener.onPoll(polled);
      positions[bucket] = polled.at;
    };
    for (let waitedMs = 0; waitedMs < SUBSCRIBE_AGAIN_MS && !closed.aborted; waitedMs += POLL_EVERY_MS) {
      for (const result of await Promise.allSettled(names.buckets.map(poll)))
        if (result.status === "rejected") log.warn("could not poll the state", { error: messageOf(result.reason) });
      await clock.pause(POLL_EVERY_MS, closed);
    }
  }

  #hear(text: string): void {
    const { names, listener, log } = this.#parts;
    try {
      const message = JSON.parse(text) as Broadcast;
      if (message.caches === undefined) throw new Error("It is not of this version's format");
      if (!listener.onBroadcast(message) && "to" in message) this.#askForState(message.bucket);
    } catch (error) {
      log.warn("a broadcast cannot be read", { channel: names.broadcasts, error: messageOf(error) });
      listener.onInterruption();
    }
  }

  /** If the announcement is lost, a later commit leads here again. */
  #askForState(bucket: number): void {
    const { state, clock, log } = this.#parts;
    if (clock.now() - (this.#askedAt[bucket] ?? Number.NEGATIVE_INFINITY) < ANNOUNCE_GAP_MS) return;
    this.#askedAt[bucket] = clock.now();
    state
      .announce(bucket)
      .catch((error: unknown) => log.warn("could not ask for the state", { error: messageOf(error) }));
  }
}
