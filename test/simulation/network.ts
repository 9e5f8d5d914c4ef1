import type { Chance } from "./chance.ts";
import type { Actor, Scheduler } from "./scheduler.ts";

export type LinkKind = "redis" | "mysql" | "binlog" | "client";

/** Keeps the order of messages on one lane, where times are rounded. */
const LEAST_SPACING_MS = 1e-6;

/** All connections of a world. */
export class Network {
  readonly scheduler: Scheduler;
  readonly chance: Chance;
  readonly links = new Set<Link>();
  /** While a kind of link is congested, this is the longest that a message on it may take. */
  readonly congestionMs: Record<LinkKind, number> = { redis: 0, mysql: 0, binlog: 0, client: 0 };
  /** While this is set, every message of the binlog takes so long. */
  binlogLagMs = 0;

  constructor(scheduler: Scheduler, chance: Chance) {
    this.scheduler = scheduler;
    this.chance = chance;
  }

  latencyMs(kind: LinkKind): number {
    if (kind === "binlog" && this.binlogLagMs > 0) return this.binlogLagMs;
    const congestionMs = this.congestionMs[kind];
    if (congestionMs > 0 && this.chance.happens(0.3)) return this.chance.between(1, congestionMs);
    return this.chance.happens(0.02) ? this.chance.between(1, 30) : this.chance.between(0.05, 0.6);
  }

  open(kind: LinkKind, client: Actor, server: object, onReset: () => void): Link {
    const link = new Link(this, kind, client, server, onReset);
    this.links.add(link);
    return link;
  }

  linksTo(server: object): Link[] {
    return [...this.links].filter((link) => link.server === server);
  }
}

/** One TCP connection. Its messages arrive in order, late or never, and never twice. */
export class Link {
  readonly kind: LinkKind;
  readonly client: Actor;
  readonly server: object;
  /** `closed` by the client still delivers what it had sent. `lost` delivers nothing. */
  #state: "open" | "closed" | "lost" = "open";
  readonly #network: Network;
  readonly #onReset: () => void;
  /** When the last message of each lane arrives. */
  readonly #busyUntil = new Map<string, number>();
  #stalledUntil = 0;

  constructor(network: Network, kind: LinkKind, client: Actor, server: object, onReset: () => void) {
    this.#network = network;
    this.kind = kind;
    this.client = client;
    this.server = server;
    this.#onReset = onReset;
  }

  get open(): boolean {
    return this.#state === "open" && this.client.alive;
  }

  /** A client of a cluster has a connection to each shard. Those are the lanes, which can overtake each other. */
  toServer(deliver: () => unknown, lane = 0): void {
    if (this.open) this.#send(`>${lane}`, () => this.#state !== "lost" && deliver(), undefined);
  }

  toClient(deliver: () => void, lane = 0): void {
    const arrive = (): void => {
      if (this.open) deliver();
    };
    if (this.open) this.#send(`<${lane}`, arrive, this.client);
  }

  close(): void {
    if (this.#state === "open") this.#state = "closed";
    this.#network.links.delete(this);
  }

  /** Drops all messages from now on, and tells nobody. */
  lose(): void {
    this.#state = "lost";
    this.#network.links.delete(this);
  }

  /** Drops all messages, and the client hears of it. */
  reset(): void {
    this.lose();
    this.#network.scheduler.after(this.#network.latencyMs(this.kind), () => this.#onReset(), this.client);
  }

  /** Holds back what is sent from now on. */
  stall(durationMs: number): void {
    this.#stalledUntil = this.#network.scheduler.now + durationMs;
  }

  #send(lane: string, deliver: () => unknown, actor: Actor | undefined): void {
    const { scheduler } = this.#network;
    const earliest = Math.max(scheduler.now, this.#stalledUntil) + this.#network.latencyMs(this.kind);
    const at = Math.max(earliest, (this.#busyUntil.get(lane) ?? 0) + LEAST_SPACING_MS);
    this.#busyUntil.set(lane, at);
    scheduler.after(at - scheduler.now, deliver, actor);
  }
}
