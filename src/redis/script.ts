import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Redis } from "ioredis";

type Argument = string | number | Buffer;

/** A file of the `lua` folder. */
export class Script {
  readonly #source: string;
  readonly #sha: string;

  constructor(name: string) {
    this.#source = readFileSync(new URL(`../../lua/${name}.lua`, import.meta.url), "utf8");
    this.#sha = createHash("sha1").update(this.#source).digest("hex");
  }

  run<Reply>(redis: Redis, keys: readonly string[], args: readonly Argument[]): Promise<Reply> {
    return this.#send((command, all) => redis.call(command, all), keys, args);
  }

  /** Text in the reply comes as bytes. */
  runRaw<Reply>(redis: Redis, keys: readonly string[], args: readonly Argument[]): Promise<Reply> {
    return this.#send((command, all) => redis.callBuffer(command, all), keys, args);
  }

  async #send<Reply>(
    call: (command: string, all: Argument[]) => Promise<unknown>,
    keys: readonly string[],
    args: readonly Argument[],
  ): Promise<Reply> {
    try {
      return (await call("evalsha", [this.#sha, keys.length, ...keys, ...args])) as Reply;
    } catch (error) {
      // The script did not run, so this is no duplicate.
      if (!(error as Error).message.startsWith("NOSCRIPT")) throw error;
      return (await call("eval", [this.#source, keys.length, ...keys, ...args])) as Reply;
    }
  }
}
