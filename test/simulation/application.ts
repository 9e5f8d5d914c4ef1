import type { Redis } from "ioredis";
import type { Span } from "./climate.ts";
import { APP_VALUES, type AppValue, contentOf } from "./rebuilt-caches.ts";
import { SimulatedRedisClient } from "./redis-client.ts";
import { type Data, randomRows } from "./shop.ts";
import type { World } from "./world.ts";

/** How long a request takes from its read of MySQL to its write to Redis. */
const STALL: Span = [0.5, 2500];
/** After a commit, the tailer's rebuild comes within about this time. */
const RACE: Span = [0.5, 40];

export interface AppCounts {
  /** The values that the application stored, and those of them that were out of date when it sent them. */
  fills: number;
  staleFills: number;
  deletes: number;
  /** The writes to a key for which Redis gave no notice of their own. */
  mergedWrites: number;
  quietTimes: number;
  comparedValues: number;
}

export function noAppCounts(): AppCounts {
  return { fills: 0, staleFills: 0, deletes: 0, mergedWrites: 0, quietTimes: 0, comparedValues: 0 };
}

type Command = readonly [name: string, ...args: string[]];

/** An application that fills and deletes the rebuilt keys itself, and knows nothing of cachetail. */
export class Application {
  readonly #counts = noAppCounts();
  readonly #world: World;
  readonly #redis: SimulatedRedisClient;
  #requestsUnderWay = 0;

  constructor(world: World) {
    this.#world = world;
    this.#redis = new SimulatedRedisClient(world.redis, world.network, { name: "app", alive: true, pausedUntil: 0 });
    void this.#redis.connect();
  }

  get counts(): AppCounts {
    return { ...this.#counts, mergedWrites: this.#world.redis.tracking.mergedWrites };
  }

  get isIdle(): boolean {
    return this.#requestsUnderWay === 0;
  }

  /** Begins one request. */
  act(): void {
    const { chance, address, timeline } = this.#world;
    const old = timeline.dataAt(timeline.visible);
    if (chance.happens(0.5)) return this.#touch(chance.pick(APP_VALUES), old, STALL);
    // It changes a row. Its own delete, or the fill of a request that has read the old row, then races the rebuild.
    const write = randomRows(address.server.loggedData, timeline.length, chance);
    const changed = APP_VALUES.filter((value) => hasChanged(value, old, write.result));
    address.server.write(write, () => {
      for (const value of changed) if (chance.happens(0.5)) this.#touch(value, old, RACE);
    });
  }

  /** A sentence for each value that differs from its query. It looks into Redis directly, where no fault reaches. */
  async differences(redis: Redis): Promise<string[]> {
    const { timeline } = this.#world;
    const held = await Promise.all(APP_VALUES.map((value) => heldIn(redis, value)));
    return APP_VALUES.flatMap((value, at) => {
      const [found, wanted] = [String(held[at]), String(contentOf(value, timeline.dataAt(timeline.visible)))];
      const name = [value.key, value.field].filter(Boolean).join(" ");
      return found === wanted ? [] : `${name} holds [${found}], and its query gives [${wanted}]`;
    });
  }

  noteQuietTime(): void {
    this.#counts.quietTimes++;
    this.#counts.comparedValues += APP_VALUES.length;
  }

  #touch(value: AppValue, read: Data, delay: Span): void {
    const { chance, scheduler, timeline } = this.#world;
    this.#requestsUnderWay++;
    scheduler.after(chance.between(...delay), () => {
      const content = contentOf(value, read);
      if (content.length === 0 || chance.happens(0.3)) {
        this.#counts.deletes++;
        return void this.#send([chance.pick(deletesOf(value, content))]);
      }
      this.#counts.fills++;
      this.#counts.staleFills += Number(hasChanged(value, read, timeline.dataAt(timeline.visible)));
      void this.#send(chance.pick(fillsOf(value, content)));
    });
  }

  /** A request that meets an error gives up, and may leave half of its work. */
  async #send(commands: readonly Command[]): Promise<void> {
    for (const [name, ...args] of commands) {
      const reply = await this.#redis.call(name, args).catch(() => undefined);
      if (reply === undefined) break;
    }
    this.#requestsUnderWay--;
  }
}

function hasChanged(value: AppValue, before: Data, after: Data): boolean {
  return contentOf(value, before).join() !== contentOf(value, after).join();
}

/** The ways to store a value. */
function fillsOf({ form, key, field = "" }: AppValue, content: readonly string[]): Command[][] {
  if (form === "string") return [[["set", key, ...content]]];
  if (form === "field") return [[["hset", key, field, ...content]]];
  const add: Command = form === "list" ? ["rpush", key, ...content] : ["zadd", key, "CH", ...content];
  return [[add], [["unlink", key], add]];
}

/** The ways to remove a value, or a part of it. */
function deletesOf({ form, key, field }: AppValue, content: readonly string[]): Command[] {
  const whole: Command = ["unlink", key];
  if (field !== undefined) return [whole, ["hdel", key, field]];
  return form === "zset" && content[1] ? [whole, ["zrem", key, content[1]]] : [whole];
}

/** In the form of `contentOf`. */
async function heldIn(redis: Redis, { form, key, field }: AppValue): Promise<string[]> {
  if (form === "list") return redis.lrange(key, 0, -1);
  if (form !== "zset") return [(await (field ? redis.hget(key, field) : redis.get(key))) ?? []].flat();
  const [, pairs] = await redis.zscan(key, "0");
  const members = pairs.flatMap((member, at) => (at % 2 === 0 ? [{ member, score: pairs[at + 1] ?? "" }] : []));
  return members.sort((one, other) => +one.member - +other.member).flatMap(({ member, score }) => [score, member]);
}
