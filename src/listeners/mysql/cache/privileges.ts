import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import {
  ACCOUNTS_CACHE,
  ALL_USERS_CACHE,
  cacheOfUser,
  fixedDefinition,
  USER_CACHES,
} from "../../../plan/shapes/shared-rule.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Random } from "../../../runtime/random.ts";

export const ACCOUNTS = fixedDefinition(ACCOUNTS_CACHE);
const ALL_USERS = fixedDefinition(ALL_USERS_CACHE);
const USERS = USER_CACHES.map(fixedDefinition);
const MAX_REMEMBERED = 100_000;
/** Drivers choose their database straight after the login. A later USE may find other grants than the login did. */
const LOGIN_LASTS_MS = 1000;
/** An account with one of the first may turn `sql_log_bin` off. `init_connect` is not run for one with the second. */
const MAY_SKIP_BINLOG = /(SESSION|SYSTEM)_VARIABLES_ADMIN|BINLOG ADMIN/;
const SKIPS_INIT = /\bSUPER\b|CONNECTION.ADMIN|ALL PRIVILEGES ON \*\.\*/;

/** The time between two logged statements about accounts. */
interface Era {
  readonly generation: string;
  /** For each of `USER_CACHES` that the tailer covers, a token that only statements which may concern its users change. */
  readonly ofUsers: ReadonlyMap<string, string>;
  /** No such statement had come by this time. */
  lastedUntil: number;
}

/** What one SHOW GRANTS gave. */
interface Grants {
  readonly hash: string;
  readonly initMaySkipBinlog: boolean;
  readonly askedAt: number;
  readonly era: Era | undefined;
}

/** Runs SHOW GRANTS on the session's connection, and gives its lines. */
export type AskGrants = () => Promise<string[]>;

/** One session's privileges, as far as they decide with whom it may share entries. */
export interface Privileges {
  /** Call this as soon as the login has succeeded. If it gives a promise, the client's first command must wait for that. */
  noteLogin(user: string, ask: AskGrants): Promise<void> | undefined;
  /** Whether `init_connect` could have turned the session's `sql_log_bin` off. It is known after `noteLogin`. */
  readonly initMaySkipBinlog: () => boolean;
  /** Call this when MySQL has read the account's privileges for the session again. */
  noteRead(statement: "use" | "set-role"): void;
  /** Call this with the session's settings. `user` is the name of its account, or undefined if it has an active role. */
  noteAccount(user: string | undefined): void;
  /** Whether the session must run SHOW GRANTS before it uses the cache. `grantee` names its account and roles. */
  grantsAreDue(grantee: string, now: number): boolean;
  checkGrants(grantee: string, ask: AskGrants): Promise<void>;
  /** The same for sessions of one account only if they certainly have the same privileges. It changes with each statement that may change those. */
  name(grantee: string): string;
}

/**
 * Decides which sessions of one account share entries. A session keeps its global and database privileges after a
 * REVOKE, so it shares only while two things hold:
 *
 * - It got its privileges in the same era as the others. One that logs in while no era is known joins the next.
 * - SHOW GRANTS gives what it gave at the session's login. That covers changes with nothing in the binlog, as through
 *   `mandatory_roles`, or when edited grant tables are loaded.
 *
 * A statement that names only other users parts no sessions, and leaves their entries in use. That does not hold for a
 * session with a role, or with an account of another name than it logged in by, since any account may matter there.
 *
 * Any other session has entries of its own. One answer of SHOW GRANTS serves all sessions for `maxStaleness`.
 */
export class Eras {
  readonly #gate: Gate;
  readonly #maxStalenessMs: number;
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #atLogin = remembered();
  readonly #ofGrantee = remembered();
  #last: Era | undefined;

  constructor(gate: Gate, maxStalenessMs: number, clock: Clock, random: Random) {
    this.#gate = gate;
    this.#maxStalenessMs = maxStalenessMs;
    this.#clock = clock;
    this.#random = random;
  }

  /** Call this before the login is passed on. */
  beginLogin(): Privileges {
    const loginAt = this.#clock.now();
    let era = this.#current();
    let joinsNextEra = era === undefined || !this.#gate.verified;
    let readAt = Number.POSITIVE_INFINITY;
    /** After a SET ROLE, the next answer takes the place of the login's. */
    let atLogin: Grants | "next" | undefined;
    let own: string | undefined;
    let loginUser: string | undefined;
    let userCache: string | undefined;
    const tokenOf = ({ generation, ofUsers }: Era): string => ofUsers.get(userCache ?? "") ?? generation;
    return {
      noteAccount: (user) => {
        userCache = user && user === loginUser ? cacheOfUser(user) : undefined;
      },
      noteLogin: (user, ask) => {
        loginUser = user;
        readAt = this.#clock.now();
        atLogin = this.#atLogin.get(user);
        if (!joinsNextEra && this.#isFresh(atLogin, loginAt)) return undefined;
        return this.#ask(this.#atLogin, user, ask).then((grants) => {
          atLogin = grants;
        });
      },
      initMaySkipBinlog: () => typeof atLogin === "object" && atLogin.initMaySkipBinlog,
      noteRead: (statement) => {
        readAt = this.#clock.now();
        own = undefined;
        joinsNextEra &&= readAt - loginAt < LOGIN_LASTS_MS;
        if (statement === "set-role") atLogin = "next";
      },
      grantsAreDue: (grantee, now) => atLogin === "next" || !this.#isFresh(this.#ofGrantee.get(grantee), now, atLogin),
      checkGrants: async (grantee, ask) => {
        const grants = await this.#ask(this.#ofGrantee, grantee, ask);
        if (atLogin === "next") atLogin = grants;
      },
      name: (grantee) => {
        const grants = this.#ofGrantee.get(grantee);
        if (joinsNextEra && grants?.era) [era, joinsNextEra] = [grants.era, false];
        const current = this.#current();
        // Nothing would tell of a REVOKE, so no name may be used twice.
        if (!current) return this.#random.token();
        const isEraCertain = era && (tokenOf(era) === tokenOf(current) || era.lastedUntil > readAt);
        if (era && isEraCertain && typeof atLogin === "object" && atLogin.hash === grants?.hash)
          return `${tokenOf(era)} ${tokenOf(current)} ${atLogin.hash}`;
        own ??= this.#random.token();
        return `${own} ${tokenOf(current)} ${grants?.hash}`;
      },
    };
  }

  /** Grants that differ from those of a later login are out of date, however young they are. */
  #isFresh(grants: Grants | undefined, now: number, atLogin?: Grants): boolean {
    if (!grants || grants.era !== this.#current() || now - grants.askedAt > this.#maxStalenessMs) return false;
    return !atLogin || atLogin.hash === grants.hash || atLogin.askedAt <= grants.askedAt;
  }

  async #ask(known: LRUCache<string, Grants>, key: string, ask: AskGrants): Promise<Grants> {
    const [askedAt, era] = [this.#clock.now(), this.#current()];
    // How other letters than ASCII come depends on the session's character set, which it may change after its login.
    const text = (await ask())
      .map((line) => line.replace(/[^ -~]|\?/g, ""))
      .sort()
      .join("\n");
    const initMaySkipBinlog = MAY_SKIP_BINLOG.test(text) && !SKIPS_INIT.test(text);
    const grants = { hash: hash("sha256", text, "base64url").slice(0, 16), initMaySkipBinlog, askedAt, era };
    if (askedAt >= (known.get(key)?.askedAt ?? askedAt)) known.set(key, grants);
    return grants;
  }

  #current(): Era | undefined {
    const generation = this.#gate.coverage(0).of(ACCOUNTS)?.generation;
    if (generation === undefined) return undefined;
    if (this.#last?.generation !== generation)
      this.#last = { generation, ofUsers: this.#tokensOfUsers(), lastedUntil: Number.NEGATIVE_INFINITY };
    this.#last.lastedUntil = Math.max(this.#last.lastedUntil, this.#gate.verifiedAsOf(ACCOUNTS, 0));
    return this.#last;
  }

  #tokensOfUsers(): Map<string, string> {
    const coverage = this.#gate.coverage(0);
    const ofAll = coverage.of(ALL_USERS)?.generation;
    const tokens = new Map<string, string>();
    for (const users of USERS) {
      const own = coverage.of(users)?.generation;
      if (ofAll !== undefined && own !== undefined) tokens.set(users.cache.name, `${ofAll}/${own}`);
    }
    return tokens;
  }
}

function remembered(): LRUCache<string, Grants> {
  return new LRUCache({ maxSize: MAX_REMEMBERED, sizeCalculation: () => 1 });
}
