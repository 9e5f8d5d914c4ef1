import type { Host } from "../drivers/host.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Setbacks } from "../runtime/setbacks.ts";
import type { Seat } from "../store/seat.ts";

const TERM_MS = 1500;
const RENEW_EVERY_MS = 300;
const RETRY_MS = 100;

/**
 * Stands for election as the tailer. The seat only saves work: should two processes lead at once, the commit script
 * refuses one of them.
 */
export class Election {
  readonly #seat: Seat;
  readonly #token: string;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #setbacks: Setbacks;
  #leads = false;
  /** While this is true, the process leaves the seat to others. */
  standsBack: () => boolean = () => false;

  constructor(seat: Seat, { clock, random }: Pick<Host, "clock" | "random">, log: Log, setbacks: Setbacks) {
    this.#setbacks = setbacks;
    this.#seat = seat;
    this.#token = random.token();
    this.#clock = clock;
    this.#log = log;
  }

  get leads(): boolean {
    return this.#leads;
  }

  /** Runs `lead` whenever this process holds the seat, until `stop`. The signal that `lead` gets ends the term. */
  async campaign(lead: (term: AbortSignal) => Promise<unknown>, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      if (!this.standsBack() && (await this.#ask()) === "held") await this.#serve(lead, stop);
      await this.#clock.pause(RETRY_MS, stop);
    }
  }

  async #serve(lead: (term: AbortSignal) => Promise<unknown>, stop: AbortSignal): Promise<void> {
    this.#log.info("elected");
    this.#leads = true;
    const term = new AbortController();
    const end = (): void => term.abort();
    stop.addEventListener("abort", end);
    if (stop.aborted) end();
    await Promise.all([lead(term.signal).finally(end), this.#keepSeat(term.signal).finally(end)]);
    stop.removeEventListener("abort", end);
    this.#leads = false;
    await this.#seat.leave(this.#token).catch((error: unknown) => {
      this.#log.warn("could not give up the seat, so it will run out", { error: messageOf(error) });
    });
    this.#log.info("stepped down");
  }

  /** A renewal that is only late ends no term: the seat is still this process's unless another has taken it. */
  async #keepSeat(term: AbortSignal): Promise<void> {
    let heldAt = this.#clock.now();
    for (;;) {
      await this.#clock.pause(RENEW_EVERY_MS, term);
      if (term.aborted || this.standsBack()) return;
      const answer = await this.#ask();
      if (answer === "held") heldAt = this.#clock.now();
      else if (answer === "taken" || this.#clock.now() - heldAt > TERM_MS) return;
    }
  }

  async #ask(): Promise<"held" | "taken" | "unknown"> {
    try {
      const isHeld = await this.#seat.hold(this.#token, TERM_MS);
      this.#setbacks.clear("election");
      return isHeld ? "held" : "taken";
    } catch (error) {
      this.#log.warn("cannot stand for election", { error: messageOf(error) });
      this.#setbacks.note("election", error);
      return "unknown";
    }
  }
}
