import { isDeepStrictEqual } from "node:util";
import { type CacheConfig, type Config, cdcFormatOf } from "../config/config.ts";
import { loadConfig } from "../config/load.ts";
import type { Stamps } from "../config/stamp.ts";
import type { Planner } from "../database/planner.ts";
import type { Plan } from "../plan/plan.ts";
import { type Resolved, withConfig } from "../plan/resolve.ts";
import type { ConfigState } from "../runtime/api-types.ts";
import type { Clock, Timer } from "../runtime/clock.ts";
import { type Log, logProblems } from "../runtime/log.ts";
import { failure, hasErrors, messageOf, type Problem } from "../runtime/problem.ts";
import { checkDatabase } from "./check/check.ts";
import { FileWatch } from "./file-watch.ts";
import { withLiveSettings } from "./live-settings.ts";

/** Editors write in steps, so the file must have been still for this long. */
const SETTLE_MS = 300;
const RETRY_MS = 5000;

/** The settings of which a running process cannot change all, by their names in the file. */
const FIXED: Readonly<Record<Exclude<keyof Config, "caches" | "protects" | "audit">, string>> = {
  mysql: "mysql",
  redis: "redis",
  prefix: "redis.prefix",
  queue: "queue",
  kafka: "kafka",
  http: "http",
  resp: "resp",
  sql: "sql",
  workers: "workers",
  log: "log",
  maxStalenessMs: "maxStaleness",
  nearCacheBytes: "nearCache",
  sweepRate: "sweepRate",
};

export interface ReloadParts {
  readonly file: string;
  /** The files from which the running config was read. */
  readonly files: Stamps;
  readonly planner: Planner;
  readonly clock: Clock;
  readonly log: Log;
  /** Called once new caches are in force. */
  readonly onReload: () => Promise<void>;
}

/** Keeps the running caches and the live settings in step with the config file and the files that it names. */
export class Reloader {
  state: ConfigState = { problems: [], needsRestart: [] };
  /** It has the newest live settings even while the file's caches are refused, as they are while MySQL is down. */
  live: Config;
  readonly #parts: ReloadParts;
  readonly #watch: FileWatch;
  #timer: Timer | undefined;
  #running = Promise.resolve();
  #renew: (config: Config) => void = () => {};

  constructor(parts: ReloadParts) {
    this.#parts = parts;
    this.live = parts.planner.current.config;
    this.#watch = new FileWatch(parts.files);
  }

  /** `renew` gives the listeners their live settings. */
  start(renew: (config: Config) => void): void {
    this.#renew = renew;
    this.#watch.start(this.#parts.clock, () => this.#schedule(SETTLE_MS));
  }

  reload(): void {
    this.#schedule(0);
  }

  close(): void {
    this.#watch.close();
    this.#timer?.cancel();
  }

  #schedule(delayMs: number): void {
    this.#timer?.cancel();
    const load = (): void => {
      this.#running = this.#running
        .then(() => this.#load())
        .catch((error: unknown) => this.#refuse([failure("reload", this.#parts.file, messageOf(error))]));
    };
    this.#timer = this.#parts.clock.after(delayMs, load, { background: true });
  }

  async #load(): Promise<void> {
    const { file, planner, log, onReload } = this.#parts;
    const { config: read, problems: inFile, files } = loadConfig(file, process.env);
    // A file that is refused may name fewer, and its mend may be to one of the others.
    this.#watch.follow(read ? files : new Map([...this.#watch.stamps, ...files]));
    if (!read) return this.#refuse(inFile);
    // This comes first, since the new certificates may be needed to reach MySQL.
    const running = withLiveSettings(this.live, read);
    this.live = running;
    this.#renew(running);
    if (read.mysql.database !== running.mysql.database || cdcFormatOf(read) !== cdcFormatOf(running)) {
      const message =
        "The file has another database or another source of changes, and its caches cannot run on the present one.";
      return this.#refuse([failure("config-needs-restart", file, message, "Restart cachetail.")]);
    }
    const config = { ...running, caches: read.caches, protects: read.protects };
    const unchanged = unchangedCaches(planner.current.plan, read.caches);
    const { plan, problems: all } = await checkDatabase(config, unchanged);
    // A cache that was already broken is no reason to refuse the others.
    const known = new Set(unchanged.flatMap((resolved) => resolved.problems));
    const problems = all.filter((problem) => !known.has(problem));
    if (!plan || hasErrors(problems)) {
      // MySQL may come back, or a migration bring the missing table.
      this.#schedule(RETRY_MS);
      return this.#refuse(problems);
    }
    planner.reload({ config, plan });
    await onReload();
    const needsRestart = (Object.keys(FIXED) as (keyof typeof FIXED)[])
      .filter((name) => !isDeepStrictEqual(read[name], running[name]))
      .filter((name) => name !== "queue" || read.queue !== read.redis || running.queue !== running.redis)
      .map((name) => FIXED[name]);
    this.state = { problems: [], needsRestart };
    logProblems(log, "check", [...inFile, ...problems]);
    if (needsRestart.length > 0) log.warn("changed settings need a restart", { settings: needsRestart.join(", ") });
    log.info("reloaded", { caches: config.caches.length });
  }

  #refuse(all: readonly Problem[]): void {
    const problems = all.filter(({ severity }) => severity === "error");
    this.state = { ...this.state, problems };
    logProblems(this.#parts.log, "the config file was refused", problems);
  }
}

/** The running caches that the file has as they were, though perhaps on other lines. */
function unchangedCaches(running: Plan, caches: readonly CacheConfig[]): Resolved[] {
  const withoutLines = (cache: CacheConfig): object => ({
    ...cache,
    where: "",
    watch: cache.watch.map((watch) => ({ ...watch, where: "" })),
  });
  return caches.flatMap((cache) => {
    const resolved = running.resolved(cache.name);
    return resolved && isDeepStrictEqual(withoutLines(resolved.cache), withoutLines(cache))
      ? withConfig(resolved, cache)
      : [];
  });
}
