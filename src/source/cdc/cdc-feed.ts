import type { CdcFormat, KafkaConfig } from "../../config/config.ts";
import type { Message } from "../../kafka/topics.ts";
import { Topics } from "../../kafka/topics.ts";
import type { Session } from "../../mysql/session.ts";
import { isRefusal } from "../../mysql/session.ts";
import type { Change } from "../../schema/change.ts";
import { closeOn } from "../../time/wait.ts";
import { hasGtidsWithin } from "../barrier.ts";
import type { Checkpoint, Place } from "../checkpoint.ts";
import { contains } from "../checkpoint.ts";
import type { Feed, Source } from "../feed.ts";
import { HistoryGap } from "../feed.ts";
import type { Head } from "../head.ts";
import { readServer, writable } from "../head.ts";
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
  const [server, offsets] = await Promise.all([readServer(session), topics.ends()]);
  return { ...server, gtids: undefined, offsets };
}

/** The topics of Canal, Debezium or Maxwell. */
export function cdcSource(kafka: KafkaConfig, names: readonly string[], format: CdcFormat): Source {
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
      const { server, durable, offsets: ends = {}, ...head } = writable(await headOf(session, asked));
      const lost =
        typeof stored === "string" ? stored : whyForeign(stored, { ...head, server, durable, offsets: ends });
      const offsets = (typeof stored !== "string" && !lost && stored.offsets) || ends;
      const checkpoint = { server, durable, offsets, file: "", offset: 0, fileStamp: 0 };
      const feed = new CdcFeed({
        session,
        asked,
        inbox: new Inbox(topics, offsets),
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
}

class CdcFeed implements Feed {
  readonly visible = undefined;
  readonly #parts: Parts;
  readonly #offsets: Record<string, number>;
  /** By partition. Commits are in order within one. */
  readonly #gtids = new Map<string, string>();
  #reached: Checkpoint | undefined;
  #waitAgainAt = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#offsets = { ...parts.start.offsets };
    this.#reached = parts.start;
  }

  get checkpoint(): Checkpoint | undefined {
    if (!this.#parts.inbox.between) return undefined;
    this.#reached ??= { ...this.#parts.start, offsets: { ...this.#offsets } };
    return this.#reached;
  }

  next(): Change | undefined {
    return this.#parts.inbox.nextChange((message) => this.#read(message));
  }

  wait(atMostMs: number): Promise<void> {
    return this.#parts.inbox.wait(atMostMs);
  }

  /** A message may name no GTID, or one that this server never gets, so the second delete is what is relied on. */
  async barrier(needed: boolean): Promise<void> {
    const gtids = [...this.#gtids.values()].join();
    this.#gtids.clear();
    if (!needed || gtids === "" || !this.#parts.hasGtids || performance.now() < this.#waitAgainAt) return;
    const seen = await hasGtidsWithin(this.#parts.session, gtids, BARRIER_MS).catch((error: unknown) => {
      if (!isRefusal(error)) throw error;
    });
    if (!seen) this.#waitAgainAt = performance.now() + BARRIER_MS * 10;
  }

  head(): Promise<Head> {
    return headOf(this.#parts.session, this.#parts.asked);
  }

  async vet(committed: Place): Promise<void> {
    if (!contains(writable(await this.head()), committed)) throw new HistoryGap("Kafka no longer holds the checkpoint");
  }

  #read({ partition, offset, value }: Message): readonly Change[] {
    const place = `${partition}@${offset}`;
    this.#offsets[partition] = offset + 1;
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
