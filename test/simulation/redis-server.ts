import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Redis } from "ioredis";
import type { Link, Network } from "./network.ts";
import { APP_PREFIX } from "./rebuilt-caches.ts";
import { SimulatedTracking } from "./redis-tracking.ts";
import type { Actor } from "./scheduler.ts";

const PRELUDE = readFileSync(new URL("virtual-time.lua", import.meta.url), "utf8");
export const SHARDS = 3;
const MEMBERS_KEY = "cachetail:members";
const MARKS_CHANNELS = "cachetail:marks";
/** The application's keys, and those that cachetail keeps in their slots. All lie in the first shard. */
const APP_KEYS = [APP_PREFIX, ...["claim", "lock", "draft", "built", "digests"].map((role) => `cachetail:{*}:${role}`)];
const READS = ["hmget", "exists", "get", "hget", "hexists", "type", "lrange", "llen", "zcard", "hscan", "zscan"];
const WRITES = ["unlink", "set", "hset", "hdel", "rpush", "zadd", "zrem"];
/** A write runs as a script, so that it is tracked as those of cachetail's scripts are. */
const ONE_WRITE = "-- Runs one command\nreturn redis.call(unpack(ARGV))";

/** Replaces the keys of one database that start with any of some texts by those of another. */
const COPY_KEYS = `
  local function keysIn(database)
    redis.call("SELECT", database)
    local keys = {}
    for index = 3, #ARGV do
      for _, key in ipairs(redis.call("KEYS", ARGV[index] .. "*")) do keys[#keys + 1] = key end
    end
    return keys
  end
  for _, key in ipairs(keysIn(ARGV[2])) do redis.call("DEL", key) end
  for _, key in ipairs(keysIn(ARGV[1])) do redis.call("COPY", key, key, "DB", ARGV[2], "REPLACE") end`;

export type Argument = string | number | Buffer;

type WrappedReply = [published: [Buffer, Buffer][], written: Buffer[], reply: unknown];

export interface Subscriber {
  readonly link: Link;
  hear(channel: string, message: string, shard: number): void;
}

export function shardOf(key: string): number {
  return Number(/\{(\d+)\}/.exec(key)?.[1] ?? 0) % SHARDS;
}

/** A real Redis that is given one command at a time, on virtual time. Database 1 holds the snapshot. */
export class SimulatedRedis {
  up = true;
  readonly subscribers = new Map<string, Set<Subscriber>>();
  /** Until when each process cannot connect. */
  readonly unreachableUntil = new Map<Actor, number>();
  /** Until when each process loses the messages about marks, while its connections stay whole. */
  readonly deafUntil = new Map<Actor, number>();
  readonly tracking: SimulatedTracking;
  #runId = 1;
  #evictedKeys = 0;
  readonly #real: Redis;
  readonly #network: Network;
  /** By the checksum of cachetail's script: its description, and the checksum of its wrapped form in the real Redis. */
  readonly #scripts = new Map<string, { title: string; sha: string }>();

  constructor(real: Redis, network: Network) {
    this.#real = real;
    this.#network = network;
    this.tracking = new SimulatedTracking(network);
  }

  /** Strings in the reply are Buffers. */
  async execute(client: string, command: string, args: readonly Argument[]): Promise<unknown> {
    if (command === "ping") return "PONG";
    if (command === "hgetall") return this.#real.hgetall(String(args[0])).then(inOrderOfField);
    if (command === "keys") return (await this.#real.keysBuffer(String(args[0]))).sort((a, b) => a.compare(b));
    if (command === "info") return `maxmemory:${2 ** 30}\nevicted_keys:${this.#evictedKeys}`;
    if (READS.includes(command)) return this.#real.callBuffer(command, [...args]);
    if (WRITES.includes(command)) {
      this.#network.scheduler.note("redis", `${client}: ${command} ${args.slice(0, 30).join(" ")}`);
      return this.#runScript(client, await this.#load(ONE_WRITE), [0, command.toUpperCase(), ...args]);
    }
    if (command === "eval") return this.#runScript(client, await this.#load(String(args[0])), args.slice(1));
    if (command === "evalsha") return this.#runScript(client, String(args[0]), args.slice(1));
    throw new Error(`The simulation does not know the command ${command}`);
  }

  publish(channel: string, message: string, shard: number): void {
    const { scheduler } = this.#network;
    scheduler.note("redis", `publishes ${message.slice(0, 2000)}`);
    for (const subscriber of this.subscribers.get(channel) ?? []) {
      const isDeaf = scheduler.now < (this.deafUntil.get(subscriber.link.client) ?? 0);
      if (!(isDeaf && channel.startsWith(MARKS_CHANNELS))) subscriber.hear(channel, message, shard);
    }
  }

  async loseAll(): Promise<void> {
    await this.#real.flushdb();
  }

  /** Makes the copy to which a rollback returns. */
  async snapshot(): Promise<void> {
    await this.#real.eval(COPY_KEYS, 0, 0, 1, "");
  }

  async rollBackAll(): Promise<void> {
    await this.#real.eval(COPY_KEYS, 0, 1, 0, "");
    this.tracking.loseTrackers();
  }

  /** As when one shard of a cluster fails over. */
  async rollBackShard(shard: number, buckets: number): Promise<void> {
    const starts = Array.from({ length: buckets }, (_, bucket) => `cachetail:{${bucket}}`).concat(
      MEMBERS_KEY,
      APP_KEYS,
    );
    await this.#real.eval(COPY_KEYS, 0, 1, 0, ...starts.filter((start) => shardOf(start) === shard));
    this.tracking.loseTrackers();
  }

  /** Takes the server down, and drops its connections and scripts. */
  stop(): void {
    this.up = false;
    this.#runId++;
    this.#scripts.clear();
    this.subscribers.clear();
    this.tracking.loseTrackers();
    for (const link of this.#network.linksTo(this)) link.reset();
  }

  /** Deletes one key that matches the pattern, and gives its name. */
  async evict(pattern: string): Promise<string | undefined> {
    const key = this.#network.chance.pick<string | undefined>((await this.#real.keys(pattern)).sort());
    if (key === undefined) return undefined;
    await this.#real.del(key);
    this.#evictedKeys++;
    this.tracking.noteWrites([key]);
    return key;
  }

  async #load(source: string): Promise<string> {
    const sha = createHash("sha1").update(source).digest("hex");
    if (this.#scripts.has(sha)) return sha;
    const body = source.replace(/^#!.*/, "");
    const wrapped = `${PRELUDE}\nlocal function script()\n${body}\nend\nlocal reply = script()\nreturn { published, written, reply }`;
    const title = /^-- (\S+ \S+ \S+)/m.exec(body)?.[1] ?? sha;
    this.#scripts.set(sha, { title, sha: String(await this.#real.script("LOAD", wrapped)) });
    return sha;
  }

  async #runScript(client: string, sha: string, args: readonly Argument[]): Promise<unknown> {
    const script = this.#scripts.get(sha);
    if (!script) throw new Error("NOSCRIPT No matching script.");
    const { scheduler } = this.#network;
    const all = [script.sha, ...args, this.#runId, Math.floor(scheduler.now)];
    const [published, written, reply = null] = (await this.#real.callBuffer("evalsha", all)) as WrappedReply;
    this.tracking.noteWrites(written.map(String));
    const keys = args.slice(1, 1 + Number(args[0])).map(String);
    scheduler.note("redis", `${client}: "${script.title}" ${keys.slice(0, 30).join(" ")} -> ${String(reply)}`);
    for (const [channel, message] of published) this.publish(String(channel), String(message), shardOf(keys[0] ?? ""));
    return reply;
  }
}

/** The order of a large hash's fields differs between runs of Redis. */
function inOrderOfField(fields: Record<string, string>): Record<string, string> {
  return Object.fromEntries(Object.entries(fields).sort(([one], [other]) => (one < other ? -1 : 1)));
}
