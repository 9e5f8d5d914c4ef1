import { crc32 } from "node:zlib";
import { Clock, type Timer } from "../../src/runtime/clock.ts";

/** Something that events happen to. Those of a dead actor are dropped, and those of a paused one wait. */
export interface Actor {
  readonly name: string;
  alive: boolean;
  pausedUntil: number;
}

interface Event {
  at: number;
  /** Ties are broken by when it was due before any pause, and then by the order of scheduling. */
  readonly dueAt: number;
  readonly order: number;
  readonly actor: Actor | undefined;
  /** Undefined once cancelled. Only a command to the real Redis gives a promise. */
  action: (() => unknown) | undefined;
}

const START_OF_WALL_TIME = Date.UTC(2030, 0, 1);

/** Runs one event at a time, in the order of virtual time, and keeps the trace. */
export class Scheduler {
  now = 0;
  readonly trace: string[] = [];
  /** A checksum of the whole trace. */
  digest = 0;
  readonly #heap: Event[] = [];
  #scheduled = 0;

  after(delayMs: number, action: () => unknown, actor?: Actor): Timer {
    if (Number.isNaN(delayMs)) throw new Error("A delay is not a number, so virtual time would never end.");
    const at = this.now + delayMs;
    const event: Event = { at, dueAt: at, order: this.#scheduled++, actor, action };
    this.#push(event);
    return {
      cancel() {
        event.action = undefined;
      },
    };
  }

  note(who: string, what: string): void {
    const line = `${this.now.toFixed(3).padStart(10)} ${who.padEnd(8)} ${what}`;
    this.digest = crc32(line, this.digest);
    this.trace.push(line);
  }

  async runFor(durationMs: number, shouldStop: () => boolean): Promise<void> {
    const end = this.now + durationMs;
    while (!shouldStop()) {
      if ((this.#heap[0]?.at ?? Number.POSITIVE_INFINITY) > end) {
        this.now = end;
        return;
      }
      const event = this.#pop();
      const { actor, action } = event;
      if (!action || actor?.alive === false) continue;
      if (actor && actor.pausedUntil > event.at) {
        event.at = actor.pausedUntil;
        this.#push(event);
        continue;
      }
      this.now = event.at;
      await action();
      // A tick that is asked for inside a promise's reaction runs only when no reaction is left. So all that the
      // event set off has now run as far as it can without another event.
      await new Promise((resolve) => process.nextTick(resolve));
    }
  }

  #push(event: Event): void {
    const heap = this.#heap;
    let index = heap.length;
    while (index > 0 && isEarlier(event, heap[(index - 1) >> 1] as Event)) {
      heap[index] = heap[(index - 1) >> 1] as Event;
      index = (index - 1) >> 1;
    }
    heap[index] = event;
  }

  #pop(): Event {
    const heap = this.#heap;
    const first = heap[0] as Event;
    const last = heap.pop() as Event;
    if (heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = index * 2 + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1] as Event, heap[child] as Event)) child++;
      if (!isEarlier(heap[child] as Event, last)) break;
      heap[index] = heap[child] as Event;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}

/** The scheduler waits for a promise that an event returns. A process's own promise needs later events to settle. */
function unawaited(action: () => void): () => void {
  return () => {
    action();
  };
}

function isEarlier(one: Event, other: Event): boolean {
  return (one.at - other.at || one.dueAt - other.dueAt || one.order - other.order) < 0;
}

/** One process's clock. It starts at zero with the process, and its timers stop and pause with it. */
export class VirtualClock extends Clock {
  readonly #scheduler: Scheduler;
  readonly #actor: Actor;
  readonly #origin: number;

  constructor(scheduler: Scheduler, actor: Actor) {
    super();
    this.#scheduler = scheduler;
    this.#actor = actor;
    this.#origin = scheduler.now;
  }

  now(): number {
    return this.#scheduler.now - this.#origin;
  }

  wallMs(): number {
    return START_OF_WALL_TIME + Math.floor(this.#scheduler.now);
  }

  /** As in Node, no timer is shorter than a millisecond. */
  after(delayMs: number, action: () => void): Timer {
    return this.#scheduler.after(Math.max(1, delayMs), unawaited(action), this.#actor);
  }

  soon(action: () => void): void {
    this.#scheduler.after(0.01, unawaited(action), this.#actor);
  }
}
