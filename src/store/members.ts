import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Names } from "./names.ts";

const script = new Script("members");
const FIELDS_PER_MEMBER = 4;

/** One unbroken membership of one process. */
export interface Member {
  readonly process: string;
  readonly term: number;
}

export interface Step extends Member {
  /** Counts from 1 in each term. */
  readonly step: number;
}

/** The marks that a process has opened, each with its id, and the ids of those that it has ended. */
export interface News {
  readonly opened: readonly (readonly [id: number, names: readonly string[]])[];
  readonly ended: readonly number[];
}

/** A place in the chain of all messages. */
export interface Link {
  readonly count: number;
  readonly token: string;
}

export interface Message extends Step, Link, News {
  /** The token of the message before this one. */
  readonly previous: string;
}

/** What Redis held just after a step. */
export interface Roster {
  readonly last: Link;
  /** For how much longer there may be members whose listing Redis has lost. */
  readonly unsureMs: number;
  /** Each with how much longer it is listed, and how much longer it may answer hits. */
  readonly others: readonly (Member & { readonly listedMs: number; readonly trustedMs: number })[];
}

export interface MemberListener {
  onMessage(message: Message): void;
  /** `process` has applied the message of this step. */
  onConfirmation(process: string, step: Step): void;
}

/** The processes that share marks, and the channels on which they do. */
export class MemberStore {
  readonly #redis: Redis;
  readonly #names: Names;

  constructor(redis: Redis, names: Names) {
    this.#redis = redis;
    this.#names = names;
  }

  /** Gives undefined if Redis does not list this term, or has missed one of its steps. */
  async step(
    { process, term, step }: Step,
    action: "renew" | "renew-trust" | "leave",
    lengthMs: number,
    news?: News,
  ): Promise<Roster | undefined> {
    const args = [this.#names.marks, process, term, step, lengthMs, action, news ? JSON.stringify(news) : ""];
    const reply = await script.run<"unknown" | (string | number)[]>(this.#redis, [this.#names.members], args);
    if (reply === "unknown") return undefined;
    const [count, token, unsureMs, ...fields] = reply;
    const others = Array.from({ length: fields.length / FIELDS_PER_MEMBER }, (_, index) => {
      const [other, itsTerm, listedMs, trustedMs] = fields.slice(index * FIELDS_PER_MEMBER);
      return {
        process: String(other),
        term: Number(itsTerm),
        listedMs: Number(listedMs),
        trustedMs: Number(trustedMs),
      };
    });
    return {
      last: { count: Number(count), token: String(token) },
      unsureMs: Number(unsureMs),
      others,
    };
  }

  async confirm(confirming: string, { process, term, step }: Step): Promise<void> {
    await this.#redis.publish(this.#confirmationsOf(process), `${confirming} ${term} ${step}`);
  }

  async subscribe(subscriber: Redis, process: string): Promise<void> {
    await subscriber.subscribe(this.#names.marks, this.#confirmationsOf(process));
  }

  /** Hands on what the subscriber of `process` has heard. Throws if that cannot be read. */
  hear(process: string, channel: string, text: string, listener: MemberListener): void {
    if (channel !== this.#names.marks) {
      const [confirming = "", term, step] = text.split(" ");
      return listener.onConfirmation(confirming, { process, term: Number(term), step: Number(step) });
    }
    const [count, previous = "", token = ""] = text.split(" ", 3);
    const [sender = "", term, step] = token.split(":");
    const { opened, ended } = JSON.parse(text.slice(text.indexOf("{"))) as News;
    const link = { count: Number(count), token, previous };
    listener.onMessage({ process: sender, term: Number(term), step: Number(step), ...link, opened, ended });
  }

  #confirmationsOf(process: string): string {
    return `${this.#names.marks}:${process}`;
  }
}
