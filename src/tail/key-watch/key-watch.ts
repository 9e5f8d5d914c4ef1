import { isUtf8 } from "node:buffer";
import type { CurrentSnapshot } from "../../database/planner.ts";
import { isReplyError } from "../../drivers/redis/client.ts";
import { Tracking, type WriteListener } from "../../drivers/redis/tracking.ts";
import { type AppDefinition, isAppOwned } from "../../plan/definition.ts";
import type { Plan } from "../../plan/plan.ts";
import type { CacheFault } from "../../runtime/api-types.ts";
import { Lanes } from "../../runtime/lanes.ts";
import { messageOf } from "../../runtime/problem.ts";
import { trackingChannel } from "../../store/abilities.ts";
import type { Names } from "../../store/names.ts";
import { CacheWatch, type CacheWatchParts, isMended, isRespelled, isTracked } from "./cache-watch.ts";

const LOOK_EVERY_MS = 500;
const REFUSED_RETRY_MS = 5000;

export interface KeyWatchParts extends Omit<CacheWatchParts, "catchUp"> {
  readonly planner: CurrentSnapshot;
  readonly names: Names;
  /** What Redis said when it was last asked. */
  readonly wasEvicting: () => boolean;
}

export function prefixOf({ cache }: AppDefinition): string {
  return cache.key.literals[0] ?? "";
}

/** What a cache loses if Redis does not tell of its writes. */
export function lossWithoutTracking(definition: AppDefinition): string {
  if (isMended(definition)) return "A key that another program deletes or overwrites stays so until its row changes.";
  return definition.cache.sweep
    ? "Each change takes a scan of Redis, to find the keys that spell its row otherwise."
    : "A key that spells its row otherwise than the row does is not invalidated.";
}

/** Hears what other programs do to app-owned keys, during one term of the tailer. */
export class KeyWatch implements WriteListener {
  readonly #parts: KeyWatchParts;
  readonly #lanes = new Lanes();
  #plan: Plan | undefined;
  #watches = new Map<string, CacheWatch>();
  #byPrefix = new Map<string, CacheWatch[]>();
  #prefixLengths: readonly number[] = [];
  #tracking: Tracking | undefined;
  #isInGap = true;
  #refusal: { readonly cause: string; readonly at: number } | undefined;

  constructor(parts: KeyWatchParts) {
    this.#parts = parts;
  }

  get troubles(): CacheFault[] {
    return [...this.#watches].flatMap(([cache, { definition, troubles }]) => {
      const refused =
        this.#refusal && isTracked(definition) && `Redis refuses CLIENT TRACKING (${this.#refusal.cause}).`;
      const lost = refused ? [`${refused} ${lossWithoutTracking(definition)} Fix: Run cachetail check.`] : [];
      return [...lost, ...troubles].map((cause) => ({ cache, cause }));
    });
  }

  async run(term: AbortSignal): Promise<void> {
    while (!term.aborted) {
      this.#followPlan();
      await this.#catchUp();
      for (const watch of this.#watches.values()) watch.followEvictions(this.#parts.wasEvicting());
      await this.#parts.clock.pause(LOOK_EVERY_MS, term);
    }
    this.#tracking?.close();
    for (const watch of this.#watches.values()) watch.close();
    this.#watches.clear();
  }

  /** Call this when keys of the cache have begun to wait for their other spellings. */
  wake(cache: string): void {
    this.#watches.get(cache)?.spellings?.wake();
  }

  onWrites(keys: readonly Buffer[]): void {
    const { names } = this.#parts;
    for (const bytes of keys) {
      if (!isUtf8(bytes)) continue;
      const name = bytes.toString();
      const voucher = names.voucherNamed(name);
      const key = voucher?.key ?? name;
      for (const length of this.#prefixLengths) {
        for (const watch of length <= key.length ? (this.#byPrefix.get(key.slice(0, length)) ?? []) : []) {
          if (voucher) watch.noteVoucher(voucher);
          else watch.noteWrite(key);
        }
      }
    }
  }

  onGap(): void {
    this.#isInGap = true;
    for (const { spellings } of this.#watches.values()) spellings?.noteGap();
  }

  /** It never rejects: a failure is a gap. */
  #catchUp(): Promise<void> {
    const { clock, log } = this.#parts;
    return this.#lanes.run("tracking", async () => {
      if (this.#refusal && clock.now() < this.#refusal.at + REFUSED_RETRY_MS) return this.onGap();
      try {
        await this.#tracking?.follow();
      } catch (error) {
        // A server that is still loading, or has lost its cluster, refuses everything for a while.
        const isRefusal = isReplyError(error) && !/^(LOADING|CLUSTERDOWN|BUSY|OOM)/.test(error.message);
        if (isRefusal) this.#refusal = { cause: messageOf(error), at: clock.now() };
        log.warn("cannot track writes to app-owned keys", { error: messageOf(error) });
        return this.onGap();
      }
      this.#refusal = undefined;
      if (this.#isInGap) for (const watch of this.#watches.values()) watch.noteGapEnded();
      this.#isInGap = false;
    });
  }

  #followPlan(): void {
    const { planner, redis, names, clock } = this.#parts;
    const { plan } = planner.current;
    if (plan === this.#plan) return;
    this.#plan = plan;
    const before = this.#watches;
    const wanted = plan.all.filter(isAppOwned).filter((each) => isMended(each) || isRespelled(each));
    this.#watches = new Map(wanted.map((each) => [each.cache.name, this.#watchOf(each, before.get(each.cache.name))]));
    for (const [cache, watch] of before) if (this.#watches.get(cache) !== watch) watch.close();

    const byPrefix = new Map<string, CacheWatch[]>();
    for (const watch of [...this.#watches.values()].filter(({ definition }) => isTracked(definition)))
      byPrefix.set(prefixOf(watch.definition), [...(byPrefix.get(prefixOf(watch.definition)) ?? []), watch]);
    const isTrackedAlready = [...byPrefix.keys()].every((prefix) => this.#byPrefix.has(prefix));
    this.#byPrefix = byPrefix;
    this.#prefixLengths = [...new Set([...byPrefix.keys()].map(({ length }) => length))];
    if (isTrackedAlready && byPrefix.size > 0) return;
    this.#tracking?.close();
    const prefixes = [...byPrefix.keys(), names.vouchers];
    this.#tracking =
      byPrefix.size > 0
        ? new Tracking({ redis, prefixes, channel: () => trackingChannel(redis, names), listener: this, clock })
        : undefined;
  }

  #watchOf(definition: AppDefinition, known: CacheWatch | undefined): CacheWatch {
    if (known?.definition.id === definition.id && isMended(known.definition) === isMended(definition)) {
      known.definition = definition;
      return known;
    }
    const watch = new CacheWatch(definition, { ...this.#parts, catchUp: () => this.#catchUp() });
    if (!this.#isInGap) watch.noteGapEnded();
    return watch;
  }
}
