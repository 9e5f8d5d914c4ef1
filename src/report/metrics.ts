import { Counter, Registry } from "prom-client";

/** Labels hold only cache names and fixed words, so their number is bounded by the config. */
export class Metrics {
  readonly registry = new Registry();
  readonly reads = this.#counter("reads", "Reads answered, by where the answer came from.", ["cache", "outcome"]);
  readonly fills = this.#counter("fills", "Fills, stored or revoked by a change.", ["cache", "outcome"]);
  readonly flushes = this.#counter("flushes", "Whole caches invalidated, by reason.", ["cache", "reason"]);
  readonly invalidatedKeys = this.#counter("invalidated_keys", "Single keys invalidated.", ["cache"]);

  #counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    return new Counter({ name: `cachetail_${name}_total`, help, labelNames, registers: [this.registry] });
  }
}
