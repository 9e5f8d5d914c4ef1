import { isUtf8 } from "node:buffer";
import type { Caller } from "../../read/configured/caller.ts";
import { type ReadRequest, requestByKey } from "../../read/configured/request.ts";
import type { Answer } from "../../read/read.ts";
import { disclose, ReadError } from "../../read/read-error.ts";
import { andThen, mapSoon, type Soon } from "../../runtime/async.ts";
import type { Log } from "../../runtime/log.ts";
import { type Body, BYTES, bytesOf, EMPTY_BODY } from "../../store/body.ts";
import { MAX_READS_AT_ONCE } from "../listen.ts";
import { inOneIfShort } from "../long-reply.ts";
import { ReadBatch } from "../read-batch.ts";
import { type LoadLimits, type ReadService, remembering } from "../read-service.ts";
import { type Claim, NoRoom, type Peer, type ReplyPlace, UNCOUNTED_BYTES } from "../reply-budget.ts";
import type { KeyCommand } from "./key-command.ts";
import { bulk, errorLine, nil, OK, type Outcome, type Protocol, partsOf, type Reply } from "./replies.ts";
import type { Tracker } from "./tracker.ts";

export interface KeyService extends ReadService {
  /** Makes the next read of each strong. */
  noteWritten(requests: readonly ReadRequest[]): Promise<void>;
}

/** How a connection reads. */
export interface Reading {
  readonly peer: Peer;
  protocol: Protocol;
  strong: boolean;
  /** Set if the client keeps any copies. */
  tracking: Tracker | undefined;
  /** Set if the client keeps copies of what its present command reads. */
  tracker: Tracker | undefined;
}

/** A key as the client spelt it, and what it asks for. */
interface Resolved {
  readonly key: string;
  readonly request: ReadRequest;
}

export type ResolvedCommand = KeyCommand<Resolved>;

type Read = (place: ReplyPlace) => Reply | Promise<Reply>;

/** Answers the commands that name served keys. Only `resolve` throws, and no promise rejects. */
export class Keys {
  readonly #service: KeyService;
  readonly #load: LoadLimits;
  readonly #log: Log;
  readonly #requestAt: (key: string) => ReadRequest;

  constructor(service: KeyService, load: LoadLimits, log: Log) {
    this.#service = service;
    this.#load = load;
    this.#log = log;
    this.#requestAt = remembering(service, (plan, key) => {
      const bytes = Buffer.from(key, BYTES);
      if (!isUtf8(bytes))
        throw new ReadError("bad-parameter", "The key is not UTF-8. Have the client send keys as plain strings.");
      return requestByKey(plan, bytes.toString());
    });
  }

  resolve({ name, keys }: KeyCommand): ResolvedCommand {
    return { name, keys: keys.map((key) => ({ key, request: this.#requestAt(key) })) };
  }

  /** A hit in the near cache is answered at once, with no promise in between. */
  get({ peer, strong, protocol, tracker }: Reading, key: string, now: number): Outcome | Promise<Outcome> {
    const { budget } = this.#load;
    return this.#withRetry((place) => {
      const answer = this.#read(key, this.#requestAt(key), strong, tracker, budget, now);
      if (answer instanceof Promise) return answer.then(({ body }) => this.#valueReply(body, protocol, peer, place));
      return this.#valueReply(answer.body, protocol, peer, place);
    });
  }

  /** Gives `head`, and then the reply to each command. If any read fails, its error is the only reply. */
  run({ ...reading }: Reading, commands: readonly ResolvedCommand[], head = ""): Outcome | Promise<Outcome> {
    const hasValues = commands.some(({ name }) => name === "GET" || name === "MGET");
    return this.#withRetry((place) => {
      const batch = new ReadBatch(this.#load, hasValues ? "values" : "no-values");
      const claim = this.#load.budget.claim(reading.peer, place);
      const fail = (error: unknown): never => {
        claim.release();
        batch.requireFit();
        // This calls off the other reads.
        batch.close();
        throw error;
      };
      const replyTo = (group: readonly ResolvedCommand[]): Soon<string[][]> =>
        mapSoon(group, (command) => this.#replyTo(command, reading, batch, claim));
      try {
        let parts: Soon<string[]> = [head];
        for (const group of inGroups(commands))
          parts = andThen(parts, (earlier) => andThen(replyTo(group), (replies) => earlier.concat(...replies)));
        const reply = andThen(parts, (all) => inOneIfShort({ parts: all, claim }));
        return reply instanceof Promise ? reply.catch(fail) : reply;
      } catch (error) {
        return fail(error);
      }
    });
  }

  refuse(thrown: unknown): string {
    const { code, message } = disclose(thrown, this.#log);
    return errorLine(`${code}: ${message}`);
  }

  #replyTo(command: ResolvedCommand, reading: Reading, batch: ReadBatch, claim: Claim): Soon<string[]> {
    const [{ name, keys }, { strong, protocol, tracker }] = [command, reading];
    if (name === "SET" || name === "DEL") return this.#noteWritten(command, reading);
    const now = this.#load.clock.now();
    const readAll = <T>(take: (answer: Answer) => T): Soon<T[]> =>
      mapSoon(keys, ({ key, request }) => andThen(this.#read(key, request, strong, tracker, batch, now), take));
    if (name === "EXISTS")
      return andThen(
        readAll(({ body }) => body !== EMPTY_BODY),
        (found) => [`:${found.filter(Boolean).length}\r\n`],
      );
    const bodies = readAll(({ body }) => batch.hold(body, claim));
    return andThen(bodies, (all) => partsOf(name === "MGET" ? `*${all.length}\r\n` : "", all, protocol));
  }

  async #noteWritten({ name, keys }: ResolvedCommand, { tracking }: Reading): Promise<string[]> {
    await this.#service.noteWritten(keys.map(({ request }) => request));
    for (const { request } of keys) this.#load.copies.drop(request.id);
    // The push must come before the reply, or the client's next GET could still find its own copy.
    tracking?.flush();
    return [name === "SET" ? OK : `:${keys.length}\r\n`];
  }

  #read(
    key: string,
    request: ReadRequest,
    strong: boolean,
    tracker: Tracker | undefined,
    caller: Caller,
    now: number,
  ): Answer | Promise<Answer> {
    if (!tracker) return this.#service.read(request, strong, caller, now);
    return tracker.read(key, request, () => this.#service.read(request, strong, caller));
  }

  #valueReply(body: Body, protocol: Protocol, peer: Peer, place: ReplyPlace): Reply {
    if (body === EMPTY_BODY) return nil(protocol);
    if (body.length <= UNCOUNTED_BYTES) return bulk(bytesOf(body));
    const claim = this.#load.budget.claim(peer, place);
    return { parts: partsOf("", [claim.hold(body)], protocol), claim };
  }

  /** If the budget has no room for a command's values, it is given one more try. */
  #withRetry(read: Read): Outcome | Promise<Outcome> {
    try {
      const reply = read("pipelined");
      return reply instanceof Promise ? reply.catch((error: unknown) => this.#afterFailure(error, read)) : reply;
    } catch (error) {
      return this.#afterFailure(error, read);
    }
  }

  #afterFailure(error: unknown, read: Read): Outcome {
    if (!(error instanceof NoRoom)) return this.refuse(error);
    const retry = (): Promise<Reply> =>
      Promise.resolve<ReplyPlace>("next")
        .then(read)
        .catch((again: unknown) => this.refuse(again));
    return { retry };
  }
}

/** The commands in order, in groups of no more keys than one batch may read at once. */
function* inGroups(commands: readonly ResolvedCommand[]): Generator<ResolvedCommand[]> {
  let [group, keys] = [[] as ResolvedCommand[], 0];
  for (const command of commands) {
    if (keys + command.keys.length > MAX_READS_AT_ONCE) {
      yield group;
      [group, keys] = [[], 0];
    }
    group.push(command);
    keys += command.keys.length;
  }
  yield group;
}
