import type { Link, Network } from "./network.ts";

/** The longest that a turn lasts while Redis is not busy. */
export const USUAL_TURN_MS = 0.3;

export interface Tracker {
  readonly link: Link;
  readonly prefixes: readonly string[];
  hear(keys: string[]): void;
}

/**
 * `CLIENT TRACKING BCAST`. Redis gathers the keys that are written in one turn of its event loop, and names each once when
 * the turn ends. Replies leave only then too, so a client's next command always falls in a later turn. Turns are modelled
 * only from a tracked write on, since no others can be told apart.
 */
export class SimulatedTracking {
  readonly trackers = new Set<Tracker>();
  longestTurnMs = USUAL_TURN_MS;
  /** The writes that had no notice of their own, because their key had been written in the same turn. */
  mergedWrites = 0;
  readonly #network: Network;
  #turn: { readonly keys: Set<string>; readonly output: (() => void)[] } | undefined;

  constructor(network: Network) {
    this.#network = network;
  }

  /** Takes the keys that one command or script has changed. */
  noteWrites(keys: readonly string[]): void {
    const { scheduler, chance } = this.#network;
    for (const key of new Set(keys)) {
      if (![...this.trackers].some(({ prefixes }) => prefixes.some((prefix) => key.startsWith(prefix)))) continue;
      if (!this.#turn) scheduler.after(this.longestTurnMs * chance.between(0.1, 1), () => this.#endTurn());
      this.#turn ??= { keys: new Set(), output: [] };
      this.mergedWrites += Number(this.#turn.keys.has(key));
      this.#turn.keys.add(key);
    }
  }

  atEndOfTurn(send: () => void): void {
    if (this.#turn) this.#turn.output.push(send);
    else send();
  }

  /** Tracking lives in the server's memory, so no connection that has it outlasts the server, even behind a proxy. */
  loseTrackers(): void {
    for (const { link } of this.trackers) if (link.open) link.reset();
    this.trackers.clear();
  }

  #endTurn(): void {
    const { keys = [], output = [] } = this.#turn ?? {};
    this.#turn = undefined;
    this.#network.scheduler.note("redis", `tells of writes to ${[...keys].join(" ")}`);
    for (const tracker of this.trackers) {
      if (!tracker.link.open) this.trackers.delete(tracker);
      for (const prefix of tracker.prefixes) {
        const written = [...keys].filter((key) => key.startsWith(prefix));
        if (written.length > 0) tracker.hear(written);
      }
    }
    for (const send of output) send();
  }
}
