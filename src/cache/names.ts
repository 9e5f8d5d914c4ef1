import type { Config } from "../config/config.ts";
import type { ServedDefinition } from "../mapping/definition.ts";
import type { Weights } from "../mysql/weights.ts";

/** Where cachetail's own things lie in Redis. `{0}` is the bucket, a hash tag that keeps entries beside their state. */
export class Names {
  /** Starts every key of cachetail's own. */
  readonly own: string;
  readonly state: string;
  readonly seat: string;
  readonly queue: string;
  /** Channels are shared by all databases of a server, so this one carries the database's number. */
  readonly broadcasts: string;
  readonly #entry: string;

  constructor({ prefix, redis }: Pick<Config, "prefix" | "redis">) {
    this.own = `${prefix}:`;
    this.state = `${prefix}:{0}:state`;
    this.seat = `${prefix}:tailer`;
    this.queue = `${prefix}:{queue}`;
    this.broadcasts = `${prefix}:{0}:broadcasts:${redis.db}`;
    this.#entry = `${prefix}:{0}:entry:`;
  }

  /** `selectors` are the folded values of the selecting parameters. */
  entry(definition: ServedDefinition, selectors: readonly string[]): string {
    return `${this.#entry}${definition.id}:${selectors.map(encodeURIComponent).join(":")}`;
  }
}

/**
 * Replaces text by its weight in the column's collation, so that `Bob` and `bob` name one entry when MySQL takes them as
 * equal. Each tuple holds the canonical values of the selecting parameters.
 */
export async function foldSelectors(
  definition: ServedDefinition,
  tuples: readonly (readonly string[])[],
  weights: Weights,
): Promise<string[][]> {
  const folded = tuples.map((tuple) => [...tuple]);
  for (const [index, { type }] of definition.params.filter((param) => param.selects).entries()) {
    if (type.kind !== "text") continue;
    const texts = await weights.fold(
      type,
      tuples.map((tuple) => tuple[index] ?? ""),
    );
    folded.forEach((tuple, row) => tuple.splice(index, 1, texts[row] ?? ""));
  }
  return folded;
}
