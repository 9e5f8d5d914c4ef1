import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { ACCOUNTS_CACHE, fixedDefinition } from "../../../plan/shapes/shared-rule.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Random } from "../../../runtime/random.ts";

export const ACCOUNTS = fixedDefinition(ACCOUNTS_CACHE);
const MAX_GRANTEES = 100_000;

/** The time between two logged statements about accounts. */
interface Era {
  readonly generation: string;
  /** No such statement had come by this time. */
  lastedUntil: number;
}

/** What SHOW GRANTS last gave for one account with one set of roles. */
interface Grants {
  readonly hash: string;
  readonly askedAt: number;
  readonly era: Era | undefined;
  /** When they were last found changed, although the binlog had no statement about accounts. */
  readonly changedUnloggedAt: number;
}

/** One session's privileges, as far as they decide with whom it may share entries. */
export interface Privileges {
  /** Call this when MySQL has read the account's privileges for the session: at its login, a USE, or a SET ROLE. */
  noteRead(): void;
  /** Set if the tailer could not vouch for the login's era. The session must then call `noteGrantsAtLogin` at once. */
  readonly needsGrantsAtLogin: boolean;
  noteGrantsAtLogin(lines: string[]): void;
  /** Whether the session must run SHOW GRANTS before it uses the cache. `grantee` names its account and roles. */
  grantsAreDue(grantee: string, now: number): boolean;
  /** `ask` runs SHOW GRANTS on the session's connection, and gives its lines. */
  checkGrants(grantee: string, ask: () => Promise<string[]>): Promise<void>;
  /** The same for sessions of one account only if they certainly have the same privileges. */
  name(grantee: string): string;
}

/**
 * A session keeps its global and database privileges after a REVOKE. So only sessions that got theirs in the same era
 * share entries. A session that logs in while the era is not known joins the next known one, if its account then has
 * the grants that it had at the login. Any other session whose era is not certain has entries of its own.
 *
 * Privileges also change with nothing in the binlog: through `mandatory_roles`, or when edited grant tables are loaded.
 * So one session of each account asks for its grants once in every `maxStaleness`, and they go into the entries' names.
 */
export class Eras {
  readonly #gate: Gate;
  readonly #maxStalenessMs: number;
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #grants = new LRUCache<string, Grants>({ maxSize: MAX_GRANTEES, sizeCalculation: () => 1 });
  #last: Era | undefined;

  constructor(gate: Gate, maxStalenessMs: number, clock: Clock, random: Random) {
    this.#gate = gate;
    this.#maxStalenessMs = maxStalenessMs;
    this.#clock = clock;
    this.#random = random;
  }

  /** Call this before the login is passed on. */
  beginLogin(): Privileges {
    const isVouchedFor = this.#gate.verified;
    let era = this.#current();
    let since = this.#clock.now();
    let readAt = Number.POSITIVE_INFINITY;
    /** The hash of its grants at its login, until that has decided whether it joins an era. */
    let atLogin: string | undefined;
    let own: string | undefined;
    const isEraCertain = (): boolean => era !== undefined && (era === this.#current() || era.lastedUntil > readAt);
    return {
      needsGrantsAtLogin: !isVouchedFor || era === undefined,
      noteGrantsAtLogin: (lines) => {
        atLogin = lines.length > 0 ? hashOf(lines) : undefined;
      },
      noteRead: () => {
        readAt = this.#clock.now();
        own = undefined;
      },
      grantsAreDue: (grantee, now) => {
        const grants = this.#grants.get(grantee);
        return !grants || grants.era !== this.#current() || now - grants.askedAt > this.#maxStalenessMs;
      },
      checkGrants: (grantee, ask) => this.#checkGrants(grantee, ask),
      name: (grantee) => {
        const grants = this.#grants.get(grantee);
        if (atLogin !== undefined && grants?.era) {
          if (atLogin === grants.hash) [era, since] = [grants.era, this.#clock.now()];
          atLogin = undefined;
        }
        if (era && isEraCertain() && grants && grants.changedUnloggedAt < since) return era.generation + grants.hash;
        own ??= this.#random.token();
        return own + grants?.hash;
      },
    };
  }

  async #checkGrants(grantee: string, ask: () => Promise<string[]>): Promise<void> {
    const [askedAt, era] = [this.#clock.now(), this.#current()];
    const hash = hashOf(await ask());
    const before = this.#grants.get(grantee);
    if (before && before.askedAt > askedAt) return;
    const isUnlogged = before && before.hash !== hash && before.era === era;
    const changedUnloggedAt = isUnlogged ? this.#clock.now() : (before?.changedUnloggedAt ?? Number.NEGATIVE_INFINITY);
    this.#grants.set(grantee, { hash, askedAt, era, changedUnloggedAt });
  }

  #current(): Era | undefined {
    const generation = this.#gate.coverage(0).of(ACCOUNTS)?.generation;
    if (generation === undefined) return undefined;
    if (this.#last?.generation !== generation) this.#last = { generation, lastedUntil: Number.NEGATIVE_INFINITY };
    this.#last.lastedUntil = Math.max(this.#last.lastedUntil, this.#gate.verifiedAsOf(ACCOUNTS, 0));
    return this.#last;
  }
}

function hashOf(lines: readonly string[]): string {
  return createHash("sha256").update(JSON.stringify(lines.toSorted())).digest("base64url").slice(0, 16);
}
