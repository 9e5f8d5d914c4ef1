import type { Metrics } from "../../../runtime/metrics.ts";
import type { Handled } from "../conversation.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import { type KnownReplies, MAX_KNOWN_REPLY_BYTES } from "./known-replies.ts";
import type { ClientSession } from "./session.ts";

/** Answers the statements around a read, once MySQL has been seen to answer them in the same state. */
export class OwnAnswers {
  readonly #known: KnownReplies;
  readonly #metrics: Metrics;

  constructor(known: KnownReplies, metrics: Metrics) {
    this.#known = known;
    this.#metrics = metrics;
  }

  /** Gives false, and does nothing, if the statement is not of that kind, or too little is known of the session. */
  answer(session: ClientSession, given: ClientStatement): Handled | false {
    const gist = "gist" in given ? given.gist : undefined;
    const state = gist === undefined ? undefined : session.knownState();
    if (state === undefined) return false;
    const isSetting = given.kind === "set" && given.changesSettings;
    if (isSetting && !session.state.repeatsSet(given)) return false;
    const statement = isSetting ? { ...given, changesSettings: false } : given;

    const key = state + gist;
    const known = this.#known.get(key);
    if (known && session.answerItself(statement, known)) {
      this.#metrics.sqlOwnAnswers.inc();
      return;
    }
    // The OK that ends a transaction which has written can carry its GTID.
    const isTypical =
      session.state.transaction.hasOnlyRead || (statement.kind !== "commit" && statement.kind !== "rollback");
    const passing = session.pass(statement, { keepBytes: isTypical ? MAX_KNOWN_REPLY_BYTES : 0 });
    return passing.then((reply) => this.#known.learn(key, reply));
  }
}
