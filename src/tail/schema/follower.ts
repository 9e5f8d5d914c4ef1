import { type Config, cdcFormatOf } from "../../config/config.ts";
import type { Planner } from "../../database/planner.ts";
import type { Batch, FlushRecord } from "../../mapping/batch.ts";
import { type Ddl, tablesByCache } from "../../mapping/ddl.ts";
import type { Precision, Trust } from "../../mapping/mapper.ts";
import { survive } from "../../mapping/survive.ts";
import type { Coverable } from "../../plan/definition.ts";
import { Plan, type Reach } from "../../plan/plan.ts";
import { type Resolved, withConfig } from "../../plan/resolve.ts";
import { isSharedCache } from "../../plan/shapes/shared-rule.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { hasErrors, messageOf } from "../../runtime/problem.ts";
import type { Change, Transaction, UnloggedChange } from "../../schema/change.ts";
import type { Writes } from "../../schema/statements/writes.ts";
import { contains, type Place } from "../../source/checkpoint.ts";
import type { Feed } from "../../source/feed.ts";
import type { Patience } from "../patience.ts";
import type { SideLimits, SidePool } from "../side-pool.ts";
import type { Covering, Inherited, Pending, Postponer, Sink } from "../sink.ts";
import { DdlLog } from "./ddl-log.ts";
import { Definitions, NEW_DEFINITION, type Why } from "./definitions.ts";
import { type DerivedCaches, SCHEMA_LIMITS } from "./reader.ts";
import { Readings } from "./readings.ts";
import type { SharedRules } from "./shared-rules.ts";
import { Triggers } from "./triggers.ts";

/** Another program's topics may hold no DDL, so all caches are derived again this often. */
const CDC_DERIVE_EVERY_MS = 10_000;
/** How long a run that flushes everything waits for the schema. No cache has anything to lose meanwhile. */
const COLD_START_WAIT_MS = 1000;
/** How long a new run waits for the schema of the MySQL listener's rules. Past that, its entries start empty. */
const SHARED_RULES_WAIT_MS = 2000;

const NEW_RULE: Why = { reason: "new-rule", detail: "no result depends on it yet" };
const SCHEMA_UNREAD: Why = { reason: "schema-unread", detail: "a new tailer could not read the schema of its tables" };

export interface SchemaParts {
  readonly planner: Planner;
  /** Undefined unless the config has a MySQL listener. */
  readonly shared: SharedRules | undefined;
  readonly openPool: (limits: SideLimits) => SidePool;
  readonly feed: Feed;
  readonly sink: Pick<Sink, "nextCount">;
  readonly patience: Patience;
  readonly precision: Precision;
  readonly ended: AbortSignal;
  readonly clock: Clock;
  readonly log: Log;
}

/** A reading of covered caches, which comes into force once the run has reached the place at which it was made. */
interface Parked extends DerivedCaches {
  readonly head: Place;
}

/**
 * Keeps one run's definitions in step with the schema and the config, and maps changes under them. The schema is read
 * on other connections, so that a lock on one table holds up only the caches of that table.
 */
export class SchemaFollower implements Trust, Postponer {
  readonly #parts: SchemaParts;
  readonly #definitions: Definitions;
  readonly #ddl = new DdlLog();
  readonly #triggers: Triggers;
  readonly #readings: Readings;
  #parked: Parked[] = [];
  #config: Config;
  #allAskedAt: number;

  constructor(parts: SchemaParts) {
    const { planner, feed, clock } = parts;
    this.#parts = parts;
    this.#config = planner.current.config;
    this.#definitions = new Definitions(planner.current.plan);
    this.#triggers = new Triggers(this.#ddl, clock);
    this.#readings = new Readings({ ...parts, ddl: this.#ddl, onArrival: () => feed.wake() });
    this.#allAskedAt = clock.now();
  }

  get covering(): Covering {
    return this.#definitions.covering;
  }

  get pending(): Pending {
    return this.#definitions.pending;
  }

  get writes(): Writes | undefined {
    return this.#triggers.writes;
  }

  /** Whether `readAgain` has something to do. */
  get needsBarrier(): boolean {
    const readings = this.#readings;
    return this.#ddl.visible < this.#ddl.count || readings.wantsAny("urgent") || readings.wantsAny("background");
  }

  isInDoubt(cache: string): boolean {
    return this.#definitions.isInDoubt(cache);
  }

  isAhead(cache: string): boolean {
    return this.#definitions.isAhead(cache);
  }

  /** For a run that resumes from a checkpoint. A cache goes on at once if this process has the definition that was covered. */
  async resume({ covered, pending }: Inherited, batch: Batch): Promise<void> {
    const unreadRules = await this.#loadShared();
    for (const resolved of this.#definitions.plan.caches) {
      const { cache, definition } = resolved;
      const stored = covered.get(cache.name);
      if (!definition || stored?.id !== definition.id || stored.layout !== definition.layout) {
        const why = !stored && isSharedCache(cache.name) ? NEW_RULE : NEW_DEFINITION;
        this.#doubt(resolved, unreadRules.has(cache.name) ? SCHEMA_UNREAD : why, stored?.layout, batch);
        continue;
      }
      if (pending.has(cache.name))
        batch.flush(definition, "unfinished", "the last tailer had put off work for it", undefined);
      this.#readings.want(cache.name, "background");
    }
    await this.#parts.patience.waitFor(this.#readings.askForAll());
    await this.#takeArrived(batch);
  }

  /** For a run that starts at the head. Everything is flushed. */
  async startAfresh(why: Why, batch: Batch): Promise<void> {
    await this.#loadShared();
    for (const resolved of this.#definitions.plan.caches)
      this.#doubt(resolved, why, resolved.definition?.layout, batch);
    await this.#parts.clock.pauseFor(this.#readings.askForAll(), COLD_START_WAIT_MS);
    await this.#takeArrived(batch);
  }

  /** Puts in force what has been read or reloaded since the last batch. Call it before the batch's changes are mapped. */
  async catchUp(reached: Place, batch: Batch): Promise<void> {
    if (this.#config !== this.#parts.planner.current.config) this.#reload(batch);
    await this.#followShared(batch);
    await this.#takeArrived(batch);
    this.#definitions.passed(reached);
    this.#triggers.passed(reached);
    const due = this.#parked.filter(({ head }) => contains(reached, head));
    this.#parked = this.#parked.filter((parked) => !due.includes(parked));
    for (const reading of due) {
      const caches = this.#upToDate(reading).filter(({ cache }) => !this.#definitions.startsEmpty(cache.name));
      this.#definitions.renew(caches, batch);
    }
    this.#askWhatIsDue();
  }

  /** Says whether the batch must end here, so that the next changes can be mapped under new definitions. */
  map(change: Change, batch: Batch): boolean {
    const ddl = this.#definitions.mapper.map(change, this, this.#parts.precision, batch);
    if (!ddl) return false;
    this.#applyDdl(ddl, batch, change.transaction);
    return this.#readings.wantsAny("urgent");
  }

  mapUnlogged(change: UnloggedChange, batch: Batch): void {
    this.#applyDdl(this.#definitions.mapper.mapUnlogged(change, batch), batch, undefined);
  }

  /** Starts to derive what the batch's DDL calls for, and takes the result if it comes soon. Call it after the barrier. */
  async readAgain(batch: Batch): Promise<void> {
    this.#ddl.markVisible();
    if (!this.#readings.wantsAny("urgent")) return this.#readings.askForBackground();
    await this.#parts.patience.waitFor(this.#readings.askForAll());
    await this.#takeArrived(batch);
  }

  #applyDdl(ddl: Ddl, batch: Batch, transaction: Transaction | undefined): void {
    const { plan } = this.#definitions;
    const reached = (reaches: readonly Reach[]): Resolved<Coverable>[] =>
      reaches.flatMap((reach) => plan.reachedBy(reach));
    const named = tablesByCache(plan, ddl.alters);
    const flushOf = (resolved: Resolved<Coverable>): FlushRecord => {
      const { reason, operation } = ddl;
      const tables = named.get(resolved) ?? [];
      const detail = `${ddl.detail} ${tables.join(", ")}`.trim();
      return { reason, detail, cause: { kind: "statement-on-tables", operation, tables, transaction } };
    };
    this.#ddl.add(ddl);
    const widened: Resolved<Coverable>[] = [];
    for (const resolved of reached(ddl.alters)) {
      const { cache, definition: before } = resolved;
      const isSound = before && !this.isInDoubt(cache.name) && !hasErrors(resolved.problems);
      const after = isSound && ddl.harmless ? survive(before, ddl.harmless) : undefined;
      if (!after) this.#doubt(resolved, flushOf(resolved), before?.layout, batch);
      else this.#readings.want(cache.name, "background");
      if (after && after !== before) widened.push({ ...resolved, definition: after, usable: after });
    }
    for (const resolved of reached(ddl.flushes)) {
      const { reason, detail, cause } = flushOf(resolved);
      if (resolved.definition) batch.flush(resolved.definition, reason, detail, cause);
    }
    for (const { cache } of reached(ddl.extends)) this.#readings.want(cache.name, "urgent");
    this.#definitions.use(plan.with(widened));
  }

  #reload(batch: Batch): void {
    const { config, plan } = this.#parts.planner.current;
    const held = this.#definitions.plan;
    const caches = plan.caches.map((loaded) => {
      const own = held.resolved(loaded.cache.name);
      if (own?.definition && own.definition.id === loaded.definition?.id) {
        this.#wantAgain(own.cache.name);
        return withConfig(own, loaded.cache);
      }
      this.#doubt(loaded, NEW_DEFINITION, undefined, batch);
      return loaded;
    });
    this.#config = config;
    this.#definitions.use(
      new Plan([...caches, ...held.caches.filter(({ cache }) => this.#parts.shared?.has(cache.name))]),
    );
  }

  /**
   * Reads the listener's rules before the run's first commit, so that a new tailer goes on with their entries. Gives the
   * names of the rules whose schema could not be read.
   */
  async #loadShared(): Promise<ReadonlySet<string>> {
    const { shared, openPool, ended, clock, log } = this.#parts;
    if (!shared) return new Set();
    await shared.refresh();
    const pool = openPool(SCHEMA_LIMITS);
    const reading = pool.use((session) => shared.read(session, shared.names));
    const caches = await clock
      .within(SHARED_RULES_WAIT_MS, "Reading the schema", reading)
      .catch((error: unknown): Resolved<Coverable>[] => {
        if (!ended.aborted) log.warn("could not read the schema of the listener's rules", { error: messageOf(error) });
        return shared.names.map((name) => shared.unread(name)).map((rule) => ({ ...rule, locked: !rule.definition }));
      });
    pool.close();
    this.#definitions.use(new Plan([...this.#definitions.plan.caches, ...caches]));
    return new Set(caches.filter(({ locked }) => locked).map(({ cache }) => cache.name));
  }

  /** A new rule is covered once it has been read, and one that has run out is dropped. */
  async #followShared(batch: Batch): Promise<void> {
    const { shared } = this.#parts;
    if (!shared || !(await shared.refresh())) return;
    const { plan } = this.#definitions;
    const isGone = ({ cache }: Resolved<Coverable>): boolean => isSharedCache(cache.name) && !shared.has(cache.name);
    for (const { cache } of plan.caches.filter(isGone)) this.#readings.cancelRetry(cache.name);
    const added = shared.names.filter((name) => !plan.resolved(name)).map((name) => shared.unread(name));
    this.#definitions.use(new Plan([...plan.caches.filter((resolved) => !isGone(resolved)), ...added]));
    for (const resolved of added) this.#doubt(resolved, NEW_RULE, undefined, batch);
  }

  #doubt(resolved: Resolved<Coverable>, why: Why, layout: string | undefined, batch: Batch): void {
    this.#definitions.doubt(resolved, { ...why, layout, count: this.#parts.sink.nextCount }, batch);
    this.#readings.want(resolved.cache.name, "urgent");
  }

  #wantAgain(cache: string): void {
    this.#readings.want(cache, this.isInDoubt(cache) ? "urgent" : "background");
  }

  /** A cache that has lost a grant is not told when it is back, and neither is one whose table was locked. */
  #askWhatIsDue(): void {
    const { clock } = this.#parts;
    let caches = this.#readings.takeDueRetries();
    if (cdcFormatOf(this.#config) && clock.now() - this.#allAskedAt > CDC_DERIVE_EVERY_MS) {
      this.#allAskedAt = clock.now();
      caches = this.#config.caches.map(({ name }) => name);
    }
    if (this.#triggers.takeDue() || caches.length > 0) this.#readings.readInBackground(caches);
  }

  async #takeArrived(batch: Batch): Promise<void> {
    const readings = this.#readings.takeArrived();
    if (readings.length === 0) return;
    const head = await this.#parts.feed.head();
    for (const reading of readings) {
      this.#triggers.take(reading, head);
      const caches = this.#upToDate(reading);
      for (const resolved of caches) this.#readings.noteProblems(resolved);
      const read = caches.filter(({ locked }) => !locked);
      const starting = read.filter(({ cache }) => this.#definitions.startsEmpty(cache.name));
      const covered = read.filter((resolved) => !starting.includes(resolved));
      const alike = covered.filter((resolved) => this.#readsRowsAlike(resolved));
      const differing = covered.filter((resolved) => !alike.includes(resolved));
      this.#definitions.start(starting, head, batch);
      this.#definitions.renew(alike, batch);
      if (differing.length > 0) this.#parked.push({ ...reading, caches: differing, head });
    }
  }

  #readsRowsAlike({ cache, definition }: Resolved<Coverable>): boolean {
    const held = this.#definitions.plan.resolved(cache.name)?.definition;
    return held?.id === definition?.id && held?.layout === definition?.layout;
  }

  /** Leaves out the caches that DDL or a reload has overtaken, and has them read again. */
  #upToDate({ config, caches, seen }: DerivedCaches): Resolved<Coverable>[] {
    const outdated = config === this.#config ? this.#ddl.outdated(caches, seen) : new Set(caches);
    for (const { cache } of outdated) this.#wantAgain(cache.name);
    return caches.filter((resolved) => !outdated.has(resolved));
  }
}
