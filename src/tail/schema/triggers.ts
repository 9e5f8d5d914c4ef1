import type { Clock } from "../../runtime/clock.ts";
import type { Writes } from "../../schema/statements/writes.ts";
import { contains, type Place } from "../../source/checkpoint.ts";
import type { DdlLog } from "./ddl-log.ts";
import type { DerivedCaches } from "./reader.ts";

const READ_AT_MOST_EVERY_MS = 1000;

/** Knows the triggers and views, from when a run reaches the place at which they were read until its next DDL. */
export class Triggers {
  readonly #ddl: DdlLog;
  readonly #clock: Clock;
  #last: { readonly reading: DerivedCaches; readonly head: Place; reached: boolean } | undefined;
  #askedAt: number;

  constructor(ddl: DdlLog, clock: Clock) {
    this.#ddl = ddl;
    this.#clock = clock;
    this.#askedAt = clock.now();
  }

  get writes(): Writes | undefined {
    const last = this.#last;
    return last?.reached && last.reading.seen === this.#ddl.count ? last.reading.writes : undefined;
  }

  /** `head` lies after the reading. */
  take(reading: DerivedCaches, head: Place): void {
    if (
      reading.seen > (this.#last?.reading.seen ?? -1) ||
      reading.writes.informed !== this.#last?.reading.writes.informed
    )
      this.#last = { reading, head, reached: false };
  }

  passed(reached: Place): void {
    if (this.#last && !this.#last.reached) this.#last.reached = contains(reached, this.#last.head);
  }

  /** Says once that they should be read again. A user who may not see them has nothing to gain by that. */
  takeDue(): boolean {
    const { reading } = this.#last ?? {};
    const outdated = reading !== undefined && reading.writes.informed && reading.seen !== this.#ddl.count;
    if (!outdated || this.#clock.now() - this.#askedAt < READ_AT_MOST_EVERY_MS) return false;
    this.#askedAt = this.#clock.now();
    return true;
  }
}
