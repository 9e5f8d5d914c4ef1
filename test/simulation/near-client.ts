import type { Socket } from "node:net";
import type { Memory } from "../../src/client/memory.ts";
import type { Result } from "../../src/client/results.ts";
import type { Stream } from "../../src/client/stream.ts";
import type { Link } from "./network.ts";
import type { SimulatedProcess } from "./process.ts";
import { checkValue, type Floors, floorsOf, stepCaughtUpTo } from "./reads.ts";
import { type Actor, VirtualClock } from "./scheduler.ts";
import { CACHES, type Cache } from "./shop.ts";
import { SocketPair } from "./socket-pair.ts";
import type { World } from "./world.ts";

/** Far longer than the least `maxStaleness`, so that it is not the timeout that ends the trust in a cut connection. */
const TIMEOUT_MS = 4000;
const MEMORY_BYTES = 1 << 20;

export interface ClientCounts {
  /** The reads that were answered, and those of them that the client's own memory answered. */
  reads: number;
  memoryHits: number;
  /** The hits in memory that had to equal the database, since the proxy had caught up with its last write. */
  exactHits: number;
  /** The hits in memory while nothing could reach the client from its proxy. */
  cutOffHits: number;
  connections: number;
}

export function noClientCounts(): ClientCounts {
  return { reads: 0, memoryHits: 0, exactHits: 0, cutOffHits: 0, connections: 0 };
}

interface Connection {
  readonly link: Link;
  readonly process: SimulatedProcess;
  readonly stream: Stream;
  /** By cache, the step that the proxy had caught up to when it sent the last answer to a ping that has arrived. */
  caughtUpTo: ReadonlyMap<Cache, number>;
}

/** An application's process with `cachetail/client` and its near cache. It has no plain HTTP to fall back on. */
export class NearClient implements Actor {
  readonly name: string;
  alive = true;
  pausedUntil = 0;
  /** A fault that strikes while the answer to its next ping is on the way. */
  atNextTrust: (() => void) | undefined;
  readonly #world: World;
  readonly #counts: ClientCounts;
  readonly #clock: VirtualClock;
  readonly #memory: Memory;
  #connection: Connection | undefined;

  constructor(name: string, world: World, counts: ClientCounts) {
    this.name = name;
    this.#world = world;
    this.#counts = counts;
    this.#clock = new VirtualClock(world.scheduler, this);
    this.#memory = new world.product.Memory(MEMORY_BYTES, this.#clock);
  }

  get link(): Link | undefined {
    return this.#connection?.link;
  }

  /** Makes one read as the client's `read` does, and checks it. `onExactHit` hears of a hit that had to equal the database. */
  read(cache: Cache, values: readonly number[], strong: boolean, onExactHit = (): void => {}): void {
    const world = this.#world;
    const { scheduler, timeline } = world;
    const { name } = cache.settings;
    const [label, at] = [JSON.stringify([name, ...values.map(String)]), this.#clock.now()];
    const what = `${strong ? "strong " : ""}read of ${name} ${values.join()} from ${scheduler.now.toFixed(3)}`;
    const floors = floorsOf(world, cache, strong);
    const check = (value: unknown, outcome: string, owed: Floors): void => {
      const json = value === null ? undefined : JSON.stringify(value);
      scheduler.note(this.name, `${what} -> ${outcome} ${json}`);
      checkValue(world, { process: this, cache, values }, what, json, owed);
      this.#counts.reads++;
    };

    const kept = strong ? undefined : this.#memory.get(label, at);
    if (kept !== undefined) {
      const { caughtUpTo, link, process } = this.#connection ?? {};
      const caughtUp = caughtUpTo?.get(cache) ?? 0;
      check(kept, "memory", { ...floors, P1: caughtUp });
      this.#counts.memoryHits++;
      this.#counts.cutOffHits += Number(!link?.open || !process?.alive || process.pausedUntil > scheduler.now);
      if (caughtUp < timeline.visible) return;
      this.#counts.exactHits++;
      return onExactHit();
    }
    const resolve = ({ value, outcome }: Result<never>): void => check(value, outcome, floors);
    const reject = (error: unknown): void => {
      const { code, stack } = error as { code?: string; stack: string };
      scheduler.note(this.name, `${what} is refused: ${code}`);
      if (code === undefined || code === "internal" || code.startsWith("bad-")) world.fail(`A ${what} threw ${stack}`);
    };
    this.#connection ??= this.#connect();
    this.#connection?.stream.send({ label, strong, at, resolve, reject });
  }

  #connect(): Connection | undefined {
    const world = this.#world;
    const { network, scheduler, chance, product } = world;
    const process = chance.pick(world.processes);
    const streamParts = process.running?.streamParts;
    if (!streamParts || !process.alive || process.pausedUntil > scheduler.now) return undefined;
    // The proxy writes all that it has queued at once. So the drops for all that it has caught up to are in these bytes,
    // or ahead of them.
    const onProxyWrite = (bytes: Buffer): (() => void) => {
      if (!bytes.includes(" trust ")) return () => {};
      this.atNextTrust?.();
      this.atNextTrust = undefined;
      const stepOf = (cache: Cache): number => stepCaughtUpTo(world, process, (name) => name === cache.settings.name);
      const caughtUpTo = new Map(CACHES.map((cache) => [cache, stepOf(cache)]));
      return () => (connection.caughtUpTo = caughtUpTo);
    };
    const { link, clientEnd, proxyEnd } = new SocketPair(network, this, process, onProxyWrite);
    new product.ProxyStream(proxyEnd as unknown as Socket, streamParts);
    const stream = new product.ClientStream(clientEnd as unknown as Socket, {
      url: process.name,
      timeoutMs: TIMEOUT_MS,
      memory: this.#memory,
      clock: this.#clock,
      onClose: () => {
        scheduler.note(this.name, "its connection has closed");
        this.#connection = undefined;
      },
    });
    const connection: Connection = { link, process, stream, caughtUpTo: new Map() };
    scheduler.note(this.name, `connects to ${process.name}`);
    this.#counts.connections++;
    return connection;
  }
}
