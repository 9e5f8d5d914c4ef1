import type { Generations } from "../cache/state.ts";
import type { Config } from "../config/config.ts";
import { isServed, type ServedDefinition } from "../mapping/definition.ts";
import { Plan } from "../mapping/plan.ts";
import { LiveCatalog } from "../mysql/catalog.ts";
import { Session } from "../mysql/session.ts";
import type { Log } from "../report/log.ts";
import { messageOf } from "../report/problem.ts";

const CATALOG_TIMEOUT_MS = 30_000;
const RETRY_MS = 2000;

/** A proxy's own definitions of the served caches. One that the tailer does not cover is derived again. */
export class Definitions {
  readonly #config: Config;
  readonly #log: Log;
  readonly #byName = new Map<string, ServedDefinition>();
  #deriving = false;
  #tried = { covered: "", at: 0 };

  constructor(config: Config, plan: Plan, log: Log) {
    this.#config = config;
    this.#log = log;
    this.#adopt(plan);
  }

  get(name: string): ServedDefinition | undefined {
    return this.#byName.get(name);
  }

  compareWith(generations: Generations): void {
    const uncovered = [...this.#byName.values()].filter(({ id }) => !Object.hasOwn(generations, id));
    if (uncovered.length === 0 || this.#deriving) return;
    const covered = Object.keys(generations).sort().join();
    if (covered === this.#tried.covered) {
      if (performance.now() - this.#tried.at < RETRY_MS) return;
      const caches = uncovered.map(({ cache }) => cache.name).join(", ");
      this.#log.warn("the tailer does not cover these caches, so their reads bypass", { caches });
    }
    this.#deriving = true;
    this.#derive()
      .catch((error: unknown) => this.#log.warn("could not read the schema", { error: messageOf(error) }))
      .finally(() => {
        this.#tried = { covered, at: performance.now() };
        this.#deriving = false;
      });
  }

  async #derive(): Promise<void> {
    const session = await Session.open(this.#config.mysql, CATALOG_TIMEOUT_MS);
    try {
      const served = this.#config.caches.filter((cache) => cache.owner === "cachetail");
      this.#adopt(await Plan.derive(served, await LiveCatalog.open(session)));
    } finally {
      session.close();
    }
  }

  /** A cache that no longer fits the schema keeps its last definition, under which its reads bypass. */
  #adopt(plan: Plan): void {
    for (const definition of plan.definitions.filter(isServed)) this.#byName.set(definition.cache.name, definition);
  }
}
