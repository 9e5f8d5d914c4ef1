import type { Caller } from "../read/configured/caller.ts";
import type { ReadRequest } from "../read/configured/request.ts";
import { ReadError } from "../read/read-error.ts";
import type { Clock } from "../runtime/clock.ts";
import { type Body, etagOf } from "../store/body.ts";

/** The values that all connections of a process may hold for replies. It must be more than the largest reply. */
const BUDGET_BYTES = 96 << 20;
/** The part of the budget that large values may fill, so that batches of small ones are still answered. */
const LARGE_BUDGET_BYTES = 80 << 20;
/** The part that may be borrowed. No borrower is ever cut off, so clients that stall must leave the others enough. */
const BORROWED_BUDGET_BYTES = 32 << 20;
/** A value over this size is large. A connection may always hold this much. */
const SMALL_BYTES = 32 << 10;
/** What a connection may hold for replies that are not next to be sent. */
const AHEAD_BYTES = 16 << 20;
/** A client that has taken nothing for this long loses its connection, if another needs the room. */
const STALLED_MS = 5000;

/** A reply with no more than this is written at once, and is not counted. */
export const UNCOUNTED_BYTES = 4 << 10;
/** A longer reply is written in pieces of this size, since each write makes a copy. */
export const PIECE_BYTES = 64 << 10;

/** What the budget needs of a socket. */
export interface Peer {
  readonly writableLength: number;
  destroy(): unknown;
}

/** Whether a reply is the next that its connection sends, or may have to wait behind others and can be read again. */
export type ReplyPlace = "next" | "pipelined";

export class NoRoom extends ReadError {
  constructor() {
    super(
      "overloaded",
      `The replies that clients have not yet taken fill the ${BUDGET_BYTES >> 20} MiB that are set aside for them. Try again, or add processes.`,
    );
  }
}

/** The values of one reply, from when they are read until they are written. */
export interface Claim {
  /**
   * Counts a value, or throws `NoRoom`. The body that it gives back may be shared. The caller must use only that one from
   * then on, since even a short slice of its own, such as the ETag, would keep a whole second copy in memory.
   */
  hold(body: Body): Body;
  /** Says that a piece is being written, so the client has taken the ones before. */
  progress(): void;
  /** Gives all back. A claim that is released holds nothing more. */
  release(): void;
}

/** The one copy of a large value that all its readers use. */
interface SharedValue {
  readonly body: Body;
  holders: number;
}

interface Account {
  readonly claims: Set<Claim>;
  bytes: number;
  wroteAt: number;
}

/**
 * Bounds the memory of replies that are not yet sent, over all listeners. Clients that ask for the same large value
 * share one copy. It is also the caller of each read that comes alone.
 */
export class ReplyBudget implements Caller {
  readonly #clock: Clock;
  /** The connections that hold anything. */
  readonly #accounts = new Map<Peer, Account>();
  /** The large values that are held, by their ETag. */
  readonly #shared = new Map<string, SharedValue>();
  #bytes = 0;
  #borrowedBytes = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get bytes(): number {
    return this.#bytes;
  }

  expect(_: ReadRequest, bytes: number): void {
    this.#makeRoom(bytes, LARGE_BUDGET_BYTES);
  }

  inTurn<T>(_: ReadRequest, work: () => Promise<T>): Promise<T> {
    return work();
  }

  /** For the MySQL listener, which streams a reply from MySQL if it may not hold it. Says whether there is room. */
  borrow(bytes: number): boolean {
    if (this.#borrowedBytes + bytes > BORROWED_BUDGET_BYTES || this.#bytes + bytes > LARGE_BUDGET_BYTES) return false;
    this.#borrowedBytes += bytes;
    this.#bytes += bytes;
    return true;
  }

  giveBack(bytes: number): void {
    this.#borrowedBytes -= bytes;
    this.#bytes -= bytes;
  }

  claim(peer: Peer, place: ReplyPlace): Claim {
    const sharedValues: SharedValue[] = [];
    /** All that the claim holds, and the part of it that is not shared. */
    let [held, own] = [0, 0];
    let released = false;
    /** Set from its first value on. */
    let joined: Account | undefined;
    const claim: Claim = {
      hold: (body) => {
        if (released) throw new NoRoom();
        const connectionBytes = ((joined ?? this.#accounts.get(peer))?.bytes ?? 0) + body.length;
        const holdsOthers = connectionBytes > held + body.length;
        if (place === "pipelined" && holdsOthers && connectionBytes > AHEAD_BYTES) throw new NoRoom();

        const large = body.length > SMALL_BYTES;
        // The piece that is being written is a copy, which even a shared value costs for each of its readers.
        const ownBytes = large ? (sharedValues.length === 0 ? PIECE_BYTES : 0) : body.length;
        const newBytes = ownBytes + (large && !this.#shared.has(etagOf(body)) ? body.length : 0);
        if (connectionBytes > SMALL_BYTES) this.#makeRoom(newBytes, large ? LARGE_BUDGET_BYTES : BUDGET_BYTES, peer);

        joined ??= this.#join(peer, claim);
        joined.bytes += body.length;
        held += body.length;
        own += ownBytes;
        this.#bytes += ownBytes;
        if (!large) return body;
        const shared = this.#share(body);
        sharedValues.push(shared);
        return shared.body;
      },
      progress: () => {
        const account = this.#accounts.get(peer);
        if (account) account.wroteAt = this.#clock.now();
      },
      release: () => {
        released = true;
        const account = this.#accounts.get(peer);
        if (!account?.claims.delete(claim)) return;
        if (account.claims.size === 0) this.#accounts.delete(peer);
        account.bytes -= held;
        this.#bytes -= own;
        for (const shared of sharedValues) this.#unshare(shared);
      },
    };
    return claim;
  }

  #join(peer: Peer, claim: Claim): Account {
    const account = this.#accounts.get(peer) ?? { claims: new Set<Claim>(), bytes: 0, wroteAt: this.#clock.now() };
    this.#accounts.set(peer, account);
    account.claims.add(claim);
    return account;
  }

  #share(body: Body): SharedValue {
    const shared = this.#shared.get(etagOf(body)) ?? { body, holders: 0 };
    if (shared.holders++ === 0) {
      this.#shared.set(etagOf(body), shared);
      this.#bytes += body.length;
    }
    return shared;
  }

  #unshare(shared: SharedValue): void {
    if (--shared.holders > 0) return;
    this.#shared.delete(etagOf(shared.body));
    this.#bytes -= shared.body.length;
  }

  /** Closes stalled connections, other than the one that asks, until the bytes fit. Throws `NoRoom` if they do not. */
  #makeRoom(bytes: number, limit: number, asking?: Peer): void {
    if (this.#bytes + bytes <= limit) return;
    const stalledSince = this.#clock.now() - STALLED_MS;
    for (const [peer, { claims, wroteAt }] of this.#accounts) {
      if (peer === asking || peer.writableLength === 0 || wroteAt > stalledSince) continue;
      peer.destroy();
      for (const claim of claims) claim.release();
      if (this.#bytes + bytes <= limit) return;
    }
    throw new NoRoom();
  }
}
