import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Names } from "./names.ts";

const seatScript = new Script("seat");

/** The place in Redis that the elected tailer holds. */
export class Seat {
  readonly #redis: Redis;
  readonly #names: Names;

  constructor(redis: Redis, names: Names) {
    this.#redis = redis;
    this.#names = names;
  }

  /** Takes the seat, or keeps it, for this long. Says whether the token now has it. */
  async hold(token: string, termMs: number): Promise<boolean> {
    return (await seatScript.run(this.#redis, [this.#names.seat], [token, termMs])) === "held";
  }

  async leave(token: string): Promise<void> {
    await this.hold(token, 0);
  }
}
