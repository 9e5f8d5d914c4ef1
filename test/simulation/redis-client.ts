import { EventEmitter } from "node:events";
import type { Link, Network } from "./network.ts";
import { type Argument, SHARDS, type SimulatedRedis, shardOf } from "./redis-server.ts";
import type { Actor } from "./scheduler.ts";

const COMMAND_TIMEOUT_MS = 2000;
const RECONNECT_MS = 100;
/** What a command costs for each of its arguments, which is how a bulk write makes the tailer fall behind. */
const MS_PER_ARGUMENT = 0.05;
const FREE_ARGUMENTS = 100;
const TRACKING_CHANNEL = "__redis__:invalidate";

/** The part of ioredis that the core uses, as cachetail sets it up: no offline queue, and no command is sent twice. */
export class SimulatedRedisClient extends EventEmitter {
  readonly isCluster: boolean;
  status: "wait" | "connecting" | "ready" | "end" = "wait";
  stream = { destroy(): void {} };
  readonly #server: SimulatedRedis;
  readonly #network: Network;
  readonly #actor: Actor;
  readonly #unanswered = new Set<(error: Error) => void>();
  #link: Link | undefined;
  readonly #subscriptions = new Map<string, () => void>();
  /** For a client that never reconnects: hears whether its one attempt to connect has succeeded. */
  #onlyAttempt: ((error?: Error) => void) | undefined;
  #reconnects = true;
  #trackedPrefixes: readonly string[] = [];

  constructor(server: SimulatedRedis, network: Network, actor: Actor, isCluster = false) {
    super();
    this.isCluster = isCluster;
    this.#server = server;
    this.#network = network;
    this.#actor = actor;
  }

  async connect(): Promise<void> {
    this.#connectAfter(this.#network.latencyMs("redis"));
    if (this.#reconnects) return;
    await new Promise<void>((resolve, reject) => (this.#onlyAttempt = (error) => (error ? reject(error) : resolve())));
  }

  disconnect(): void {
    this.status = "end";
    this.#link?.close();
  }

  /** The only `retryStrategy` that the core gives is one that never tries again. */
  duplicate(options: { lazyConnect?: boolean; retryStrategy?: unknown } = {}): SimulatedRedisClient {
    const copy = new SimulatedRedisClient(this.#server, this.#network, this.#actor);
    copy.#reconnects = options.retryStrategy === undefined;
    if (!options.lazyConnect) void copy.connect();
    return copy;
  }

  /** One link stands for the connections to all nodes. */
  nodes(): object[] {
    return [{ status: this.status, stream: this.stream, ping: () => this.ping() }];
  }

  ping(): Promise<unknown> {
    return this.callBuffer("ping", []);
  }

  hgetall(key: string): Promise<unknown> {
    return this.#send(shardOf(key), () => this.#server.execute(this.#actor.name, "hgetall", [key]));
  }

  async hmget(key: string, ...fields: string[]): Promise<unknown> {
    return asText(
      await this.#send(shardOf(key), () => this.#server.execute(this.#actor.name, "hmget", [key, ...fields])),
    );
  }

  exists(key: string): Promise<unknown> {
    return this.#send(shardOf(key), () => this.#server.execute(this.#actor.name, "exists", [key]));
  }

  info(): Promise<unknown> {
    return this.#ask("info");
  }

  async type(key: Argument): Promise<unknown> {
    return asText(await this.#ask("type", key));
  }

  getBuffer(key: Argument): Promise<unknown> {
    return this.#ask("get", key);
  }

  hgetBuffer(key: Argument, field: Argument): Promise<unknown> {
    return this.#ask("hget", key, field);
  }

  hexists(key: Argument, field: Argument): Promise<unknown> {
    return this.#ask("hexists", key, field);
  }

  hset(key: Argument, field: Argument, value: Argument): Promise<unknown> {
    return this.#ask("hset", key, field, value);
  }

  hdel(key: Argument, field: Argument): Promise<unknown> {
    return this.#ask("hdel", key, field);
  }

  hscanBuffer(...args: Argument[]): Promise<unknown> {
    return this.#ask("hscan", ...args);
  }

  async zscan(...args: Argument[]): Promise<unknown> {
    return asText(await this.#ask("zscan", ...args));
  }

  async lrange(...args: Argument[]): Promise<unknown> {
    return asText(await this.#ask("lrange", ...args));
  }

  unlink(keys: Buffer[]): Promise<unknown> {
    return this.#send(0, () => this.#server.execute(this.#actor.name, "unlink", keys));
  }

  async scanBuffer(_cursor: string, _match: string, glob: string): Promise<unknown> {
    return ["0", await this.#send(0, () => this.#server.execute(this.#actor.name, "keys", [glob]))];
  }

  async call(command: string, ...args: (Argument | Argument[])[]): Promise<unknown> {
    if (command === "CLIENT") return this.#send(0, async () => this.#runClientCommand(args.map(String)));
    return asText(await this.callBuffer(command.toLowerCase(), args.flat()));
  }

  async callBuffer(command: string, args: Argument[]): Promise<unknown> {
    if (args.length > FREE_ARGUMENTS)
      await new Promise<void>((resolve) =>
        this.#network.scheduler.after(args.length * MS_PER_ARGUMENT, resolve, this.#actor),
      );
    const firstKey = String(args[2] ?? "");
    return this.#send(shardOf(firstKey), () => this.#server.execute(this.#actor.name, command, args));
  }

  publish(channel: string, message: string): Promise<unknown> {
    const shard = this.isCluster ? this.#network.chance.below(SHARDS) : 0;
    return this.#send(shard, async () => this.#server.publish(channel, message, shard));
  }

  subscribe(...channels: string[]): Promise<unknown> {
    const link = this.#link as Link;
    return this.#send(0, async () => {
      for (const channel of channels) this.#addSubscriber(channel, link);
    });
  }

  unsubscribe(channel: string): Promise<unknown> {
    return this.#send(0, async () => this.#subscriptions.get(channel)?.());
  }

  #ask(command: string, ...args: Argument[]): Promise<unknown> {
    return this.#send(shardOf(String(args[0])), () => this.#server.execute(this.#actor.name, command, args));
  }

  /** Notices can go only to the connection that asks for them, so one id serves for all. */
  #runClientCommand(words: readonly string[]): string {
    if (words.join(" ") === "ID") return "1";
    if (!words.join(" ").startsWith("TRACKING ON REDIRECT 1 BCAST PREFIX "))
      throw new Error(`The simulation does not know CLIENT ${words.join(" ")}`);
    this.#trackedPrefixes = words.filter((_, at) => words[at - 1] === "PREFIX");
    return "OK";
  }

  /** In RESP2, Redis drops the notices for a connection that has not subscribed yet. */
  #addTracker(link: Link): void {
    const hear = (keys: string[]): void => {
      const names = keys.map((key) => Buffer.from(key));
      link.toClient(() => this.emit("messageBuffer", Buffer.from(TRACKING_CHANNEL), names));
    };
    this.#server.tracking.trackers.add({ link, prefixes: this.#trackedPrefixes, hear });
  }

  #addSubscriber(channel: string, link: Link): void {
    if (channel === TRACKING_CHANNEL) return this.#addTracker(link);
    const all = this.#server.subscribers.get(channel) ?? new Set();
    const subscriber = {
      link,
      hear: (name: string, message: string, shard: number): void => {
        const send = (): void => link.toClient(() => this.emit("message", name, message), shard);
        if (link.open) this.#server.tracking.atEndOfTurn(send);
        else all.delete(subscriber);
      },
    };
    this.#subscriptions.get(channel)?.();
    this.#subscriptions.set(channel, () => all.delete(subscriber));
    this.#server.subscribers.set(channel, all.add(subscriber));
  }

  #connectAfter(delayMs: number): void {
    this.status = "connecting";
    const connect = (): void => {
      if (this.status === "end") return this.#onlyAttempt?.(new Error("Connection is closed."));
      const isCutOff = this.#network.scheduler.now < (this.#server.unreachableUntil.get(this.#actor) ?? 0);
      if (!this.#server.up || isCutOff)
        return this.#reconnects ? this.#connectAfter(RECONNECT_MS) : this.#onlyAttempt?.(new Error("ECONNREFUSED"));
      const drop = (): void => this.#drop(link);
      const link = this.#network.open("redis", this.#actor, this.#server, drop);
      this.#link = link;
      this.stream = { destroy: drop };
      this.status = "ready";
      this.emit("ready");
      this.#onlyAttempt?.();
    };
    this.#network.scheduler.after(delayMs, connect, this.#actor);
  }

  #drop(link: Link): void {
    if (link !== this.#link || this.status !== "ready") return;
    link.close();
    if (this.#reconnects) this.#connectAfter(RECONNECT_MS);
    else this.status = "end";
    for (const fail of this.#unanswered) fail(new Error("Connection is closed."));
    this.emit("close");
  }

  #send(shard: number, execute: () => Promise<unknown>): Promise<unknown> {
    const link = this.#link;
    if (!link || this.status !== "ready") return Promise.reject(new Error("enableOfflineQueue is false"));
    return new Promise((resolve, reject) => {
      const end = (): void => {
        timer.cancel();
        this.#unanswered.delete(fail);
      };
      const fail = (error: Error): void => {
        end();
        reject(error);
      };
      const succeed = (reply: unknown): void => {
        end();
        resolve(reply);
      };
      const timeOut = (): void => fail(new Error("Command timed out"));
      const timer = this.#network.scheduler.after(COMMAND_TIMEOUT_MS, timeOut, this.#actor);
      this.#unanswered.add(fail);
      const arrive = async (): Promise<void> => {
        if (!this.#server.up) return;
        const answer = (deliver: () => void): void =>
          this.#server.tracking.atEndOfTurn(() => link.toClient(deliver, shard));
        try {
          const reply = await execute();
          answer(() => succeed(reply));
        } catch (error) {
          // Any other error is a fault in a script or in the simulation, and must end the run.
          if (!(error as Error).message.startsWith("NOSCRIPT")) throw error;
          answer(() => fail(error as Error));
        }
      };
      link.toServer(arrive, shard);
    });
  }
}

function asText(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(asText);
  return Buffer.isBuffer(reply) ? reply.toString() : reply;
}
