import type { Socket } from "node:net";
import type { Clock } from "../../runtime/clock.ts";
import { BYTES } from "../../store/body.ts";
import { type LongReply, writeLongReply } from "../long-reply.ts";
import type { Pacer } from "../pacer.ts";
import type { LoadLimits } from "../read-service.ts";
import { PIECE_BYTES } from "../reply-budget.ts";
import { pushOf } from "./client-command.ts";
import type { ClientState, Commands } from "./commands.ts";
import { CommandParser } from "./parser.ts";
import { errorLine, type Outcome } from "./replies.ts";
import type { Invalidation, Line } from "./tracker.ts";

/** Past either of these, no more is read from the client until it has taken its replies. */
const MAX_UNANSWERED = 256;
const MAX_UNSENT_BYTES = PIECE_BYTES;
/**
 * A client is disconnected after this much silence if it has not logged in, is part-way through a command, or is not
 * reading its replies. One that is merely idle may stay.
 */
const STALL_MS = 30_000;
/** A client for which this many bytes of pushes wait is not reading, and is disconnected. */
const MAX_PUSH_BYTES = 16 << 20;
/** A command's turn comes before it is parsed, so all wait in one line. */
const PACER_LINE = "the Redis protocol";

/** The place of one command in the order of replies. Its outcome is undefined while it is worked on. */
interface Slot {
  outcome: Outcome | undefined;
}

/** Runs one client's commands, and sends the replies in the order of the commands even if they finish in another. */
export class Connection implements Line {
  readonly id: number;
  readonly redirected = new Set<Line>();
  begun = 0;
  answered = 0;
  readonly #socket: Socket;
  readonly #commands: Commands;
  readonly #pacer: Pacer;
  readonly #clock: Clock;
  readonly #client: ClientState;
  readonly #schedule: (connection: Connection) => void;
  readonly #parser = new CommandParser();
  /** The queue of replies, starting with the first that was not ready at once. Those behind it wait for their turn. */
  readonly #waiting: Slot[] = [];
  /** The replies that the next `flush` will write. */
  #ready = "";
  /** The invalidations that wait for a long reply to end, or for the client to read. */
  #pushes = "";
  #isWritingLong = false;
  #inputEnded = false;
  /** Whether the pacer will call back. No command is run until then. */
  #awaitsTurn = false;

  /** The connection calls `schedule` when it may have something to write. The caller must then call `flush` soon. */
  constructor(
    id: number,
    socket: Socket,
    commands: Commands,
    { pacer, clock }: Pick<LoadLimits, "pacer" | "clock">,
    schedule: (connection: Connection) => void,
  ) {
    this.id = id;
    this.#socket = socket;
    this.#commands = commands;
    this.#client = commands.newClient(socket, this);
    this.#pacer = pacer;
    this.#clock = clock;
    this.#schedule = schedule;
    socket.on("data", (chunk) => {
      this.#parser.push(chunk.toString(BYTES));
      this.#runCommands();
    });
    socket.on("drain", () => {
      this.#schedule(this);
      this.#runCommands();
    });
    socket.on("close", () => {
      this.#waiting.forEach(discard);
      this.#client.tracking?.close();
      for (const line of this.redirected) line.destroy();
    });
    socket.on("end", () => this.finish());
    // An error, such as a reset by the client, closes the socket and concerns nobody else. Unheard, it would end the
    // process.
    socket.on("error", () => {});
    socket.setTimeout(STALL_MS).on("timeout", () => {
      const unfinished = this.#parser.partial && this.#waiting.length === 0;
      if (!this.#client.authenticated || socket.writableLength > 0 || unfinished || socket.writableEnded)
        socket.destroy();
    });
  }

  /** Answers the commands that have already arrived, and then closes the connection. */
  finish(): void {
    this.#inputEnded = true;
    this.#runCommands();
  }

  schedule(): void {
    this.#schedule(this);
  }

  /** A connection that cannot take it is closed, since its client would otherwise go on using the copies. */
  push(invalidation: Invalidation): void {
    const bytes = pushOf(this.#client, invalidation);
    if (bytes === undefined || this.#pushes.length > MAX_PUSH_BYTES) return void this.#socket.destroy();
    this.#pushes += bytes;
    this.#schedule(this);
  }

  destroy(): void {
    this.#socket.destroy();
  }

  /** Writes the replies that are ready. Once all are written, it resumes reading, or closes if the client is done. */
  flush(): void {
    const socket = this.#socket;
    if (!socket.writable) return;
    // Pushes that have had to wait go first, or a client that is always a little behind would never get them.
    this.#writePushes();
    if (!socket.writableNeedDrain) this.#writeReady();
    this.#client.tracking?.flush();
    this.#writePushes();
    if (socket.writableNeedDrain) return;
    const [first] = this.#waiting;
    if (first) this.#advance(first);
    else if (socket.isPaused() && !this.#client.quit) this.#runCommands();
    else if (this.#client.quit || this.#inputEnded) this.#close();
  }

  /** Not every client drops its copies when its connection ends, so it is told to. */
  #close(): void {
    this.#client.tracking?.dropEverything();
    if (this.#pushes !== "") this.#socket.write(this.#pushes, BYTES);
    this.#socket.destroySoon();
  }

  #writePushes(): void {
    if (this.#pushes === "" || this.#isWritingLong || this.#socket.writableNeedDrain) return;
    this.#socket.write(this.#pushes, BYTES);
    this.#pushes = "";
  }

  #writeReady(): void {
    while (typeof this.#waiting[0]?.outcome === "string" && this.#ready.length < MAX_UNSENT_BYTES)
      this.#ready += this.#waiting.shift()?.outcome as string;
    if (this.#ready !== "") this.#socket.write(this.#ready, BYTES);
    this.#ready = "";
    this.answered = this.begun - this.#waiting.length;
  }

  /** Does what the first slot needs, now that all replies before it are written. */
  #advance(slot: Slot): void {
    const { outcome } = slot;
    if (outcome === undefined) return;
    if (typeof outcome === "string") return this.#schedule(this);
    slot.outcome = undefined;
    // A long reply keeps its slot while it is written, so that no other reply gets between its pieces.
    this.#settle(slot, "retry" in outcome ? outcome.retry() : this.#writeLong(outcome));
  }

  async #writeLong(reply: LongReply): Promise<string> {
    this.#isWritingLong = true;
    await writeLongReply(reply, this.#socket, this.#socket);
    this.#isWritingLong = false;
    return "";
  }

  /** Runs the commands that have arrived. If a limit stops it first, it pauses the socket. */
  #runCommands(): void {
    const socket = this.#socket;
    if (this.#awaitsTurn || socket.destroyed) return;
    this.#schedule(this);
    // All these commands have already arrived, so a value that is fresh now is fresh enough for each.
    const now = this.#clock.now();
    while (
      !this.#client.quit &&
      this.#waiting.length < MAX_UNANSWERED &&
      this.#ready.length < MAX_UNSENT_BYTES &&
      !socket.writableNeedDrain
    ) {
      if (!this.#pacer.isOpen(PACER_LINE) && this.#parser.partial) {
        this.#awaitTurn();
        break;
      }
      let words: string[] | undefined;
      try {
        words = this.#parser.next();
      } catch (error) {
        this.#answer(errorLine(`Protocol error: ${(error as Error).message}`));
        this.#client.quit = true;
        break;
      }
      if (!words) {
        socket.resume();
        return;
      }
      const outcome = this.#commands.run(this.#client, words, now);
      this.#pacer.spend(PACER_LINE, Math.max(1, words.length - 1), outcome);
      this.#answer(outcome);
    }
    socket.pause();
  }

  #awaitTurn(): void {
    this.#awaitsTurn = true;
    this.#pacer.later(PACER_LINE, () => {
      this.#awaitsTurn = false;
      this.#runCommands();
    });
  }

  #answer(outcome: Outcome | Promise<Outcome>): void {
    this.begun++;
    if (typeof outcome === "string" && this.#waiting.length === 0) {
      this.#ready += outcome;
    } else if (outcome instanceof Promise) {
      const slot: Slot = { outcome: undefined };
      this.#waiting.push(slot);
      this.#settle(slot, outcome);
    } else {
      this.#waiting.push({ outcome });
    }
  }

  #settle(slot: Slot, pending: Promise<Outcome>): void {
    void pending.then((outcome) => {
      slot.outcome = outcome;
      if (this.#socket.destroyed) discard(slot);
      else this.#schedule(this);
    });
  }
}

/** Gives back what a reply that will never be sent holds of the budget. */
function discard({ outcome }: Slot): void {
  if (typeof outcome === "object" && "claim" in outcome) outcome.claim.release();
}
