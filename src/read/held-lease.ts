import type { Clock, Timer } from "../runtime/clock.ts";
import type { Body } from "../store/body.ts";
import { type EntryStore, LEASE_MS, type Lease, type Saved } from "../store/entries.ts";
import type { Position } from "../store/position.ts";

const RENEW_EVERY_MS = LEASE_MS / 4;

/** A fill's lease, from when it is granted until the value is saved or the lease is given up. */
export class HeldLease {
  readonly #entries: EntryStore;
  readonly #clock: Clock;
  readonly #grantedAt: number;
  #lease: Lease;
  #state: "held" | "revoked" | "ended" = "held";
  #renewal: Timer | undefined;

  constructor(lease: Lease, entries: EntryStore, clock: Clock) {
    this.#lease = lease;
    this.#entries = entries;
    this.#clock = clock;
    this.#grantedAt = clock.now();
  }

  /** The GTIDs of every change that had been invalidated when the lease was granted. */
  get visible(): string {
    return this.#lease.visible;
  }

  /** Whether it has been held for so long that it may have run out. */
  get old(): boolean {
    return this.#clock.now() - this.#grantedAt > RENEW_EVERY_MS;
  }

  /** Renews the lease from now on, until `release`. */
  keepAlive(): void {
    this.#renewal = this.#clock.every(RENEW_EVERY_MS, () => void this.#renew());
  }

  /**
   * Makes sure of the lease, and asks for a new one if it was revoked. This must end before the query starts. Gives
   * false if there is none to be had, as when another process has filled the entry or is filling it.
   */
  async retake(min: Position): Promise<boolean> {
    await this.#renew();
    if (this.#state === "held") return true;
    // Only a lease is of use here, so no body is fetched.
    const found = await this.#entries.readUpTo(this.#lease.key, min, 0);
    const lease = "lease" in found ? found.lease : undefined;
    if (!lease) return false;
    this.#lease = lease;
    this.#state = "held";
    return true;
  }

  /** Gives undefined when Redis fails. */
  async save(body: Body, ttlMs: number, keepMs: number): Promise<Saved | undefined> {
    this.#state = "ended";
    const saved = await this.#entries.save(this.#lease, body, ttlMs, keepMs);
    if (!saved) this.#entries.release(this.#lease);
    return saved;
  }

  /** Lets another fill have the lease at once, if no value was saved under it. */
  release(): void {
    this.#renewal?.cancel();
    if (this.#state === "held") this.#entries.release(this.#lease);
    this.#state = "ended";
  }

  async #renew(): Promise<void> {
    const lease = this.#lease;
    if (this.#state !== "held") return;
    if ((await this.#entries.renew(lease)) === "revoked" && lease === this.#lease) this.#state = "revoked";
  }
}
