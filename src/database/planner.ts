import type { Config } from "../config/config.ts";
import type { Session } from "../drivers/mysql/session.ts";
import { Plan } from "../plan/plan.ts";
import { isSameReading, type Resolved } from "../plan/resolve.ts";
import { Writes } from "../schema/statements/writes.ts";
import { LiveCatalog } from "./catalog.ts";

/** A config, and its caches resolved against the schema. Neither ever changes. */
export interface Snapshot {
  readonly config: Config;
  readonly plan: Plan;
}

/** What a part needs to see the snapshot of the moment. */
export interface CurrentSnapshot {
  readonly current: Snapshot;
}

/** Some caches of a config, and the triggers and views of its databases, as the schema has them now. */
export interface Rederived {
  readonly config: Config;
  readonly caches: readonly Resolved[];
  readonly writes: Writes;
}

/** The one owner of the snapshot that a process runs. It replaces the snapshot whole, and never edits it. */
export class Planner implements CurrentSnapshot {
  #current: Snapshot;

  constructor(first: Snapshot) {
    this.#current = first;
  }

  get current(): Snapshot {
    return this.#current;
  }

  /** Puts a reloaded config in force. */
  reload(snapshot: Snapshot): void {
    this.#current = snapshot;
  }

  /** Resolves the caches of these names again. What has changed comes into force, unless a reload overtook it. */
  async derive(session: Session, names: readonly string[]): Promise<Rederived> {
    const { config, plan: earlier } = this.#current;
    const catalog = await LiveCatalog.open(session);
    const configs = names.flatMap((name) => earlier.resolved(name)?.cache ?? []);
    const { caches, databases } = await Plan.derive(configs, catalog, earlier);
    const writes = await Writes.read([catalog.database, ...earlier.databases, ...databases], catalog);

    const { plan } = this.#current;
    const changed = caches.filter((read) => !read.locked && !isSameReading(read, plan.resolved(read.cache.name)));
    if (config === this.#current.config && changed.length > 0) this.#current = { config, plan: plan.with(changed) };
    return { config, caches, writes };
  }
}
