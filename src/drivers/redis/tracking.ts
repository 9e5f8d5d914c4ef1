import type { Redis as Server } from "ioredis";
import type { Clock } from "../../runtime/clock.ts";
import { primaries, type Redis } from "./client.ts";

const CONNECT_MS = 5000;

export interface WriteListener {
  /** These keys were written, deleted, expired or evicted, in any of the server's databases. */
  onWrites(keys: readonly Buffer[]): void;
  /** Writes may have gone unheard: a connection is lost, or a database was flushed. */
  onGap(): void;
}

export interface TrackingParts {
  readonly redis: Redis;
  readonly prefixes: readonly string[];
  /** Gives the channel to subscribe to. */
  readonly channel: () => Promise<string>;
  readonly listener: WriteListener;
  readonly clock: Clock;
}

/** One connection that tracks a primary. `stream` is that of the client's own connection to it. */
interface Tracker {
  readonly connection: Server;
  readonly stream: unknown;
}

/**
 * Hears of every write under some prefixes, from each primary of a Redis. A server gathers the writes of one turn of its
 * event loop, and names each of their keys once.
 */
export class Tracking {
  readonly #parts: TrackingParts;
  readonly #trackers = new Map<Server, Tracker>();
  #isClosed = false;

  constructor(parts: TrackingParts) {
    this.#parts = parts;
  }

  /**
   * Connects to the primaries that are not tracked yet. Once it resolves, each write that ended before the call has been
   * heard of, or `onGap` has been called.
   */
  async follow(): Promise<void> {
    const servers = this.#parts.redis.status === "ready" ? primaries(this.#parts.redis) : [];
    // After a failover the old primary may still answer, but the client has a new connection.
    for (const [server, { stream }] of this.#trackers)
      if (!servers.includes(server) || server.stream !== stream) this.#drop(server);
    if (servers.length === 0) throw new Error("Redis is not connected");
    const outcomes = await Promise.allSettled(servers.map((server) => this.#follow(server)));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  close(): void {
    this.#isClosed = true;
    for (const server of this.#trackers.keys()) this.#drop(server);
  }

  async #follow(server: Server): Promise<void> {
    if (this.#isClosed) return;
    try {
      const known = this.#trackers.get(server);
      if (known) await known.connection.ping();
      else await this.#parts.clock.within(CONNECT_MS, "Connecting to Redis", this.#open(server));
    } catch (error) {
      this.#drop(server);
      throw error;
    }
  }

  /** ioredis drops the pushes of RESP3, so the connection speaks RESP2 and has the notices sent to its own subscription. */
  async #open(server: Server): Promise<void> {
    const connection = server.duplicate({ protocol: 2, lazyConnect: true, retryStrategy: () => null });
    this.#trackers.set(server, { connection, stream: server.stream });
    this.#parts.listener.onGap();
    connection.on("error", () => {});
    connection.on("close", () => this.#trackers.get(server)?.connection === connection && this.#drop(server));
    connection.on("messageBuffer", (_channel: Buffer, keys: unknown) =>
      Array.isArray(keys) ? this.#parts.listener.onWrites(keys as Buffer[]) : this.#parts.listener.onGap(),
    );
    await connection.connect();
    const id = String(await connection.call("CLIENT", "ID"));
    const prefixes = withoutOverlaps(this.#parts.prefixes).flatMap((prefix) => ["PREFIX", prefix]);
    await connection.call("CLIENT", "TRACKING", "ON", "REDIRECT", id, "BCAST", ...prefixes);
    await connection.subscribe(await this.#parts.channel());
  }

  #drop(server: Server): void {
    const tracker = this.#trackers.get(server);
    if (!tracker) return;
    this.#trackers.delete(server);
    tracker.connection.disconnect();
    this.#parts.listener.onGap();
  }
}

/** Redis refuses a prefix that begins with another. */
function withoutOverlaps(prefixes: readonly string[]): string[] {
  const kept: string[] = [];
  for (const prefix of prefixes.toSorted()) {
    const last = kept.at(-1);
    if (last === undefined || !prefix.startsWith(last)) kept.push(prefix);
  }
  return kept;
}
