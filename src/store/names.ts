import { createHash } from "node:crypto";
import type { Config } from "../config/config.ts";
import type { Weights } from "../database/weights.ts";
import { slotOf, tagBeside } from "../drivers/redis/keyspace.ts";
import type { KeyRef } from "../mapping/keys.ts";
import type { ServedDefinition } from "../plan/definition.ts";
import { escapeGlob } from "../runtime/patterns.ts";
import { foldTexts } from "./fold.ts";

/** Part of the stored format. */
const CLUSTER_BUCKETS = 16;

const BY_SIZE = "size:";

/** Says that the last write to a rebuilt key was cachetail's own. */
export interface Voucher {
  readonly key: string;
  /** Set if only the key's size was compared, so that another program's write may hide behind it. */
  readonly isBySize: boolean;
}

/** Where cachetail's own things lie in Redis. A bucket is a hash tag, which keeps entries beside their state. */
export class Names {
  /** Starts every key of cachetail's own. */
  readonly own: string;
  readonly buckets: readonly number[];
  readonly seat: string;
  readonly queue: string;
  readonly journal: string;
  readonly lastFlushes: string;
  readonly processes: string;
  readonly queries: string;
  readonly wrongTypes: string;
  readonly vouchers: string;
  readonly seatClaims: string;
  readonly sharedRules: string;
  readonly sharedRulesVersion: string;
  readonly ruleWishes: string;
  readonly ruleBill: string;
  readonly unloggedWrites: string;
  /** The processes that share marks, and their channel. Each name has the version of its format. */
  readonly members: string;
  readonly marks: string;
  /** Channels are shared by all databases of a server, so this one carries the database's number. */
  readonly broadcasts: string;

  constructor({ prefix, redis }: Pick<Config, "prefix" | "redis">) {
    this.own = `${prefix}:`;
    this.buckets = Array.from({ length: redis.cluster ? CLUSTER_BUCKETS : 1 }, (_, bucket) => bucket);
    this.seat = `${prefix}:leader`;
    this.journal = `${prefix}:journal`;
    this.lastFlushes = `${prefix}:last-flushes:v1`;
    this.processes = `${prefix}:processes`;
    this.queries = `${prefix}:queries`;
    this.wrongTypes = `${prefix}:wrong-types:v1`;
    this.vouchers = `${prefix}:voucher:${redis.db}:`;
    this.seatClaims = `${prefix}:seat-claims`;
    this.sharedRules = `${prefix}:{sql}:rules`;
    this.sharedRulesVersion = `${prefix}:{sql}:version`;
    this.ruleWishes = `${prefix}:{sql}:wishes`;
    this.ruleBill = `${prefix}:{sql}:bill`;
    this.unloggedWrites = `${prefix}:{sql}:unlogged`;
    this.members = `${prefix}:members:v1`;
    this.marks = `${prefix}:marks:v1:${redis.db}`;
    this.queue = `${prefix}:{queue}`;
    this.broadcasts = `${prefix}:broadcasts:${redis.db}`;
  }

  state(bucket: number): string {
    return `${this.own}{${bucket}}:state`;
  }

  filter(bucket: number, space: string): string {
    return `${this.own}{${bucket}}:bloom:${space}`;
  }

  /** `selectors` are the folded values of the selecting parameters. */
  entry(space: string, selectors: readonly string[]): string {
    const [only = ""] = selectors;
    const name = `${space}:${selectors.length > 1 ? selectors.map(encodeURIComponent).join(":") : encodeURIComponent(only)}`;
    return `${this.own}{${this.buckets.length > 1 ? slotOf(name) % this.buckets.length : 0}}:entry:${name}`;
  }

  guard(bucket: number, space: string, id: string): string {
    return `${this.own}{${bucket}}:guard:${space}:${id}`;
  }

  /** A pattern for SCAN that finds the entries of one space, or of all. */
  entriesOf(space = "*"): string {
    return `${escapeGlob(this.own)}{*}:entry:${space}:*`;
  }

  spaceOf(entry: string): string {
    return entry.slice(this.own.length).split(":")[2] ?? "";
  }

  bucketOf(entry: string): number {
    return this.buckets.length > 1 ? Number.parseInt(entry.slice(this.own.length + 1), 10) : 0;
  }

  selectorsOf(entry: string): string[] {
    return entry.slice(this.own.length).split(":").slice(3).map(decodeURIComponent);
  }

  /** A key that orders or assembles the rebuilds of an app-owned value. It lies in that value's slot. */
  beside(ref: KeyRef, role: "claim" | "lock" | "draft" | "built" | "lifetime" | "digests"): string {
    return `${this.own}${tagBeside(ref[0])}:${role}:${createHash("sha256").update(JSON.stringify(ref)).digest("base64url")}`;
  }

  /** It lies in the key's slot too, but all vouchers have one prefix, by which they are tracked. */
  voucher({ key, isBySize }: Voucher): string {
    return `${this.vouchers}${isBySize ? BY_SIZE : ""}${tagBeside(key)}${key}`;
  }

  /** Undefined for a name that is no voucher's. */
  voucherNamed(name: string): Voucher | undefined {
    if (!name.startsWith(this.vouchers)) return undefined;
    const rest = name.slice(this.vouchers.length);
    return { key: rest.slice(rest.indexOf("}") + 1), isBySize: rest.startsWith(BY_SIZE) };
  }

  noticeCounter(channel: string): string {
    return `${this.own}published:v1:${channel}`;
  }

  respellings(cache: string): string {
    return `${this.own}respellings:v1:${cache}`;
  }

  /** The names of the entries for these canonical values of the selecting parameters. */
  async entries(
    definition: ServedDefinition,
    space: string,
    tuples: readonly (readonly string[])[],
    weights: Weights,
  ): Promise<string[]> {
    return (await foldSelectors(definition, tuples, weights)).map((selectors) => this.entry(space, selectors));
  }
}

/** Each tuple holds the canonical values of the selecting parameters. */
export function foldSelectors(
  definition: ServedDefinition,
  tuples: readonly (readonly string[])[],
  weights: Weights,
): Promise<readonly (readonly string[])[]> {
  const types = definition.params.filter((param) => param.selects).map(({ type }) => type);
  return foldTexts(types, tuples, weights);
}
