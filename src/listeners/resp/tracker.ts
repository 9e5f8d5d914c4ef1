import type { Copies, Holder, Lent } from "../../read/configured/copies.ts";
import type { ReadRequest } from "../../read/configured/request.ts";
import type { Answer } from "../../read/read.ts";
import type { Clock, Timer } from "../../runtime/clock.ts";
import { BYTES } from "../../store/body.ts";

/**
 * Some clients store a reply in one thread and take pushes in another, so a push that closely follows a reply can come
 * first. It is therefore sent again this much later, if the key was read within `YOUNG_MS`.
 */
const REPEAT_AFTER_MS = 100;
const YOUNG_MS = 1000;

/** Keys with one character for each byte, or null for all. */
export type Invalidation = readonly string[] | null;

export type TrackingMode = "all" | "optin" | "optout";

/** What a tracker needs of its connection. */
export interface Line {
  readonly id: number;
  /** The connections whose invalidations go to this one. They are closed with it, so that their clients notice. */
  readonly redirected: Set<Line>;
  /** How many commands it has begun, and to how many of those it has written the reply. */
  readonly begun: number;
  readonly answered: number;
  /** Sends an invalidation between two replies. */
  push(invalidation: Invalidation): void;
  /** Has `Tracker.flush` called soon. */
  schedule(): void;
  destroy(): void;
}

export interface TrackerParts {
  readonly copies: Copies;
  readonly clock: Clock;
}

/** One connection's CLIENT TRACKING. */
export class Tracker implements Holder {
  readonly mode: TrackingMode;
  /** Where its invalidations go: its own connection, or that of REDIRECT. */
  readonly target: Line;
  readonly #line: Line;
  readonly #parts: TrackerParts;
  #keys = new Set<string>();
  #youngKeys = new Set<string>();
  #dropsAll = false;
  /** Keys whose replies may not have been written, with the count of commands after which they all have. Oldest first. */
  readonly #overtaken: { readonly keys: readonly string[]; readonly begun: number }[] = [];
  readonly #repeats = new Set<Timer>();

  constructor(mode: TrackingMode, line: Line, target: Line, parts: TrackerParts) {
    this.mode = mode;
    this.target = target;
    this.#line = line;
    this.#parts = parts;
    parts.copies.admit(this);
    if (target !== line) target.redirected.add(line);
  }

  read(key: string, request: ReadRequest, read: () => Answer | Promise<Answer>): Answer | Promise<Answer> {
    // The key is a slice of what the client sent. Kept as it is, it would keep all of that in memory.
    const label = Buffer.from(key, BYTES).toString(BYTES);
    const take = ({ answer, keepMs }: Lent): Answer => {
      if (keepMs === 0) this.drop(label, Number.POSITIVE_INFINITY);
      return answer;
    };
    return this.#parts.copies.lend(this, label, request, read, take);
  }

  drop(label: string, readAt: number): void {
    const mayBeUnanswered = this.#line.answered < this.#line.begun;
    (mayBeUnanswered || this.#parts.clock.now() - readAt < YOUNG_MS ? this.#youngKeys : this.#keys).add(label);
    this.#line.schedule();
  }

  dropAll(): void {
    this.#dropsAll = true;
    this.#line.schedule();
  }

  /** Pushes what is due. A key whose reply may not have been written yet is pushed again by a later call. */
  flush(): void {
    const { begun, answered } = this.#line;
    while (this.#overtaken[0] && this.#overtaken[0].begun <= answered) {
      const { keys } = this.#overtaken.shift() as { keys: readonly string[] };
      this.target.push(keys);
      this.#repeatLater(keys);
    }
    if (this.#keys.size + this.#youngKeys.size === 0 && !this.#dropsAll) return;
    const young = [...this.#youngKeys];
    const keys = [...this.#keys, ...young];
    // The keys are named even before a flush, since not every client understands that.
    if (keys.length > 0) this.target.push(keys);
    if (this.#dropsAll) this.target.push(null);
    if (young.length > 0 && answered < begun) this.#overtaken.push({ keys: young, begun });
    else if (young.length > 0) this.#repeatLater(young);
    [this.#keys, this.#youngKeys, this.#dropsAll] = [new Set(), new Set(), false];
  }

  /** Call this just before the connection is closed in order. */
  dropEverything(): void {
    this.#parts.copies.flushHolder(this);
    this.flush();
  }

  /** The client of a REDIRECT may go on using what it read through a connection that has closed, so it is told to drop all. */
  close(): void {
    this.#parts.copies.forget(this);
    for (const timer of this.#repeats) timer.cancel();
    if (this.target.redirected.delete(this.#line)) this.target.push(null);
  }

  #repeatLater(keys: readonly string[]): void {
    const repeat = (): void => {
      this.#repeats.delete(timer);
      this.target.push(keys);
    };
    const timer = this.#parts.clock.after(REPEAT_AFTER_MS, repeat, { background: true });
    this.#repeats.add(timer);
  }
}
