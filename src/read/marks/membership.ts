// A write must be seen through every process, yet a hit may cost no round trip. So a process answers hits only while it
// holds a short membership, which it renews several times within its length. A writer announces its mark, and waits
// until each other member has confirmed it, or that member's time has run out.

import type { Redis } from "../../drivers/redis/client.ts";
import type { Clock, Timer } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { Member, MemberListener, MemberStore, Message, News, Roster, Step } from "../../store/members.ts";
import { RedisContact } from "./redis-contact.ts";
import { Term } from "./term.ts";

/** A process counts this from before it asks. Redis counts from later, and a little longer, in case the clocks differ. */
const LENGTH_MS = 700;
const LENGTH_IN_REDIS_MS = LENGTH_MS + 20;
const BEAT_MS = 150;
/** A process that has missed a message or a reply for this long asks for no more trust, since every writer would wait for it. */
const MOST_BEHIND_MS = 100;
const NO_NEWS: News = { opened: [], ended: [] };

export interface MembershipParts {
  readonly store: MemberStore;
  /** A connection for this alone. */
  readonly subscriber: Redis;
  readonly process: string;
  readonly clock: Clock;
  readonly log: Log;
}

/** What a membership tells the owner of the marks. */
export interface MembershipListener {
  /** All open marks of this process must be announced again at once, for a member or a term that is new. */
  onNewAudience(): void;
  onNews(from: string, news: News): void;
  /** The member has gone, or this process no longer knows what it announces. */
  onGone(member: string): void;
  /** Every mark of the others is known, and will be until this time. `isNewTerm` if earlier ones may have been missed. */
  onTrust(until: number, isNewTerm: boolean): void;
  onBeat(): void;
}

/** Keeps one process listed in Redis, and carries its messages to the other members and theirs to it. */
export class Membership implements MemberListener {
  /** Changes whenever there may be a member that has not heard the earlier announcements. */
  audience = 0;
  readonly #parts: MembershipParts;
  readonly #listener: MembershipListener;
  readonly #contact: RedisContact;
  readonly #beat: Timer;
  #isSubscribed = false;
  #terms = 0;
  #term: Term | undefined;
  #trustedTerm: Term | undefined;
  /** The other members, each with the count of messages as of which it is known to be listed. */
  readonly #others = new Map<string, number>();
  /** Whether there were others when Redis last told. It is assumed until Redis has. */
  #hadOthers = true;
  /** Until then there may be members that Redis does not list. */
  #unsureUntil = Number.NEGATIVE_INFINITY;
  #lastStep: Promise<unknown> = Promise.resolve();

  constructor(parts: MembershipParts, listener: MembershipListener) {
    const { store, subscriber, process, clock, log } = parts;
    this.#parts = parts;
    this.#listener = listener;
    this.#contact = new RedisContact(clock);
    this.#beat = clock.every(BEAT_MS, () => this.#onBeat(), { background: true });
    subscriber.on("ready", () => void this.#subscribe());
    subscriber.on("close", () => {
      this.#isSubscribed = false;
      this.#loseContact();
    });
    subscriber.on("message", (channel: string, text: string) => {
      try {
        store.hear(process, channel, text, this);
      } catch (error) {
        log.warn("a message about marks cannot be read", { error: messageOf(error) });
        this.#endTerm();
      }
    });
  }

  /** Whether every process that answers hits is certain to know of this one, and this one of them. */
  isListed(now: number): boolean {
    return this.#term !== undefined && now < this.#term.listedUntil && now >= this.#unsureUntil;
  }

  get isAlone(): boolean {
    return this.#others.size === 0;
  }

  /** Whether each announcement would hold its write up for long. */
  get isSlow(): boolean {
    return this.#contact.isSlow && !this.isAlone;
  }

  /**
   * When a write stops waiting to be announced. If Redis is down for all, every membership has run out by then. If only
   * this process is cut off, its writes go ahead, and the others see them within `maxStaleness`.
   */
  get givesUpAt(): number {
    const since = this.#contact.cutOffSince ?? Number.POSITIVE_INFINITY;
    return since + BEAT_MS + (this.#hadOthers ? LENGTH_MS : 0);
  }

  /** Begins a new term if the last one is over, as after a pause. Says whether there is a term to announce in. */
  resume(): boolean {
    if (this.#contact.cutOffSince === undefined) this.#keepTerm();
    return this.#term !== undefined;
  }

  /** Says whether every member that may answer hits has the news. It never rejects. */
  async announce(news: News): Promise<boolean> {
    const term = this.#term;
    if (!term) return false;
    const step = term.steps + 1;
    if (news.opened.length > 0) term.expectConfirmations(step);
    const roster = await this.#step(term, news);
    await term.confirmations(step, roster?.others.map(({ process, trustedMs }) => [process, trustedMs]) ?? []);
    return roster !== undefined;
  }

  /** Leaves at once, so that no writer waits for this process. */
  async stop(): Promise<void> {
    const { store, process, clock } = this.#parts;
    this.#beat.cancel();
    this.#isSubscribed = false;
    this.#endTerm();
    await clock.pauseFor(store.step({ process, term: 0, step: 0 }, "leave", 0), BEAT_MS);
  }

  onMessage(message: Message): void {
    const { store, process } = this.#parts;
    const isOwn = message.process === process;
    if (this.#term?.heard && !this.#term.isNext(message)) this.#endTerm();
    const term = this.#term;
    // What came before a term's first message is announced again for it.
    if (term && (term.heard || (isOwn && message.term === term.number && message.step === 1))) {
      term.heard = message;
      if (!isOwn) this.#noteOthers([message], message.count);
      if (!isOwn) this.#listener.onNews(nameOf(message), message);
      this.#countRenewals(term);
    } else if (term && !isOwn) {
      this.#noteOthers([message], message.count);
    }
    if (isOwn) return;
    // A process that has lost the chain confirms too, since it has stopped answering hits. A failure only makes the
    // sender wait. A newcomer is confirmed only once Redis has this process's open marks again.
    const confirm = (): Promise<void> => store.confirm(process, message).catch(() => {});
    if (message.step === 1) void this.#lastStep.then(confirm);
    else if (message.opened.length > 0) void confirm();
  }

  onConfirmation(process: string, { term, step }: Step): void {
    if (this.#term?.number === term) this.#term.noteConfirmation(step, process);
  }

  async #subscribe(): Promise<void> {
    const { store, subscriber, process, clock, log } = this.#parts;
    while (subscriber.status === "ready" && !this.#isSubscribed) {
      try {
        await store.subscribe(subscriber, process);
        this.#isSubscribed = true;
        this.#keepTerm();
      } catch (error) {
        log.warn("cannot subscribe to the marks of other processes", { error: messageOf(error) });
        await clock.pause(LENGTH_MS);
      }
    }
  }

  #onBeat(): void {
    this.#contact.noteBeat(BEAT_MS);
    const before = this.#term;
    this.#keepTerm();
    if (before && before === this.#term) void this.#step(before, undefined);
    this.#listener.onBeat();
  }

  #keepTerm(): void {
    const { clock } = this.#parts;
    const term = this.#term;
    const isLive =
      term && clock.now() < Math.max(term.listedUntil, term.beganAt + LENGTH_MS) && term.behindMs < LENGTH_MS;
    if (isLive) return;
    this.#endTerm();
    if (!this.#isSubscribed) return;
    this.#term = new Term(++this.#terms, clock);
    void this.#join(this.#term);
    this.#changeAudience();
  }

  /**
   * A new term asks for trust only once every listed process knows of it. Otherwise:
   *   A  is alone, and so announces nothing
   *   B  joins, and hits a row
   *   A  writes that row, before it has heard of B
   */
  async #join(term: Term): Promise<void> {
    const { clock } = this.#parts;
    term.expectConfirmations(1);
    const roster = await this.#step(term, NO_NEWS);
    if (!roster) return;
    await term.confirmations(
      1,
      roster.others.map(({ process, listedMs }) => [process, listedMs]),
    );
    // A process whose listing Redis has lost may still take itself to be alone, and write unannounced.
    while (clock.now() < this.#unsureUntil) await clock.pause(this.#unsureUntil - clock.now());
    term.isWelcomed = true;
    if (term === this.#term) await this.#step(term, undefined);
  }

  /** Gives undefined if the term has ended. */
  #step(term: Term, news: News | undefined): Promise<Roster | undefined> {
    const { store, process, clock, log } = this.#parts;
    const [sentAt, heard] = [clock.now(), term.heard];
    const behindMs = Math.max(term.behindMs, this.#contact.unansweredMs);
    const askedForTrust = term.isWelcomed && behindMs < MOST_BEHIND_MS && !this.isSlow;
    const step = { process, term: term.number, step: ++term.steps };
    const sending = store.step(step, askedForTrust ? "renew-trust" : "renew", LENGTH_IN_REDIS_MS, news);
    const take = (roster: Roster | undefined): Roster | undefined => {
      if (term !== this.#term) return undefined;
      if (!roster || roster.last.count < (heard?.count ?? 0)) return this.#loseTerm(term);
      const answeredAt = clock.now();
      if (roster.unsureMs > 0) this.#unsureUntil = Math.max(this.#unsureUntil, answeredAt + roster.unsureMs);
      this.#takeRoster(roster);
      term.listedUntil = Math.max(term.listedUntil, sentAt + LENGTH_MS);
      term.noteRenewal({ sentAt, answeredAt, last: roster.last, askedForTrust });
      this.#countRenewals(term);
      return roster;
    };
    const fail = (error: unknown): undefined => {
      if (this.#contact.cutOffSince === undefined) log.warn("marks cannot be shared", { error: messageOf(error) });
      if (term === this.#term) this.#loseContact();
    };
    const result = this.#contact.watch(sending, news === undefined).then(take, fail);
    this.#lastStep = result;
    return result;
  }

  #takeRoster({ others, last }: Roster): void {
    const listed = new Set(others.map(nameOf));
    for (const [member, knownAt] of this.#others) {
      // A member may have been heard of in a message that is newer than this roster.
      if (listed.has(member) || knownAt > last.count) continue;
      this.#others.delete(member);
      this.#listener.onGone(member);
    }
    this.#noteOthers(others, last.count);
  }

  #noteOthers(members: readonly Member[], count: number): void {
    const known = this.#others.size;
    for (const name of members.map(nameOf)) this.#others.set(name, Math.max(count, this.#others.get(name) ?? 0));
    this.#hadOthers = !this.isAlone;
    if (this.#others.size > known) this.#changeAudience();
  }

  #changeAudience(): void {
    this.audience++;
    this.#listener.onNewAudience();
  }

  #countRenewals(term: Term): void {
    const sentAt = term.takeCounted();
    if (sentAt === undefined) return;
    this.#listener.onTrust(sentAt + LENGTH_MS, term !== this.#trustedTerm);
    this.#trustedTerm = term;
  }

  #loseContact(): void {
    this.#contact.noteFailure();
    if (this.#term) this.#loseTerm(this.#term);
  }

  /** A listing that ends before its time may mean a failover, which can lose the listing of a member that still hits. */
  #loseTerm(term: Term): undefined {
    const now = this.#parts.clock.now();
    if (this.#hadOthers && now < term.listedUntil) this.#unsureUntil = Math.max(this.#unsureUntil, now + LENGTH_MS);
    this.#endTerm();
  }

  #endTerm(): void {
    if (!this.#term) return;
    this.#term = undefined;
    this.#listener.onTrust(Number.NEGATIVE_INFINITY, false);
    for (const member of this.#others.keys()) this.#listener.onGone(member);
    this.#others.clear();
  }
}

function nameOf({ process, term }: Member): string {
  return `${process}:${term}`;
}
