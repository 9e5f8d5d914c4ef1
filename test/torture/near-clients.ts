import { setTimeout as sleep } from "node:timers/promises";
import { CachetailError, Client } from "../../src/client/index.ts";
import { eventually } from "../support/eventually.ts";
import { type Link, type Relay, startRelay } from "../support/relay.ts";
import { KEYS } from "./database.ts";
import { CACHES, type Fleet } from "./fleet.ts";
import type { History } from "./history.ts";
import type { Verdicts } from "./verdicts.ts";
import type { Random } from "./workload.ts";

/** Longer than any pause or cut. A client that gave up its connection would empty its memory, and hide a fault in its clock. */
const TIMEOUT_MS = 5000;
const MOST_REST_MS = 20;
/** It has no row, and nobody writes it. */
const ABSENT_KEY = 0;

export interface NearClientParts {
  readonly fleet: Fleet;
  readonly history: History;
  readonly verdicts: Verdicts;
  readonly random: Random;
}

interface Reader {
  readonly process: number;
  readonly client: Client<Record<string, { version: number }>>;
  /** It leads to the process at whichever port that has now, so the client and its memory outlive a kill. */
  readonly relay: Relay;
}

/** One `cachetail/client` with a near cache for each process. */
export class NearClients {
  /** `hits` counts only those in the client's own memory. `reads` and `hits` leave out quiet times, when nearly all would hit. */
  readonly counts = { reads: 0, hits: 0, settled: 0, settledHits: 0, refused: 0 };
  readonly #parts: NearClientParts;
  readonly #readers: Promise<Reader[]>;

  constructor(parts: NearClientParts) {
    const { fleet } = parts;
    const open = async (process: number): Promise<Reader> => {
      const relay = await startRelay(() => Number(new URL(fleet.processes[process]?.url ?? "").port));
      const url = `http://127.0.0.1:${relay.port}`;
      return { process, relay, client: new Client({ url, nearCache: true, timeoutMs: TIMEOUT_MS }) };
    };
    this.#parts = parts;
    this.#readers = Promise.all([...fleet.processes.keys()].map(open));
  }

  /** The connections of all the clients. */
  async links(): Promise<Link[]> {
    return (await this.#readers).flatMap(({ relay }) => [...relay.links]);
  }

  async run(isStopped: () => boolean, isQuiet: () => boolean): Promise<void> {
    const { random } = this.#parts;
    const read = async (reader: Reader): Promise<void> => {
      const isCounted = !isQuiet();
      const cache = CACHES[random(CACHES.length)]?.name ?? "";
      const outcome = await this.#check(reader, cache, 1 + random(KEYS.length), "plain");
      if (isCounted) this.counts[outcome === undefined ? "refused" : "reads"]++;
      if (isCounted && outcome === "memory") this.counts.hits++;
    };
    const readOn = async (reader: Reader): Promise<void> => {
      // No read waits for the last, since the memory matters most while a miss gets no answer.
      for (; !isStopped(); await sleep(random(MOST_REST_MS))) void read(reader);
      reader.relay.stop();
    };
    await Promise.all((await this.#readers).map(readOn));
  }

  /** For when nothing is written. Reads every key, and throws unless each client comes to use its memory again. */
  async settle(): Promise<void> {
    await Promise.all((await this.#readers).map((reader) => this.#settle(reader)));
  }

  async #settle(reader: Reader): Promise<void> {
    const { client, process } = reader;
    // A hit in memory shows that there is a stream. All further reads take it, and so go to one worker.
    await eventually(async () => {
      const { outcome } = await this.#read(reader, "item", ABSENT_KEY);
      if (outcome !== "memory") throw new Error(`The client of process ${process} does not use its memory again.`);
    }, 90_000);
    for (const { name } of CACHES) {
      await eventually(async () => {
        const { outcome } = await client.read(name, ABSENT_KEY, { strong: true });
        if (outcome !== "hit" && outcome !== "miss") throw new Error(`Process ${process} did not catch up on ${name}.`);
      }, 90_000);
      for (const outcome of await Promise.all(KEYS.map((key) => this.#check(reader, name, key, "settled")))) {
        if (outcome !== undefined) this.counts.settled++;
        if (outcome === "memory") this.counts.settledHits++;
      }
    }
  }

  /** Gives the read's outcome, or undefined if it was refused or cut off. */
  async #check(reader: Reader, cache: string, key: number, kind: "plain" | "settled"): Promise<string | undefined> {
    const { history, verdicts } = this.#parts;
    const startedAt = performance.now();
    try {
      const answer = await this.#read(reader, cache, key);
      const endedAt = performance.now();
      const stale = history.check({ key, cache, process: reader.process, kind, ...answer, startedAt, endedAt });
      verdicts.add(stale && { ...stale, rule: kind === "plain" ? "P2 client" : "P1 client" });
      return answer.outcome;
    } catch (error) {
      if (error instanceof CachetailError) return undefined;
      throw error;
    }
  }

  /** The outcome is `memory` if the answer came within this turn of the event loop, as none can through the relay. */
  async #read({ client }: Reader, cache: string, key: number): Promise<{ outcome: string; value: number | null }> {
    let hasWaited = false;
    setImmediate(() => (hasWaited = true));
    const { outcome, value } = await client.read(cache, key);
    return { outcome: hasWaited ? outcome : "memory", value: value?.version ?? null };
  }
}
