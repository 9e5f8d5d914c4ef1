import type { MarkHub, MarkMessage } from "../../src/read/marks/worker-marks.ts";
import type { Clock } from "../../src/runtime/clock.ts";
import type { ShareMarks } from "../../src/wiring/marking.ts";
import { Link, type Network } from "./network.ts";
import type { Product } from "./product.ts";
import { type Actor, VirtualClock } from "./scheduler.ts";

/** The supervisor of some workers: the product's hub for their marks, and a channel to each. */
export class SimulatedSupervisor implements Actor {
  readonly name = "hub";
  alive = true;
  pausedUntil = 0;
  readonly #network: Network;
  readonly #product: Product;
  readonly #hub: MarkHub;
  readonly #workers = new Map<Actor, { channel: Link; leave: () => void }>();

  constructor(network: Network, product: Product) {
    this.#network = network;
    this.#product = product;
    this.#hub = new product.MarkHub(new VirtualClock(network.scheduler, this));
  }

  get channels(): Link[] {
    return [...this.#workers.values()].map(({ channel }) => channel);
  }

  shareMarksOf(worker: Actor, clock: Clock): ShareMarks {
    return (marks) => {
      // A pipe can be slow, but is never lost while both ends live. So it is not among the network's links.
      const channel = new Link(this.#network, "workers", worker, this, () => {});
      const hear = (who: Actor, message: MarkMessage, receive: (message: MarkMessage) => void): void => {
        this.#network.scheduler.note(who.name, `hears ${JSON.stringify(message)}`);
        receive(message);
      };
      const member = this.#hub.add((message) => channel.toClient(() => hear(worker, message, joined.receive)));
      const send = (message: MarkMessage): void => channel.toServer(() => hear(this, message, member.receive));
      const joined = this.#product.joinMarks(marks, send, clock);
      this.#workers.set(worker, { channel, leave: member.leave });
      return joined.openMark;
    };
  }

  /** Call this just before a worker dies. The supervisor hears of that after the worker's last message. */
  noteExit(worker: Actor): void {
    const known = this.#workers.get(worker);
    known?.channel.toServer(known.leave);
    this.#workers.delete(worker);
  }
}
