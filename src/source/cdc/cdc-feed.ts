import type { CdcFormat, KafkaConfig } from "../../config/config.ts";
import { checksumOf, type Message, Topics } from "../../drivers/kafka/topics.ts";
import { isRefusal } from "../../drivers/mysql/errors.ts";
import { type Session } from "../../drivers/mysql/session.ts";
import { closeOn } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Change } from "../../schema/change.ts";
import { hasGtidsWithin } from "../barrier.ts";
import { type Checkpoint, contains, type Place, replacedTopic } from "../checkpoint.ts";
import { type Feed, HistoryGap, type Source, type Start } from "../feed.ts";
import { type Head, readServer, writable } from "../head.ts";
import { Inbox } from "../inbox.ts";
import { whyForeign } from "../resume.ts";
import { canal } from "./canal.ts";
import { debezium } from "./debezium.ts";
import { maxwell } from "./maxwell.ts";
import { type Dialect, parseMessage, textOf } from "./message.ts";

const DIALECTS: Readonly<Record<CdcFormat, Dialect>> = { canal, debezium, maxwell };
const BARRIER_MS = 1000;
const GTID_SET = /^([\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}(:[1-9]\d{0,14}(-[1-9]\d{0,14})?)+(,\s*|$))+$/i;

/** The head is the end of the topics. How far the program that writes them is behind MySQL, nothing tells. */
async function headOf(session: Session, topics: Topics): Promise<Head> {
  const [server, ends] = await Promise.all([readServer(session), topics.endsAndIds()]);
  return { ...server, gtids: undefined, ...ends };
}

/** Where to start: at the stored checkpoint if these topics really continue it, or else at their ends. */
async function findStart(session: Session, topics: Topics, stored: Checkpoint | string): Promise<Start> {
  const head = writable(await headOf(session, topics));
  const startAt = async ({ offsets = {} }: Place): Promise<Checkpoint> => {
    const { server, durable, topicIds } = head;
    const checksums = await topics.checksumsBefore(offsets);
    return { server, durable, offsets, topicIds, checksums, file: "", offset: 0, fileStamp: 0 };
  };
  if (typeof stored === "string") return { checkpoint: await startAt(head), lost: stored };
  const foreign = whyReplaced(stored, head) ?? whyForeign(stored, head) ?? whyMaybeRestored(stored, head);
  if (foreign !== undefined) return { checkpoint: await startAt(head), lost: foreign };
  const resumed = await startAt(stored);
  const lost = whyRewritten(stored, resumed);
  return { checkpoint: lost === undefined ? resumed : await startAt(head), lost };
}

function whyReplaced(stored: Place, head: Place): string | undefined {
  const topic = replacedTopic(stored, head);
  return topic && `the topic ${topic} was deleted and created again`;
}

/** Only the binlog can tell a restart from a restore. */
function whyMaybeRestored(stored: Place, head: Place): string | undefined {
  return stored.server.boot === head.server.boot ? undefined : "MySQL restarted, and may have been restored";
}

/**
 * A partition that loses its last messages, as in a restore or an unclean election, keeps its topic's id and gives
 * their offsets to new ones. Before Kafka 2.8 this is also the only sign of a topic that was created again.
 */
function whyRewritten({ checksums: before = {} }: Checkpoint, { checksums: now = {} }: Checkpoint): string | undefined {
  const partition = Object.keys(now).find((id) => Object.hasOwn(before, id) && before[id] !== now[id]);
  return partition && `${partition} has another message where the checkpoint was taken`;
}

/** The topics of Canal, Debezium or Maxwell. */
export function cdcSource(kafka: KafkaConfig, names: readonly string[], format: CdcFormat, clock: Clock): Source {
  let probed: Topics | undefined;
  const close = (): void => {
    probed?.close();
    probed = undefined;
  };
  return {
    async open(session, stored, ended) {
      const topics = closeOn(ended, new Topics(kafka, names));
      // A fetch waits for messages, and would hold up a question on its connection.
      const asked = closeOn(ended, new Topics(kafka, names));
      const { checkpoint, lost } = await findStart(session, asked, stored);
      const feed = new CdcFeed({
        session,
        asked,
        inbox: new Inbox(topics, checkpoint.offsets ?? {}, clock),
        clock,
        dialect: DIALECTS[format],
        start: checkpoint,
        hasGtids: (await readServer(session)).gtids !== undefined,
      });
      return { checkpoint, lost, feed };
    },
    head: (session) =>
      headOf(session, (probed ??= new Topics(kafka, names))).catch((error: unknown) => {
        close();
        throw error;
      }),
    close,
  };
}

interface Parts {
  readonly session: Session;
  readonly asked: Topics;
  readonly inbox: Inbox;
  readonly dialect: Dialect;
  readonly start: Checkpoint;
  readonly hasGtids: boolean;
  readonly clock: Clock;
}

class CdcFeed implements Feed {
  readonly visible = undefined;
  readonly #parts: Parts;
  readonly #offsets: Record<string, number>;
  readonly #checksums: Record<string, number>;
  /** By partition. Commits are in order within one. */
  readonly #gtids = new Map<string, string>();
  #reached: Checkpoint | undefined;
  #waitAgainAt = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#offsets = { ...parts.start.offsets };
    this.#checksums = { ...parts.start.checksums };
    this.#reached = parts.start;
  }

  get checkpoint(): Checkpoint | undefined {
    if (!this.#parts.inbox.between) return undefined;
    this.#reached ??= { ...this.#parts.start, offsets: { ...this.#offsets }, checksums: { ...this.#checksums } };
    return this.#reached;
  }

  next(): Change | undefined {
    return this.#parts.inbox.nextChange((message) => this.#read(message));
  }

  wait(atMostMs: number): Promise<void> {
    return this.#parts.inbox.wait(atMostMs);
  }

  wake(): void {
    this.#parts.inbox.wake();
  }

  /** A message may name no GTID, or one that this server never gets, so the second delete is what is relied on. */
  async barrier(needed: boolean): Promise<void> {
    const gtids = [...this.#gtids.values()].join();
    this.#gtids.clear();
    if (!needed || gtids === "" || !this.#parts.hasGtids || this.#parts.clock.now() < this.#waitAgainAt) return;
    const seen = await hasGtidsWithin(this.#parts.session, gtids, BARRIER_MS).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
    });
    if (!seen) this.#waitAgainAt = this.#parts.clock.now() + BARRIER_MS * 10;
  }

  head(): Promise<Head> {
    return headOf(this.#parts.session, this.#parts.asked);
  }

  async vet(committed: Place): Promise<void> {
    const head = writable(await this.head());
    if (!contains(head, committed))
      throw new HistoryGap(whyReplaced(committed, head) ?? "Kafka no longer holds the checkpoint");
  }

  #read(message: Message): readonly Change[] {
    const { partition, offset, value } = message;
    const place = `${partition}@${offset}`;
    this.#offsets[partition] = offset + 1;
    this.#checksums[partition] = checksumOf(message);
    this.#reached = undefined;
    if (value === null) return [];
    try {
      const { changes, gtid } = this.#parts.dialect(parseMessage(value), place);
      const gtids = textOf(gtid) ?? "";
      if (GTID_SET.test(gtids)) this.#gtids.set(partition, gtids);
      return changes;
    } catch {
      // The parser's message would quote the row.
      return [{ kind: "unknown", reason: "unreadable-message", detail: `${place} is not of the configured format` }];
    }
  }
}
