import { isUtf8 } from "node:buffer";
import type { Caller } from "../../read/configured/caller.ts";
import { type ReadRequest, requestByKey } from "../../read/configured/request.ts";
import type { Answer } from "../../read/read.ts";
import { disclose, ReadError } from "../../read/read-error.ts";
import type { Log } from "../../runtime/log.ts";
import { type Body, BYTES, bytesOf, EMPTY_BODY } from "../../store/body.ts";
import { MAX_READS_AT_ONCE } from "../listen.ts";
import { inOneIfShort } from "../long-reply.ts";
import { ReadBatch } from "../read-batch.ts";
import { type LoadLimits, type ReadService, remembering } from "../read-service.ts";
import { type Claim, NoRoom, type Peer, type ReplyPlace, UNCOUNTED_BYTES } from "../reply-budget.ts";
import type { KeyCommand } from "./key-command.ts";
import { bulk, bulkParts, errorLine, nil, OK, type Outcome, type Protocol, type Reply } from "./replies.ts";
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
type Resolved = readonly [key: string, request: ReadRequest];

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
    return { name, keys: keys.map((key) => [key, this.#requestAt(key)]) };
  }

  /** A hit in the near cache is answered at once, with no promise in between. */
  get({ peer, strong, protocol, tracker }: Reading, key: string): Outcome | Promise<Outcome> {
    const { budget } = this.#load;
    return this.#withRetry((place) => {
      const answer = this.#read(key, this.#requestAt(key), strong, tracker, budget);
      if (answer instanceof Promise) return answer.then(({ body }) => this.#valueReply(body, protocol, peer, place));
      return this.#valueReply(answer.body, protocol, peer, place);
    });
  }

  /** Gives `head`, and then the reply to each command. If any read fails, its error is the only reply. */
  run({ ...reading }: Reading, commands: readonly ResolvedCommand[], head = ""): Outcome | Promise<Outcome> {
    return this.#withRetry(async (place) => {
      const hasValues = commands.some(({ name }) => name === "GET" || name === "MGET");
      const batch = new ReadBatch(this.#load, hasValues ? "values" : "no-values");
      const claim = this.#load.budget.claim(reading.peer, place);
      try {
        const parts = [[head]];
        for (const group of inGroups(commands))
          parts.push(...(await Promise.all(group.map((command) => this.#replyTo(command, reading, batch, claim)))));
        return inOneIfShort({ parts: parts.flat(), claim });
      } catch (error) {
        claim.release();
        batch.requireFit();
        // This calls off the other reads.
        batch.close();
        throw error;
      }
    });
  }

  refuse(thrown: unknown): string {
    const { code, message } = disclose(thrown, this.#log);
    return errorLine(`${code}: ${message}`);
  }

  async #replyTo(
    { name, keys }: ResolvedCommand,
    { strong, protocol, tracking, tracker }: Reading,
    batch: ReadBatch,
    claim: Claim,
  ): Promise<string[]> {
    if (name === "SET" || name === "DEL") {
      await this.#service.noteWritten(keys.map(([, request]) => request));
      for (const [, { id }] of keys) this.#load.copies.drop(id);
      // The push must come before the reply, or the client's next GET could still find its own copy.
      tracking?.flush();
      return [name === "SET" ? OK : `:${keys.length}\r\n`];
    }
    const readAll = <T>(take: (body: Body) => T): Promise<T[]> =>
      Promise.all(
        keys.map(async ([key, request]) => take((await this.#read(key, request, strong, tracker, batch)).body)),
      );
    if (name === "EXISTS") return [`:${(await readAll((body) => body !== EMPTY_BODY)).filter(Boolean).length}\r\n`];
    const values = await readAll((body) =>
      body === EMPTY_BODY ? [nil(protocol)] : bulkParts(batch.hold(body, claim)),
    );
    return name === "GET" ? values.flat() : [`*${values.length}\r\n`, ...values.flat()];
  }

  #read(
    key: string,
    request: ReadRequest,
    strong: boolean,
    tracker: Tracker | undefined,
    caller: Caller,
  ): Answer | Promise<Answer> {
    if (!tracker) return this.#service.read(request, strong, caller);
    return tracker.read(key, request, () => this.#service.read(request, strong, caller));
  }

  #valueReply(body: Body, protocol: Protocol, peer: Peer, place: ReplyPlace): Reply {
    if (body === EMPTY_BODY) return nil(protocol);
    if (body.length <= UNCOUNTED_BYTES) return bulk(bytesOf(body));
    const claim = this.#load.budget.claim(peer, place);
    return { parts: bulkParts(claim.hold(body)), claim };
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
