import type { Body } from "../cache/body.ts";
import type { BroadcastListener } from "../cache/broadcasts.ts";
import type { Definitions } from "../cache/definitions.ts";
import { type EntryKey, type EntryStore, LEASE_MS, type Lease } from "../cache/entries.ts";
import { foldSelectors, type Names } from "../cache/names.ts";
import type { Broadcast } from "../cache/state.ts";
import type { Config } from "../config/config.ts";
import type { ServedDefinition } from "../mapping/definition.ts";
import type { Pool } from "../mysql/pool.ts";
import { Weights } from "../mysql/weights.ts";
import type { Log } from "../report/log.ts";
import type { Metrics } from "../report/metrics.ts";
import { messageOf } from "../report/problem.ts";
import { contains } from "../source/checkpoint.ts";
import { pause } from "../time/wait.ts";
import { Bypasses } from "./bypass.ts";
import { Flights } from "./flights.ts";
import type { Gate, View } from "./gate.ts";
import { load, toReadError } from "./loader.ts";
import { checkParams, variantOf } from "./params.ts";
import { ReadError } from "./read-error.ts";

const TTL_JITTER = 0.1;
const FIRST_POLL_MS = 2;
const LAST_POLL_MS = 50;

export interface Answer {
  readonly outcome: "hit" | "miss" | "bypass";
  readonly body: Body;
}

export interface ReaderParts {
  readonly config: Config;
  readonly definitions: Definitions;
  readonly gate: Gate;
  readonly entries: EntryStore;
  readonly names: Names;
  readonly pool: Pool;
  readonly log: Log;
  readonly metrics: Metrics;
}

/** The read path: gate, flight, lease, fill; or a bypass when the cache cannot be trusted. */
export class Reader implements BroadcastListener {
  readonly #parts: ReaderParts;
  readonly #weights: Weights;
  readonly #flights = new Flights<Answer>();
  readonly #bypasses = new Bypasses<Answer>();

  constructor(parts: ReaderParts) {
    this.#parts = parts;
    this.#weights = new Weights((work) => parts.pool.use(work));
  }

  async read(cache: string, texts: readonly string[], strong: boolean): Promise<Answer> {
    const definition = this.#parts.definitions.served(cache);
    if (!definition) throw new ReadError("no-such-cache", "No served cache has this name.");
    const answer = await this.#read(definition, checkParams(definition, texts), strong);
    this.#parts.metrics.reads.inc({ cache, outcome: answer.outcome });
    return answer;
  }

  onBroadcast(broadcast: Broadcast): void {
    const { gate, definitions } = this.#parts;
    const before = gate.view?.generations ?? {};
    if (!gate.adopt(broadcast)) this.#flights.clear();
    for (const entry of broadcast.keys) this.#flights.dropEntry(entry);
    for (const id in before) if (before[id] !== broadcast.generations[id]) this.#flights.dropDefinition(id);
    definitions.compareWith(broadcast.generations);
  }

  onInterruption(): void {
    this.#parts.gate.reset();
    this.#flights.clear();
  }

  async #read(definition: ServedDefinition, values: readonly string[], strong: boolean): Promise<Answer> {
    const { gate } = this.#parts;
    if (!gate.verified) return this.#bypass(definition, values);
    const key = await this.#keyOf(definition, values);
    const head = strong ? await gate.passedHead() : undefined;
    // From here to the flight there is no await, or a rollback's older checkpoint could arrive after the check.
    const { view } = gate;
    const admitted = view && (strong ? head && contains(view.checkpoint, head) : gate.verified);
    if (!admitted || !view.generations[definition.id]) return this.#bypass(definition, values);
    return this.#flights.join(key, () => this.#fly(definition, values, key, view));
  }

  async #keyOf(definition: ServedDefinition, values: readonly string[]): Promise<EntryKey> {
    const selecting = values.filter((_, index) => definition.params[index]?.selects);
    const [selectors = []] = await foldSelectors(definition, [selecting], this.#weights).catch((error: unknown) => {
      throw toReadError(error);
    });
    const entry = this.#parts.names.entry(definition, selectors);
    return { definition: definition.id, entry, variant: variantOf(definition, values) };
  }

  async #fly(definition: ServedDefinition, values: readonly string[], key: EntryKey, view: View): Promise<Answer> {
    const { entries, config } = this.#parts;
    const deadline = performance.now() + config.mysql.queryTimeoutMs;
    for (let pollMs = FIRST_POLL_MS; performance.now() < deadline; pollMs = Math.min(pollMs * 2, LAST_POLL_MS)) {
      const found = await entries.read(key, view.position).catch((error: unknown) => this.#redisFailed(error));
      if (found?.outcome === "hit") return { outcome: "hit", body: found.body };
      if (found?.outcome === "leased") return this.#fill(definition, values, found.lease, view);
      if (found?.outcome !== "wait") break;
      await pause(pollMs);
    }
    return this.#bypass(definition, values);
  }

  /**
   * The lease exists before the query starts. Otherwise:
   *   proxy   reads price 10
   *   tailer  sees price 12, finds nothing to delete
   *   proxy   stores 10, wrong until it expires
   */
  async #fill(definition: ServedDefinition, values: readonly string[], lease: Lease, view: View): Promise<Answer> {
    const { entries, pool, metrics } = this.#parts;
    const { name, ttlMs, emptyTtlMs } = definition.cache;
    const failed = (error: unknown): undefined => this.#redisFailed(error);
    const renewal = setInterval(() => void entries.renew(lease).catch(failed), LEASE_MS / 4);
    let outcome: "stored" | "revoked" | undefined;
    try {
      const { body, empty, storable } = await load(pool, definition, values, view.checkpoint.server);
      if (!storable) return { outcome: "bypass", body };
      // Entries that were filled together must not expire together.
      const jittered = Math.ceil((empty ? emptyTtlMs : ttlMs) * (1 - TTL_JITTER * Math.random()));
      outcome = await entries.save(lease, body, jittered).catch(failed);
      if (outcome) metrics.fills.inc({ cache: name, outcome });
      return { outcome: "miss", body };
    } finally {
      clearInterval(renewal);
      if (!outcome) entries.release(lease).catch(failed);
    }
  }

  #bypass(definition: ServedDefinition, values: readonly string[]): Promise<Answer> {
    return this.#bypasses.run(definition.id + JSON.stringify(values), async () => {
      const { body } = await load(this.#parts.pool, definition, values);
      return { outcome: "bypass", body };
    });
  }

  #redisFailed(error: unknown): undefined {
    this.#parts.log.warn("redis command failed", { error: messageOf(error) });
  }
}
