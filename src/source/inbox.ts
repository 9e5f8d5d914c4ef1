import { type Message, MessagesLost, type Offsets, type Topics } from "../drivers/kafka/topics.ts";
import type { Clock } from "../runtime/clock.ts";
import { Signal } from "../runtime/signal.ts";
import type { Change } from "../schema/change.ts";
import { HistoryGap } from "./feed.ts";

/** Turns the messages of some topics into changes, one message at a time. */
export class Inbox {
  readonly #topics: Topics;
  readonly #news: Signal;
  #messages: Message[] = [];
  #changes: Change[] = [];

  constructor(topics: Topics, from: Offsets, clock: Clock) {
    this.#news = new Signal(clock);
    this.#topics = topics;
    topics.follow(from, () => this.#news.notify());
  }

  /** Whether all changes of the last message were given. */
  get between(): boolean {
    return this.#changes.length === 0;
  }

  nextMessage(): Message | undefined {
    try {
      if (this.#messages.length === 0) this.#messages = this.#topics.take().reverse();
    } catch (error) {
      throw error instanceof MessagesLost ? new HistoryGap(error.message) : error;
    }
    return this.#messages.pop();
  }

  nextChange(read: (message: Message) => readonly Change[]): Change | undefined {
    while (this.between) {
      const message = this.nextMessage();
      if (!message) return undefined;
      this.#changes = read(message).toReversed();
    }
    return this.#changes.pop();
  }

  wait(atMostMs: number): Promise<void> {
    return this.#news.wait(atMostMs);
  }

  wake(): void {
    this.#news.notify();
  }
}
