import { inGroups, type Producer } from "../../drivers/kafka/producer.ts";
import type { Change } from "../../schema/change.ts";
import { classify } from "../../schema/statements/classify.ts";
import type { Checkpoint } from "../../source/checkpoint.ts";
import { packChange, packMessage } from "../../source/relay/message.ts";
import type { Outlet, OutletParts } from "./outlet.ts";

/** Leaves room in a message for checkpoints with long GTID sets. */
const MAX_BYTES_PER_MESSAGE = 700_000;

/**
 * Publishes the binlog's changes for cachetail in other regions. It sends a message even for a batch with no changes,
 * so that those regions see the checkpoint move.
 */
export class RelayOutlet implements Outlet {
  bytes = 0;
  readonly #producer: Producer;
  readonly #topic: string;
  readonly #from: Checkpoint | undefined;
  readonly #run: string;
  readonly #changes: string[] = [];
  #count = 0;
  #sent: Checkpoint;

  constructor(producer: Producer, topic: string, { from, start, random }: OutletParts) {
    this.#run = random.uuid();
    this.#producer = producer;
    this.#topic = topic;
    this.#from = from;
    this.#sent = start.checkpoint;
  }

  add(change: Change): void {
    // Statements that change no data are not relayed. Among them are those like CREATE USER, which hold password
    // hashes.
    if (change.kind === "statement" && classify(change).kind === "harmless") return;
    const packed = packChange(change);
    this.#changes.push(packed);
    this.bytes += packed.length;
  }

  async send(reached: Checkpoint, visible: string | undefined): Promise<void> {
    const groups =
      this.#changes.length > 0
        ? inGroups(this.#changes.splice(0), (change) => Buffer.byteLength(change), MAX_BYTES_PER_MESSAGE)
        : [[]];
    const messages = groups.map((changes, index) => {
      const count = this.#count;
      this.#count++;
      const from = count === 0 ? this.#from : undefined;
      // Only the batch's last message moves the checkpoint, since a reader must have all its changes first.
      const to = index === groups.length - 1 ? reached : this.#sent;
      return { value: packMessage({ run: this.#run, count, from, to, visible }, changes) };
    });
    this.bytes = 0;
    this.#sent = reached;
    await this.#producer.send(this.#topic, messages);
  }
}
