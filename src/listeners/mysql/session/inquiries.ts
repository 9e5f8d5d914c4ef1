import type { Clock } from "../../../runtime/clock.ts";
import type { Privileges } from "../cache/privileges.ts";
import type { WriteReach } from "../cache/write-reach.ts";
import type { Handled, Login, Reply } from "../conversation.ts";
import { rowsOf } from "./own-commands.ts";
import type { SessionState } from "./session-state.ts";
import { type Settings, settingsQuery } from "./settings.ts";
import { COUNTERS_SQL, StoredCodeWatch } from "./stored-code.ts";

export interface InquiriesParts {
  readonly login: Login;
  readonly state: SessionState;
  readonly privileges: Privileges;
  readonly ask: (sql: string) => Promise<Reply>;
  readonly reach: WriteReach;
  readonly clock: Clock;
}

/** Asks MySQL, on the client's connection, about what the client's own statements do not show of its session. */
export class Inquiries {
  readonly storedCode: StoredCodeWatch;
  readonly #parts: InquiriesParts;
  #hasAskedSettings = false;

  constructor(parts: InquiriesParts) {
    this.#parts = parts;
    this.storedCode = new StoredCodeWatch(parts.clock);
  }

  /** Learns what only the moment of the login can tell. Most logins need no statement for that. */
  noteLogin(): Handled {
    const { login, privileges } = this.#parts;
    const askIfLogged = (): Handled => (privileges.initMaySkipBinlog() ? this.askSettings() : undefined);
    const asking = privileges.noteLogin(login.user, () => this.#askGrants());
    return asking ? asking.then(askIfLogged) : askIfLogged();
  }

  async askSettings(): Promise<void> {
    const { login, state, privileges, ask } = this.#parts;
    const query = settingsQuery(login, state.variables);
    const reply = await ask(query.sql);
    if (reply.failed || !reply.packets || reply.rows !== 1 || reply.status === undefined) return state.loseTrack();
    const settings = query.read(reply);
    state.noteSettings(settings, reply.status);
    privileges.noteAccount(settings.userWithoutRoles);
    if (settings.initRunsCode && !this.#hasAskedSettings) this.storedCode.noteInit();
    this.#hasAskedSettings = true;
  }

  /** Whether `verify` must come before the session uses the cache. */
  needsVerifying({ grantee }: Settings, now: number): boolean {
    return this.storedCode.mayHaveRun || this.#parts.privileges.grantsAreDue(grantee, now);
  }

  /** Asks about all that may have changed with no statement of the client's to show it. */
  async verify(): Promise<void> {
    const { state, privileges, ask, reach, clock } = this.#parts;
    if (state.database) reach.prepareFor(state.database);
    const traces = this.storedCode.mayHaveRun ? this.storedCode.read(await ask(COUNTERS_SQL)) : "none";
    if (traces === "hidden") return state.loseTrack();
    if (traces === "variables") {
      state.doubtVariables();
      await this.askSettings();
    }
    const grantee = state.period.settings?.grantee;
    if (grantee === undefined || !privileges.grantsAreDue(grantee, clock.now())) return;
    await privileges.checkGrants(grantee, () => this.#askGrants());
  }

  async #askGrants(): Promise<string[]> {
    return rowsOf(await this.#parts.ask("SHOW GRANTS")).flat();
  }
}
