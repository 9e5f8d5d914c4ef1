import type { KafkaConfig } from "../../config/config.ts";
import { type Message, Topics } from "../../drivers/kafka/topics.ts";
import type { Session } from "../../drivers/mysql/session.ts";
import { closeOn } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Change } from "../../schema/change.ts";
import { barrier } from "../barrier.ts";
import { type Checkpoint, contains } from "../checkpoint.ts";
import { type Feed, HistoryGap, type Source } from "../feed.ts";
import { Gtids } from "../gtids.ts";
import { type Head, readHead, writable } from "../head.ts";
import { Inbox } from "../inbox.ts";
import { whyForeign } from "../resume.ts";
import { Unpacker } from "./message.ts";

const FIRST_MESSAGE_MS = 3000;

/** The binlog as another cachetail publishes it. Its checkpoints are MySQL's own, so probes and barriers work as ever. */
export function relaySource(kafka: KafkaConfig, [topic = ""]: readonly string[], clock: Clock): Source {
  const partition = `${topic}:0`;
  return {
    async open(session, stored, ended) {
      const head = writable(await readHead(session));
      const topics = closeOn(ended, new Topics(kafka, [topic]));
      let lost = typeof stored === "string" ? stored : whyForeign(stored, head);
      if (typeof stored !== "string" && !lost) {
        if (stored.relay?.partition === partition) {
          await barrier(session, stored.gtids, clock);
          const inbox = new Inbox(topics, { ...(await topics.ends()), [partition]: stored.relay.offset + 1 }, clock);
          return { checkpoint: stored, feed: new RelayFeed(session, inbox, stored, stored.gtids, clock) };
        }
        lost = "the checkpoint is not in this topic";
      }
      const inbox = new Inbox(topics, await topics.ends(), clock);
      const { checkpoint, visible } = await firstMessage(inbox, partition, session, clock);
      // The message may be the middle of a transaction, whose start the flush must cover.
      await barrier(session, visible, clock);
      return { checkpoint, lost, feed: new RelayFeed(session, inbox, checkpoint, visible, clock) };
    },
    head: (session) => readHead(session),
    close() {},
  };
}

async function firstMessage(
  inbox: Inbox,
  partition: string,
  session: Session,
  clock: Clock,
): Promise<{ checkpoint: Checkpoint; visible: string | undefined }> {
  for (const deadline = clock.now() + FIRST_MESSAGE_MS; clock.now() < deadline; ) {
    const message = inbox.nextMessage();
    const read = message?.partition === partition && message.value && new Unpacker().unpack(message.value);
    if (!message) await inbox.wait(100);
    if (!read || !contains(await readHead(session), read.to)) continue;
    return {
      checkpoint: { ...read.to, relay: { partition, offset: message.offset, run: read.run, count: read.count } },
      visible: read.visible,
    };
  }
  throw new Error(`No cachetail publishes the changes of this MySQL to ${partition}`);
}

class RelayFeed implements Feed {
  visible: string | undefined;
  readonly #session: Session;
  readonly #inbox: Inbox;
  readonly #clock: Clock;
  readonly #unpacker = new Unpacker();
  #reached: Checkpoint;
  #waitedFor: string | undefined;

  constructor(session: Session, inbox: Inbox, start: Checkpoint, visible: string | undefined, clock: Clock) {
    this.#clock = clock;
    this.#session = session;
    this.#inbox = inbox;
    this.#reached = start;
    this.visible = visible;
    this.#waitedFor = visible;
  }

  get checkpoint(): Checkpoint | undefined {
    return this.#inbox.between ? this.#reached : undefined;
  }

  next(): Change | undefined {
    return this.#inbox.nextChange((message) => this.#read(message));
  }

  wait(atMostMs: number): Promise<void> {
    return this.#inbox.wait(atMostMs);
  }

  wake(): void {
    this.#inbox.wake();
  }

  async barrier(needed: boolean): Promise<void> {
    const mustWait = this.visible === undefined ? needed : this.visible !== this.#waitedFor;
    if (!mustWait) return;
    // MariaDB's snapshot can be taken at its word here, since the tailer that published these changes has waited for them.
    await barrier(this.#session, this.visible, this.#clock, () => true);
    this.#waitedFor = this.visible;
  }

  head(): Promise<Head> {
    return readHead(this.#session);
  }

  async vet(): Promise<void> {
    writable(await this.head());
  }

  #read({ partition, offset, value }: Message): readonly Change[] {
    const mine = this.#reached;
    if (partition !== mine.relay?.partition) return [];
    const read = value && this.#unpacker.unpack(value);
    if (!read) throw new HistoryGap("The relay has a message that cannot be read");
    const { run, count, from, to, visible, changes } = read;
    // A publisher that starts again repeats what it had not yet stored as done, which does no harm.
    const continues =
      count === 0 ? from && contains(mine, from) : run === mine.relay.run && count === mine.relay.count + 1;
    if (!continues || to.server.id !== this.#session.identity.id)
      throw new HistoryGap("The relay's messages do not continue the checkpoint");
    this.#reached = { ...(contains(mine, to) ? mine : to), relay: { partition, offset, run, count } };
    // It must never go back, or a replica could fill a key with a row from before its last invalidation.
    this.visible = visible === undefined ? undefined : new Gtids(`${this.visible ?? ""},${visible}`).toString();
    return changes;
  }
}
