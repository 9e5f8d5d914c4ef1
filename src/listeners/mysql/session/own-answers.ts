import type { Metrics } from "../../../runtime/metrics.ts";
import type { Handled } from "../conversation.ts";
import { Status } from "../protocol.ts";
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
    return session.pass(statement, { keepBytes: MAX_KNOWN_REPLY_BYTES }).then((reply) => {
      // The OK that ends a transaction can carry that transaction's GTID.
      const isTracking = statement.kind === "set" || statement.kind === "characteristics";
      if (isTracking || !((reply.status ?? 0) & Status.sessionStateChanged)) this.#known.learn(key, reply);
    });
  }
}
