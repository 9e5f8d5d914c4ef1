import type { Session } from "../drivers/mysql/session.ts";
import { type Deferred, deferred } from "../runtime/async.ts";
import { firstOf } from "../runtime/iterables.ts";
import { quoteName } from "../sql/tokens.ts";

export interface Collation {
  readonly charset: string;
  readonly collation: string;
}

export type UseSession = <T>(work: (session: Session) => Promise<T>) => Promise<T>;

const TEXTS_PER_QUERY = 200;
/** MySQL drops a connection whose statement passes `max_allowed_packet`. In hex, a character takes up to six bytes. */
const CHARACTERS_PER_QUERY = 65_536;

/** Asks MySQL for weights in one collation, one query at a time. The texts that come up meanwhile share the next query. */
export class WeightQueue {
  readonly #type: Collation;
  readonly #use: UseSession;
  /** In the order of their turns, starting with those of the running query. Each has a read or a batch waiting for it. */
  readonly #waiting = new Map<string, Deferred<string>>();

  constructor(type: Collation, use: UseSession) {
    this.#type = type;
    this.#use = use;
  }

  /** Gives the weight of each text, in hex. */
  weigh(texts: readonly string[]): Promise<string[]> {
    const wasIdle = this.#waiting.size === 0;
    const weights = texts.map((text) => {
      const weight = this.#waiting.get(text) ?? deferred<string>();
      this.#waiting.set(text, weight);
      return weight.promise;
    });
    if (wasIdle) void this.#askForAll();
    return Promise.all(weights);
  }

  async #askForAll(): Promise<void> {
    try {
      while (this.#waiting.size > 0) {
        const texts = this.#nextTexts();
        const row = await this.#use((session) => ask(session, this.#type, texts));
        texts.forEach((text, index) => {
          this.#waiting.get(text)?.resolve(row[index] ?? "");
          this.#waiting.delete(text);
        });
      }
    } catch (error) {
      // All fail together. If each query had its own timeout, the last text could wait for hundreds of them.
      for (const weight of this.#waiting.values()) weight.reject(error);
      this.#waiting.clear();
    }
  }

  /** As many waiting texts as fit into one query, and at least one. */
  #nextTexts(): string[] {
    let characters = 0;
    return firstOf(this.#waiting.keys(), TEXTS_PER_QUERY).filter((text, index) => {
      characters += text.length;
      return index === 0 || characters <= CHARACTERS_PER_QUERY;
    });
  }
}

function ask(
  session: Session,
  { charset, collation }: Collation,
  texts: readonly string[],
): Promise<(string | null)[]> {
  // MariaDB's multi-level collations pad each level, which puts the weights of trailing spaces where they cannot be
  // trimmed. So only the first level is used.
  const level = session.mariadb ? " LEVEL 1" : "";
  const columns = texts.map((text, index) => {
    const converted = `CONVERT(_utf8mb4 X'${Buffer.from(text).toString("hex")}' USING ${quoteName(charset)})`;
    return `HEX(WEIGHT_STRING(${converted} COLLATE ${quoteName(collation)}${level})) AS \`${index}\``;
  });
  return session.one<Record<string, string | null>>(`SELECT ${columns.join(", ")}`).then(Object.values);
}
