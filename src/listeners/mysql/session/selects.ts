import type { SqlConfig } from "../../../config/config.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { isAscii } from "../../../sql/byte-text.ts";
import type { BypassCause } from "../cache/bypass.ts";
import type { Dependencies } from "../cache/dependencies.ts";
import { schemaVersionIn } from "../cache/shape.ts";
import type { Shapes } from "../cache/shapes.ts";
import type { Handled } from "../conversation.ts";
import type { SelectStatement } from "../statements/kinds.ts";
import { familyOf } from "./bound-values.ts";
import type { CachedSelects } from "./cached-selects.ts";
import { closingOf, preparingOf } from "./own-commands.ts";
import { derivedTypesIn } from "./parameter-types.ts";
import type { Select } from "./select.ts";
import type { SelectRuns } from "./select-runs.ts";
import type { ClientSession } from "./session.ts";
import type { Settings } from "./settings.ts";

export interface SelectsParts {
  /** That of the moment. */
  readonly config: () => SqlConfig;
  readonly gate: Gate;
  readonly shapes: Shapes;
  readonly cached: CachedSelects;
  readonly runs: SelectRuns;
  readonly clock: Clock;
}

/** Decides which of the clients' SELECTs may use the cache, and sends the others to MySQL. */
export class Selects {
  readonly #parts: SelectsParts;

  constructor(parts: SelectsParts) {
    this.#parts = parts;
  }

  /** Whether the session's settings should be asked for before this statement. */
  needsSettings({ state }: ClientSession, statement: SelectStatement): boolean {
    const { gate, shapes } = this.#parts;
    if (!state.needsSettings || statement.refusal || state.obstacle || !gate.verified) return false;
    const { account } = shapes.of(statement, state.database ?? "", state.dialect);
    return account.standing !== "resting";
  }

  get schemaVersion(): string | undefined {
    return schemaVersionIn(this.#parts.gate);
  }

  answer(session: ClientSession, select: Select): Handled {
    const { shapes, cached, runs, clock } = this.#parts;
    const config = this.#parts.config();
    const { state } = session;
    const { statement, execution } = select;
    const shape = shapes.of(statement, state.database ?? "", state.dialect);
    if (select.retry) shape.noteRead();
    if (shape.account.standing === "resting") {
      // Its result can still prove that the snapshot is open, which the transaction's other reads need.
      const dependencies = state.transaction.snapshot?.isOpen === false ? shape.covered : undefined;
      return runs.bypass({ session, select, shape, dependencies }, "resting", false);
    }
    const inHand = { session, select, shape };
    if (statement.refusal) return runs.refuse(inHand, "statement", statement.refusal);
    const settings = state.needsSettings ? undefined : state.period.settings;
    const obstacle = state.obstacle ?? (settings && obstacleUnder(settings, select));
    if (obstacle || !settings) return runs.bypass(inHand, obstacle ?? "tailer-behind", false);
    const access = state.access(config.readOnlyTransactions);
    if (!access) return runs.bypass(inHand, state.whyNoAccess, false);

    const now = clock.now();
    const dependencies = shape.dependencies(now);
    if (!dependencies)
      return shape.refusal ? runs.refuse(inHand, "shape", shape.refusal) : runs.bypass(inHand, "new", false);
    if (execution?.types.some((type) => mayGetTodaysDate(type, dependencies)))
      return runs.bypass(inHand, "bound-time", true);
    if (select.retry && (session.inquiries.needsVerifying(settings, now) || this.#hasOldTypes(select)))
      return this.#verify(session, select).then(select.retry);
    return cached.answer({ session, select, shape, settings, dependencies, access, config, arrivedAt: now });
  }

  /** Names all that the reply to the PREPARE of a SELECT depends on. Undefined unless the cache could answer that SELECT. */
  keyOfPrepare(session: ClientSession, statement: SelectStatement, sql: string): string | undefined {
    const { config, shapes, cached, clock } = this.#parts;
    const { state } = session;
    const [known, settings, now] = [session.knownState(), state.period.settings, clock.now()];
    if (config().observe || !known || !settings || statement.refusal || session.inquiries.needsVerifying(settings, now))
      return undefined;
    const shape = shapes.of(statement, state.database ?? "", state.dialect);
    const dependencies = shape.account.standing === "resting" ? undefined : shape.covered;
    const stamp = dependencies && cached.stampOfSchema(settings, dependencies, now);
    return stamp && `${known}${session.privileges.name(settings.grantee)} ${stamp} ${sql}`;
  }

  #hasOldTypes({ prepared }: Select): boolean {
    const types = prepared?.preparation.parameterTypes;
    return types !== undefined && types.schemaVersion !== this.schemaVersion;
  }

  async #verify(session: ClientSession, select: Select): Promise<void> {
    await session.inquiries.verify();
    if (!select.prepared || !this.#hasOldTypes(select)) return;
    const { schemaVersion } = this;
    const { sql, parameterTypes } = select.prepared.preparation;
    const reply = await session.ask(preparingOf(sql));
    parameterTypes?.confirm(derivedTypesIn(reply), schemaVersion);
    if (reply.prepared) await session.ask(closingOf(reply.prepared.id));
  }
}

function obstacleUnder(
  settings: Settings,
  { statement, period, execution, isUnusual, prepared }: Select,
): BypassCause | undefined {
  if (!settings.allowCaching) return "settings";
  if (settings.utf8Bytes === 1 && !isAscii(statement.text)) return "charset";
  if (isUnusual) return "unusual";
  if (period.settings?.fingerprint !== settings.fingerprint) return "prepared-earlier";
  const isUnfollowed =
    (execution && execution.bound === undefined) || prepared?.preparation.parameterTypes?.isFollowed === false;
  return isUnfollowed ? "execution" : undefined;
}

/** MySQL gives a TIME today's date when it meets a date. The analysis of a shape cannot see the types of bound values. */
function mayGetTodaysDate(boundType: number, { usesTimeColumn }: Dependencies): boolean {
  const family = familyOf(boundType);
  return family === "time" || (usesTimeColumn && (family === "date" || family === "datetime"));
}
