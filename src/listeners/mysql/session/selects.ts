import type { SqlConfig } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { isAscii } from "../../../sql/byte-text.ts";
import { type Literal, type Slot, UNKNOWN } from "../../../sql/literals.ts";
import { type Body, BYTES } from "../../../store/body.ts";
import type { BypassReason } from "../cache/bypass.ts";
import type { Dependencies } from "../cache/dependencies.ts";
import { SCHEMA_DEFINITION, type Shape } from "../cache/shape.ts";
import type { Shapes } from "../cache/shapes.ts";
import type { SqlAnswer, SqlReader } from "../cache/sql-reader.ts";
import type { Reply } from "../conversation.ts";
import { Com } from "../protocol.ts";
import type { SelectStatement } from "../statements/client-statement.ts";
import { familyOf } from "./bound-values.ts";
import { closingOf } from "./own-commands.ts";
import { derivedTypesIn } from "./parameter-types.ts";
import type { Execution, Preparation } from "./prepared-statement.ts";
import type { ClientSession, PassOptions } from "./session.ts";
import type { Period } from "./session-state.ts";
import { reaches, type Settings } from "./settings.ts";
import { MAX_STORED_BYTES, REPLY_FORMAT, toStored } from "./stored-reply.ts";

export interface SelectsParts {
  readonly config: SqlConfig;
  readonly gate: Gate;
  readonly shapes: Shapes;
  readonly reader: SqlReader;
  readonly clock: Clock;
  readonly metrics: Metrics;
}

/** A SELECT that a client has sent, as text or as an execution. */
export interface Select {
  readonly statement: SelectStatement;
  /** That in which it was sent, or prepared. */
  readonly period: Period;
  /** Undefined for a text. */
  readonly execution?: Execution;
  /** Set if its packet has more than the cache can follow. */
  readonly isUnusual?: boolean;
  readonly prepared?: Preparation;
  /** Reads and answers it again, once the session has been verified. Undefined if this is that second time. */
  readonly retry: (() => void | Promise<void>) | undefined;
}

/** What `sql.observe` stores in place of a reply. */
const NO_REPLY: Body = "-";

/** Answers the SELECTs of all clients: from the cache where that is certainly right, and otherwise from MySQL. */
export class Selects {
  readonly #parts: SelectsParts;

  constructor(parts: SelectsParts) {
    this.#parts = parts;
  }

  /** Whether the session's settings should be asked for before this statement. */
  needsSettings({ state }: ClientSession, statement: SelectStatement): boolean {
    return state.needsSettings && !statement.refusal && !state.obstacle && this.#parts.gate.verified;
  }

  /** A token that any DDL changes, once the tailer has handled it. */
  get schemaVersion(): string | undefined {
    return this.#parts.gate.coverage(0).of(SCHEMA_DEFINITION)?.generation;
  }

  /** A hit in the near cache is answered at once, with no promise in between. */
  answer(session: ClientSession, select: Select): void | Promise<void> {
    const { config, shapes, reader, clock } = this.#parts;
    const { state } = session;
    const { statement, execution } = select;
    const shape = shapes.of(statement, state.database ?? "", state.dialect);
    if (select.retry) shape.counts.reads++;
    const settings = state.needsSettings ? undefined : state.period.settings;
    const access = settings && state.access(settings, config.readOnlyTransactions);
    const obstacle = statement.refusal ? "statement" : (state.obstacle ?? obstacleUnder(settings, select));
    if (obstacle || !settings || !access) return this.#bypass(session, select, shape, obstacle ?? "transaction", false);

    const now = clock.now();
    const rests = shape.counts.restsUntil > now;
    const dependencies = rests ? undefined : shape.dependencies(now);
    if (!dependencies) return this.#bypass(session, select, shape, rests || shape.refusal ? "shape" : "new", false);
    if (execution?.types.some((type) => mayGetTodaysDate(type, dependencies)))
      return this.#bypass(session, select, shape, "protocol", true);
    if (select.retry && (session.needsVerifying(settings, now) || this.#hasOldTypes(select)))
      return this.#verify(session, select).then(select.retry);

    const form = config.observe ? "observed" : REPLY_FORMAT;
    const bound = execution ? `${statement.text.length}${execution.bound}` : "";
    const id = `${form} ${session.privileges.name(settings.grantee)}${settings.fingerprint}${execution ? bound.length : ""} ${bound}${statement.text}`;
    const answer = reader.read({
      id,
      shape,
      dependencies,
      args() {
        const resolve = resolverOf(select);
        const isUtf8 = settings.utf8Bytes === 4 || (settings.utf8Bytes === 3 && !/[\xf0-\xff]/.test(id));
        return { params: statement.params.map((slots) => slots.map(resolve)), isUtf8 };
      },
      reaches: (server) => reaches(settings, server),
      mayFill: access === "hit-or-fill",
    });
    const act = (found: SqlAnswer): void | Promise<void> => this.#act(session, select, shape, settings, found);
    return answer instanceof Promise ? answer.then(act) : act(answer);
  }

  #hasOldTypes({ prepared }: Select): boolean {
    return prepared?.parameterTypes !== undefined && prepared.parameterTypes.schemaVersion !== this.schemaVersion;
  }

  async #verify(session: ClientSession, select: Select): Promise<void> {
    await session.verify();
    if (!select.prepared || !this.#hasOldTypes(select)) return;
    const { schemaVersion } = this;
    const { sql, parameterTypes } = select.prepared;
    const reply = await session.ask(Buffer.concat([Buffer.of(Com.stmtPrepare), Buffer.from(sql, BYTES)]));
    parameterTypes?.confirm(derivedTypesIn(reply), schemaVersion);
    if (reply.prepared) await session.ask(closingOf(reply.prepared.id));
  }

  #act(
    session: ClientSession,
    select: Select,
    shape: Shape,
    settings: Settings,
    answer: SqlAnswer,
  ): void | Promise<void> {
    const { config, metrics } = this.#parts;
    if (answer.outcome === "bypass") return this.#bypass(session, select, shape, answer.reason, true);
    if (answer.outcome === "miss") return this.#fill(session, select, shape, answer.store);
    shape.counts.noteHit();
    metrics.countRead(SQL_CACHE, "hit");
    if (config.observe) return this.#pass(session, select, shape, { readsTable: true }).then(() => {});
    return session.answer(answer.body, settings);
  }

  async #fill(
    session: ClientSession,
    select: Select,
    shape: Shape,
    store: (body: Body | undefined) => void,
  ): Promise<void> {
    const { config, metrics } = this.#parts;
    let body: Body | undefined;
    try {
      const reply = await this.#pass(session, select, shape, { readsTable: true, keepBytes: MAX_STORED_BYTES });
      // MySQL has read the parameters, so they are well formed.
      body = reply.failed ? undefined : toStored(reply, offsetOf(select));
    } finally {
      store(body !== undefined && config.observe ? NO_REPLY : body);
    }
    if (body === undefined) return this.#count(shape, "result");
    shape.counts.lastBypass = undefined;
    metrics.countRead(SQL_CACHE, "miss");
  }

  #bypass(
    session: ClientSession,
    select: Select,
    shape: Shape,
    reason: BypassReason,
    readsTable: boolean,
  ): Promise<void> {
    this.#count(shape, reason);
    return this.#pass(session, select, shape, { readsTable }).then(() => {});
  }

  async #pass(session: ClientSession, select: Select, shape: Shape, options: PassOptions): Promise<Reply> {
    const { clock } = this.#parts;
    const { readsTable, keepBytes } = options;
    if (select.execution?.earlier) await session.ask(select.execution.earlier);
    const startedAt = clock.now();
    const reply = await session.pass(select.statement, { readsTable, keepBytes, payload: select.execution?.toPass() });
    shape.counts.noteMysqlTime(clock.now() - startedAt);
    return reply;
  }

  #count(shape: Shape, reason: BypassReason): void {
    const { metrics } = this.#parts;
    shape.counts.lastBypass = reason;
    metrics.countRead(SQL_CACHE, "bypass");
    metrics.sqlBypasses.set(reason, (metrics.sqlBypasses.get(reason) ?? 0) + 1);
  }
}

function obstacleUnder(
  settings: Settings | undefined,
  { statement, period, execution, isUnusual, prepared }: Select,
): BypassReason | undefined {
  if (!settings) return "tailer-behind";
  if (!settings.allowCaching || (settings.utf8Bytes === 1 && !isAscii(statement.text))) return "session";
  const isAsPrepared = period.settings?.fingerprint === settings.fingerprint;
  const isUnfollowed = (execution && execution.bound === undefined) || prepared?.parameterTypes?.isFollowed === false;
  return isUnusual || !isAsPrepared || isUnfollowed ? "protocol" : undefined;
}

/** MySQL gives a TIME today's date when it meets a date. The analysis of a shape cannot see the types of bound values. */
function mayGetTodaysDate(boundType: number, { usesTimeColumn }: Dependencies): boolean {
  const family = familyOf(boundType);
  return family === "time" || (usesTimeColumn && (family === "date" || family === "datetime"));
}

function resolverOf({ execution }: Select): (slot: Slot) => Literal {
  const values = execution?.values() ?? [];
  return (slot) => (typeof slot === "number" ? (values[slot] ?? UNKNOWN) : slot);
}

function offsetOf(select: Select): number | undefined {
  const { offset } = select.statement;
  if (offset === undefined) return 0;
  const literal = resolverOf(select)(offset);
  return "text" in literal && /^\d{1,9}$/.test(literal.text) ? Number(literal.text) : undefined;
}
