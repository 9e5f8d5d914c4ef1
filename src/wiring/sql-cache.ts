import { isDeepStrictEqual } from "node:util";
import type { Config, SqlConfig } from "../config/config.ts";
import { SQL_CACHE } from "../config/sql.ts";
import { limitLockWaits } from "../database/catalog.ts";
import { withSession } from "../drivers/mysql/connector.ts";
import { Accountant } from "../listeners/mysql/cache/accountant.ts";
import { Analyst, type UseSchemaSession } from "../listeners/mysql/cache/analyst.ts";
import { Eras } from "../listeners/mysql/cache/privileges.ts";
import { SelectReads } from "../listeners/mysql/cache/select-reads.ts";
import { schemaVersionIn } from "../listeners/mysql/cache/shape.ts";
import { Shapes } from "../listeners/mysql/cache/shapes.ts";
import { UnloggedWrites } from "../listeners/mysql/cache/unlogged-writes.ts";
import { WriteReach } from "../listeners/mysql/cache/write-reach.ts";
import type { BeginLogin } from "../listeners/mysql/conversation.ts";
import { CachedSelects } from "../listeners/mysql/session/cached-selects.ts";
import { CachingConversation } from "../listeners/mysql/session/caching-conversation.ts";
import { HitAudit } from "../listeners/mysql/session/hit-audit.ts";
import { KnownReplies } from "../listeners/mysql/session/known-replies.ts";
import { OwnAnswers } from "../listeners/mysql/session/own-answers.ts";
import { SelectRuns } from "../listeners/mysql/session/select-runs.ts";
import { Selects } from "../listeners/mysql/session/selects.ts";
import { SnapshotHits } from "../listeners/mysql/session/snapshot-hits.ts";
import { Statements } from "../listeners/mysql/statements/statements.ts";
import { Brackets } from "../read/brackets.ts";
import type { Marked, Marking } from "../read/marks/marks.ts";
import type { ListenerReport } from "../runtime/api-types.ts";
import { Lanes } from "../runtime/lanes.ts";
import { type Context, mysqlFor } from "./context.ts";
import type { Proxy } from "./proxy.ts";

const SCHEMA_TIMEOUT_MS = 30_000;

/** The cache of the MySQL listener, without its relay. */
export interface SqlCache {
  readonly beginLogin: BeginLogin;
  readonly shapes: Shapes;
  report(): ListenerReport;
  /** Takes up the live settings, for the statements to come. */
  renew(config: Config): void;
  /** Call this after the listener has closed. */
  stop(): Promise<void>;
}

export function buildSqlCache(
  context: Context,
  first: SqlConfig,
  proxy: Proxy,
  { marks, openMark }: Marking,
): SqlCache {
  const { host, planner, log, metrics } = context;
  const { clock, random } = host;
  const { gate, hurry, near, reader, changes, weights } = proxy;
  const { names, state, sharedRules, ruleReports, unloggedWrites } = proxy.stores;
  const mysql = mysqlFor(context, "schema");
  let live = { sql: first, audit: planner.current.config.audit };
  const config = (): SqlConfig => live.sql;

  // The schema is read on one connection at a time. It is a new one each time, and so never one to an old primary.
  const lanes = new Lanes();
  const useSession: UseSchemaSession = (work) =>
    lanes.run("schema", () =>
      withSession(mysql, SCHEMA_TIMEOUT_MS, async (session) => work(await limitLockWaits(session))),
    );
  const schemaVersion = (): string | undefined => schemaVersionIn(gate);
  const analyst = new Analyst({ config, useSession, schemaVersion, store: sharedRules, clock, log });
  const shapes = new Shapes({ gate, analyst });
  const stopping = new AbortController();
  const accountant = new Accountant({
    config,
    shapes: () => shapes.withRules(),
    reports: ruleReports,
    hurry,
    process: random.token(),
    metrics,
    clock,
    log,
  });
  void accountant.run(stopping.signal);
  const reads = new SelectReads({ config, near, names, weights, gate, marks });
  const runs = new SelectRuns(clock, metrics);
  const brackets = new Brackets({ gate, mysql: mysqlFor(context, "probe"), clock, log });
  const snapshots = new SnapshotHits({ brackets, reader, reads, clock });
  const known = new KnownReplies();
  const ownAnswers = new OwnAnswers(known, metrics);
  const reading = { gate, reads, reader, runs, clock, metrics, log };
  const audit = new HitAudit({
    ...reading,
    changes,
    random,
    settings: () => live.audit,
    purge: () => state.purgeCache(SQL_CACHE),
  });
  const cached = new CachedSelects({ ...reading, config, snapshots, audit });
  const eras = new Eras(gate, planner.current.config.maxStalenessMs, clock, random);
  const unlogged = new UnloggedWrites({ store: unloggedWrites, state, gate, clock, random, log });
  marks.settleUnlogged = (...write): void => unlogged.settle(...write);
  const parts = {
    unlogged,
    openMark: (marked: Marked) => (config().consistency === "bounded" ? undefined : openMark(marked)),
    reach: new WriteReach({ gate, marks, useSession, clock, log }),
    statements: new Statements(),
    ownAnswers: () => (config().observe ? undefined : ownAnswers),
    known,
    changes,
    metrics,
    selects: new Selects({ config, gate, shapes, cached, runs, clock }),
    clock,
  };
  return {
    shapes,
    report: () => ({ observe: config().observe, audit: audit.counts, wasStale: audit.hasLatelyFoundStale }),
    renew({ sql = live.sql, audit: settings }) {
      const { never, observe } = live.sql;
      // What was found under another `never` is void, and real hits are not to be added to those that were only observed.
      if (!isDeepStrictEqual([never, observe], [sql.never, sql.observe])) shapes.forgetAll();
      live = { sql, audit: settings };
    },
    stop() {
      stopping.abort();
      brackets.close();
      return unlogged.stop();
    },
    beginLogin() {
      const privileges = eras.beginLogin();
      return (login, channel) => new CachingConversation(login, channel, privileges, parts);
    },
  };
}
