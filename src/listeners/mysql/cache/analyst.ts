import type { SqlConfig } from "../../../config/config.ts";
import { SharedRuleReader } from "../../../database/shared-rules.ts";
import type { Session } from "../../../drivers/mysql/session.ts";
import { needsOf, type ShapeText } from "../../../plan/shapes/needs.ts";
import type { RuleUse } from "../../../plan/shapes/shape-guards.ts";
import type { SharedRule } from "../../../plan/shapes/shared-rule.ts";
import type { Advice } from "../../../runtime/api-types.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import { messageOf } from "../../../runtime/problem.ts";
import { TableLocked } from "../../../schema/table.ts";
import { hasFilters, readBinlogStatus } from "../../../source/head.ts";
import { MAX_RULES, type SharedRuleStore } from "../../../store/shared-rules.ts";
import { type Dependencies, dependenciesOf } from "./dependencies.ts";

/** Runs `work` on a connection that is kept for reading the schema. */
export type UseSchemaSession = <T>(work: (session: Session) => Promise<T>) => Promise<T>;

/** A rule outlives its last use by the entries' ttl, and by at least this. */
const LEAST_RULE_LIFE_MS = 600_000;
/** This many shapes share one reading of the schema. */
const SHAPES_PER_READING = 100;
/** Past this many, the shape that has waited longest loses its place. It asks again with its next read. */
const MAX_WAITING = 1000;

const FILTERED: Advice = {
  why: "MySQL filters its binlog, so a write or a REVOKE could go unseen.",
  fix: "Remove binlog-do-db and binlog-ignore-db.",
};
const UNREACHABLE: Advice = { why: "The schema or Redis could not be reached.", fix: "The log has the reason." };
const TOO_MANY_RULES: Advice = {
  why: `The tailer already covers ${MAX_RULES} rules.`,
  fix: "List the tables that gain least in sql.never.",
};

export interface AnalystParts {
  readonly schemaVersion: () => string | undefined;
  /** That of the moment. */
  readonly config: () => SqlConfig;
  readonly useSession: UseSchemaSession;
  readonly store: SharedRuleStore;
  readonly clock: Clock;
  readonly log: Log;
}

/** What a shape depends on, or why it cannot be cached. */
export type Finding = Dependencies | Advice;

/** A shape that wants to be analysed. */
export interface Applicant {
  readonly text: ShapeText;
  beginAnalysis(now: number): void;
  endAnalysis(finding: Finding): void;
}

/** Analyses shapes beside the clients' reads, the busiest first, and registers the rules that they need. */
export class Analyst {
  readonly #parts: AnalystParts;
  /** Each waiting shape, with its reads since it began to wait. */
  readonly #waiting = new Map<Applicant, number>();
  #working = false;

  constructor(parts: AnalystParts) {
    this.#parts = parts;
  }

  /** Call this for each read of a shape that needs an analysis. */
  ask(shape: Applicant): void {
    this.#waiting.set(shape, (this.#waiting.get(shape) ?? 0) + 1);
    if (this.#waiting.size > MAX_WAITING) this.#waiting.delete(this.#waiting.keys().next().value as Applicant);
    if (!this.#working) void this.#work();
  }

  /** Lets rules that are in use live longer, or registers them again if Redis has lost them. */
  renew(rules: readonly SharedRule[]): void {
    this.#register(rules.map((rule) => [rule])).catch((error: unknown) => {
      this.#parts.log.warn("redis command failed", { error: messageOf(error) });
    });
  }

  async #work(): Promise<void> {
    const { useSession, log } = this.#parts;
    this.#working = true;
    while (this.#waiting.size > 0) {
      try {
        await useSession((session) => this.#analyseSome(session));
      } catch (error) {
        log.warn("could not analyse a statement", { error: messageOf(error) });
        while (this.#waiting.size > 0) this.#takeBusiest().endAnalysis(UNREACHABLE);
      }
    }
    this.#working = false;
  }

  /** The reading ends early at DDL, since the tables that it has read may then be out of date. */
  async #analyseSome(session: Session): Promise<void> {
    const schemaVersion = this.#parts.schemaVersion();
    const isFiltered = hasFilters(await readBinlogStatus(session));
    const reader = await SharedRuleReader.open(session);
    for (let count = 0; count < SHAPES_PER_READING && this.#waiting.size > 0; count++) {
      if (this.#parts.schemaVersion() !== schemaVersion) return;
      const shape = this.#takeBusiest();
      let finding: Finding = UNREACHABLE;
      try {
        finding = isFiltered ? FILTERED : await this.#find(shape.text, reader);
      } finally {
        shape.endAnalysis(finding);
      }
    }
  }

  #takeBusiest(): Applicant {
    const [busiest] = [...this.#waiting].reduce((best, other) => (other[1] > best[1] ? other : best));
    this.#waiting.delete(busiest);
    busiest.beginAnalysis(this.#parts.clock.now());
    return busiest;
  }

  async #find(shape: ShapeText, reader: SharedRuleReader): Promise<Finding> {
    const { never } = this.#parts.config();
    try {
      const needs = await needsOf(shape, {
        catalog: reader.catalog,
        never,
        isIndexed: (lookup) => reader.isIndexed(lookup),
      });
      if ("why" in needs) return needs;
      const rules = await this.#register(needs.map(({ choices }) => choices));
      if (!rules.every((rule) => rule !== undefined)) return TOO_MANY_RULES;
      const uses: RuleUse[] = [];
      for (const [at, rule] of rules.entries()) {
        const definition = await reader.define(rule);
        if (!definition) {
          const why = `A foreign key of ${rule.relation.name} leads to a table that cachetail may not read.`;
          return { why, fix: "Grant cachetail's account SELECT on that table." };
        }
        uses.push({ definition, chosen: rule.parts.length > 0 ? needs[at]?.chosen : undefined });
      }
      return dependenciesOf(uses, rules);
    } catch (error) {
      if (error instanceof TableLocked) return { why: error.message, fix: "End the transaction that holds the lock." };
      throw error;
    }
  }

  #register(needs: readonly (readonly SharedRule[])[]): Promise<(SharedRule | undefined)[]> {
    const { store, config } = this.#parts;
    return store.register(needs, Math.max(config().ttlMs, LEAST_RULE_LIFE_MS));
  }
}
