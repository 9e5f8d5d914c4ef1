import { randomBytes } from "node:crypto";
import type { Redis } from "../redis/client.ts";
import { Script } from "../redis/script.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Names } from "./names.ts";
import { NO_POSITION } from "./position.ts";

/** The version of the state and of the entries that it governs. */
export const STATE_FORMAT = "1";

const commitScript = new Script("commit");
const finishSweepScript = new Script("finish-sweep");

/** Definition to generation, for every definition that the tailer covers. */
export type Generations = Readonly<Record<string, string>>;

export interface State {
  readonly format: string;
  readonly position: string;
  readonly checkpoint: Checkpoint | undefined;
  readonly generations: Generations;
  /** App-owned cache to the token of its pending sweep. */
  readonly sweeps: ReadonlyMap<string, string>;
}

export interface Commit {
  readonly from: string;
  readonly to: string;
  readonly checkpoint: Checkpoint;
  readonly entries: readonly string[];
  readonly appKeys: readonly string[];
  readonly covered: readonly string[];
  readonly flushed: readonly string[];
  readonly swept: readonly string[];
}

/** What every commit publishes. */
export interface Broadcast {
  readonly from: string;
  readonly to: string;
  readonly checkpoint: Checkpoint;
  readonly generations: Generations;
  readonly keys: readonly string[];
}

export function randomToken(): string {
  return randomBytes(9).toString("base64url");
}

/** The tailer's state: one hash beside the entries, so that a Redis that rolls back takes both back together. */
export class StateStore {
  readonly #redis: Redis;
  readonly #names: Names;

  constructor(redis: Redis, names: Names) {
    this.#redis = redis;
    this.#names = names;
  }

  async read(): Promise<State> {
    const fields = await this.#redis.hgetall(this.#names.state);
    const sweeps = Object.entries(fields).filter(([field]) => field.startsWith("sweep:"));
    const { format = STATE_FORMAT, position = NO_POSITION, checkpoint, generations = "{}" } = fields;
    if (format !== STATE_FORMAT) {
      throw new Error(
        `${this.#names.state} has format ${format}, from a newer cachetail. Upgrade, or use another redis.prefix.`,
      );
    }
    return {
      format,
      position,
      checkpoint: checkpoint === undefined ? undefined : (JSON.parse(checkpoint) as Checkpoint),
      generations: JSON.parse(generations) as Generations,
      sweeps: new Map(sweeps.map(([field, token]) => [field.slice("sweep:".length), token])),
    };
  }

  commit({ from, to, checkpoint, entries, appKeys, ...batch }: Commit): Promise<"committed" | "refused"> {
    const { state, broadcasts } = this.#names;
    return commitScript.run(
      this.#redis,
      [state, ...entries, ...appKeys],
      [
        STATE_FORMAT,
        broadcasts,
        from,
        to,
        JSON.stringify(checkpoint),
        randomToken(),
        entries.length,
        JSON.stringify(batch),
      ],
    );
  }

  finishSweep(cache: string, token: string): Promise<"finished" | "asked-again"> {
    return finishSweepScript.run(this.#redis, [this.#names.state], [cache, token]);
  }
}
