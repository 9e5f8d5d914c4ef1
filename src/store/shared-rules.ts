import { createHash } from "node:crypto";
import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import { type SharedRule, sharedRuleFormat, textOfRule } from "../plan/shapes/shared-rule.ts";
import type { Random } from "../runtime/random.ts";
import { tableId } from "../schema/table.ts";
import type { Names } from "./names.ts";

export const MAX_RULES = 5000;
/**
 * These bound what a row costs the tailer, however many shapes there are. Once a table has that many rules, a new one
 * counts updates of any column, and then it takes the whole table.
 */
const MAX_RULES_ON_TABLE = { withColumns: 16, withParts: 32 };

const registerScript = new Script("register-rules");
const listScript = new Script("list-rules");

export interface RuleList {
  readonly version: string;
  readonly rules: readonly SharedRule[];
}

/** The rules that the MySQL listeners of all processes want the tailer to cover. */
export class SharedRuleStore {
  readonly #redis: Redis;
  readonly #keys: readonly string[];
  readonly #random: Random;

  constructor(redis: Redis, names: Names, random: Random) {
    this.#redis = redis;
    this.#keys = [names.sharedRules, names.sharedRulesVersion];
    this.#random = random;
  }

  /** Registers one rule of each list of choices, for `lifeMs` from now. Undefined stands for no room. */
  async register(needs: readonly (readonly SharedRule[])[], lifeMs: number): Promise<(SharedRule | undefined)[]> {
    const members = needs.map((choices) => choices.map((rule) => [memberOf(rule), roomFor(rule)]));
    const args = [this.#random.token(), lifeMs, MAX_RULES, JSON.stringify(members)];
    const chosen = await registerScript.run<number[]>(this.#redis, this.#keys, args);
    return needs.map((choices, at) => choices[(chosen[at] ?? 0) - 1]);
  }

  /** Gives `known` itself if nothing has changed. A rule of a later format is left out, so its shapes are not cached. */
  async list(known: RuleList | undefined): Promise<RuleList> {
    const args = [this.#random.token(), known?.version ?? ""];
    const [version, members] = await listScript.run<[string, string[]?]>(this.#redis, this.#keys, args);
    if (known && !members) return known;
    const read = (member: string): SharedRule[] => {
      const { data } = sharedRuleFormat.safeParse(JSON.parse(member.slice(member.indexOf(" "))));
      return data ? [data] : [];
    };
    return { version, rules: (members ?? []).flatMap(read) };
  }
}

function memberOf(rule: SharedRule): string {
  const tag = createHash("sha256").update(tableId(rule.relation)).digest("hex").slice(0, 12);
  return `${tag} ${textOfRule(rule)}`;
}

function roomFor({ columns, parts }: SharedRule): number {
  if (columns) return MAX_RULES_ON_TABLE.withColumns;
  return parts.length > 0 ? MAX_RULES_ON_TABLE.withParts : MAX_RULES;
}
