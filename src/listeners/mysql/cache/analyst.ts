import type { SqlConfig } from "../../../config/config.ts";
import { SharedRuleReader } from "../../../database/shared-rules.ts";
import type { Session } from "../../../drivers/mysql/session.ts";
import { needsOf, type ShapeText } from "../../../plan/shapes/needs.ts";
import type { RuleUse } from "../../../plan/shapes/shape-guards.ts";
import type { SharedRule } from "../../../plan/shapes/shared-rule.ts";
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

export interface AnalystParts {
  readonly config: SqlConfig;
  readonly useSession: UseSchemaSession;
  readonly store: SharedRuleStore;
  readonly log: Log;
}

/** What a shape depends on, or a sentence that says why it cannot be cached. */
export type Finding = Dependencies | string;

/** Analyses shapes one after another, beside the clients' reads, and registers the rules that they need. */
export class Analyst {
  readonly #parts: AnalystParts;
  readonly #queue: { shape: ShapeText; done: (finding: Finding) => void }[] = [];
  #working = false;

  constructor(parts: AnalystParts) {
    this.#parts = parts;
  }

  /** It never rejects. Each shape asks once at a time, which bounds the queue. */
  analyse(shape: ShapeText): Promise<Finding> {
    const finding = new Promise<Finding>((done) => this.#queue.push({ shape, done }));
    if (!this.#working) void this.#work();
    return finding;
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
    while (this.#queue.length > 0) {
      const batch = this.#queue.splice(0, SHAPES_PER_READING);
      try {
        await useSession(async (session) => {
          const isFiltered = hasFilters(await readBinlogStatus(session));
          const reader = await SharedRuleReader.open(session);
          for (const { shape, done } of batch)
            done(
              isFiltered
                ? "MySQL filters its binlog, so a write or a REVOKE could go unseen."
                : await this.#find(shape, reader),
            );
        });
      } catch (error) {
        log.warn("could not analyse a statement", { error: messageOf(error) });
        for (const { done } of batch) done("The schema or Redis could not be reached. The log has the reason.");
      }
    }
    this.#working = false;
  }

  async #find(shape: ShapeText, reader: SharedRuleReader): Promise<Finding> {
    const { never } = this.#parts.config;
    try {
      const needs = await needsOf(shape, {
        catalog: reader.catalog,
        never,
        isIndexed: (lookup) => reader.isIndexed(lookup),
      });
      if (typeof needs === "string") return needs;
      const rules = await this.#register(needs.map(({ choices }) => choices));
      if (!rules.every((rule) => rule !== undefined)) return `The tailer already covers ${MAX_RULES} rules.`;
      const uses: RuleUse[] = [];
      for (const [at, rule] of rules.entries()) {
        const definition = await reader.define(rule);
        if (!definition) return `A foreign key of ${rule.relation.name} leads to a table that cachetail may not read.`;
        uses.push({ definition, chosen: rule.parts.length > 0 ? needs[at]?.chosen : undefined });
      }
      return dependenciesOf(uses, rules);
    } catch (error) {
      if (error instanceof TableLocked) return error.message;
      throw error;
    }
  }

  #register(needs: readonly (readonly SharedRule[])[]): Promise<(SharedRule | undefined)[]> {
    const { store, config } = this.#parts;
    return store.register(needs, Math.max(config.ttlMs, LEAST_RULE_LIFE_MS));
  }
}
