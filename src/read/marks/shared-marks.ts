import { deferred } from "../../runtime/async.ts";
import type { Clock, Timer } from "../../runtime/clock.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import type { News } from "../../store/members.ts";
import { ALL, type EndMark, type Marked, type Marks, unloggedIn, type Write } from "./marks.ts";
import { Membership, type MembershipListener, type MembershipParts } from "./membership.ts";

/** The longest that a write waits for the other processes. */
const MAX_WAIT_MS = 950;
const RETRY_MS = 5;
/** A waiting write looks at the clock this often, to tell a pause of its process from time spent waiting. */
const LOOK_EVERY_MS = 50;
/** The end of a mark waits this long for another message to travel with. */
const END_DELAY_MS = 5;
/** The mark that stands in for a slow process's writes lasts this long after the last of them. */
const STANDING_MS = 5000;

export interface SharedMarksParts extends MembershipParts {
  readonly marks: Marks;
  readonly metrics: Pick<Metrics, "unsharedWrites">;
}

/** A mark of this process that the others must hear of. */
interface OwnMark {
  readonly id: number;
  readonly names: Marked;
  /** The audience to which it was last announced, and the one that has confirmed it. */
  sentTo?: number;
  confirmedBy?: number;
  /** Set while an announcement is under way. */
  announcing?: Promise<void>;
}

/** Sets the marks of this process's writes on every process, and those of the others on this one. */
export class SharedMarks implements MembershipListener {
  readonly #parts: SharedMarksParts;
  readonly #clock: Clock;
  readonly #membership: Membership;
  readonly #own = new Set<OwnMark>();
  /** What ends each open mark of each other member. */
  readonly #ofOthers = new Map<string, Map<number, (isOrphan: boolean) => void>>();
  #lastId = 0;
  /** What goes into the next message. */
  #next = { opened: new Set<OwnMark>(), ended: [] as number[], sent: deferred<void>() };
  #endTimer: Timer | undefined;
  /** While Redis is slow, one mark on everything stays open, so that only the first write waits for the others. */
  #standing: { readonly mark: OwnMark; writes: number; usedAt: number } | undefined;

  constructor(parts: SharedMarksParts) {
    this.#parts = parts;
    this.#clock = parts.clock;
    parts.marks.trustUntil(Number.NEGATIVE_INFINITY);
    this.#membership = new Membership(parts, this);
  }

  /** Marks a write on every process. A process that is alone does that at once, with no promise in between. */
  open(names: Marked): Write | Promise<Write> {
    const endHere = this.#parts.marks.open(names);
    const mayStandIn = this.#membership.isSlow && unloggedIn(names).length === 0;
    const [mark, endElsewhere] = mayStandIn ? this.#useStanding() : this.#openOwn(names);
    let hasGivenUp = false;
    const write: Write = {
      whenShared: () => {
        if (hasGivenUp || this.#isShared(mark)) return undefined;
        return this.#share(mark).then((isShared) => {
          hasGivenUp = !isShared;
        });
      },
      end: () => {
        endHere();
        endElsewhere();
      },
    };
    return write.whenShared()?.then(() => write) ?? write;
  }

  async stop(): Promise<void> {
    this.#send();
    await this.#membership.stop();
  }

  onNewAudience(): void {
    for (const mark of this.#own) this.#enqueue(mark);
    this.#send();
  }

  onNews(from: string, { opened, ended }: News): void {
    const open = this.#ofOthers.get(from) ?? new Map<number, (isOrphan: boolean) => void>();
    this.#ofOthers.set(from, open);
    for (const [id, names] of opened) if (!open.has(id)) open.set(id, this.#parts.marks.openOfOther(names));
    for (const id of ended) {
      open.get(id)?.(false);
      open.delete(id);
    }
  }

  onGone(member: string): void {
    for (const end of this.#ofOthers.get(member)?.values() ?? []) end(true);
    this.#ofOthers.delete(member);
  }

  onTrust(until: number, isNewTerm: boolean): void {
    const { marks } = this.#parts;
    if (isNewTerm) marks.open(ALL)();
    marks.trustUntil(until);
  }

  onBeat(): void {
    const standing = this.#standing;
    if (!standing || standing.writes > 0) return;
    if (this.#membership.isSlow && this.#clock.now() - standing.usedAt < STANDING_MS) return;
    this.#standing = undefined;
    this.#endOwn(standing.mark);
  }

  #openOwn(names: Marked): [OwnMark, EndMark] {
    const mark = { id: ++this.#lastId, names };
    this.#own.add(mark);
    return [mark, () => this.#endOwn(mark)];
  }

  #useStanding(): [OwnMark, EndMark] {
    const standing = this.#standing ?? { mark: this.#openOwn(ALL)[0], writes: 0, usedAt: 0 };
    this.#standing = standing;
    standing.writes++;
    const end = (): void => {
      standing.writes--;
      standing.usedAt = this.#clock.now();
    };
    return [standing.mark, end];
  }

  #endOwn(mark: OwnMark): void {
    if (!this.#own.delete(mark) || mark.sentTo === undefined) return;
    this.#next.ended.push(mark.id);
    this.#endTimer ??= this.#clock.after(END_DELAY_MS, () => this.#send());
  }

  #isShared({ confirmedBy }: OwnMark): boolean {
    const membership = this.#membership;
    return membership.isListed(this.#clock.now()) && (membership.isAlone || confirmedBy === membership.audience);
  }

  /**
   * Says whether the mark became shared in time. A pause of this process does not count as waiting. Otherwise:
   *   A  announces a mark, and is paused until its membership has run out
   *   B  drops the mark, and hits the row
   *   A  wakes past its deadline, and writes unannounced, though Redis would answer at once
   */
  async #share(mark: OwnMark): Promise<boolean> {
    const [membership, clock] = [this.#membership, this.#clock];
    let deadline = clock.now() + MAX_WAIT_MS;
    while (!this.#isShared(mark)) {
      if (membership.resume() && mark.sentTo !== membership.audience) {
        if (this.#next.opened.size === 0) clock.soon(() => this.#send());
        this.#enqueue(mark);
      }
      const limit = Math.min(deadline, membership.givesUpAt);
      if (clock.now() >= limit) {
        this.#parts.metrics.unsharedWrites.inc();
        return false;
      }
      const wakeAt = Math.min(limit, clock.now() + LOOK_EVERY_MS);
      const sleptAt = clock.now();
      await clock.until(wakeAt, mark.announcing ?? clock.pause(RETRY_MS));
      if (clock.now() - wakeAt > LOOK_EVERY_MS) deadline += clock.now() - sleptAt;
    }
    return true;
  }

  #enqueue(mark: OwnMark): void {
    mark.sentTo = this.#membership.audience;
    mark.announcing = this.#next.sent.promise;
    this.#next.opened.add(mark);
  }

  #send(): void {
    const { opened, ended, sent } = this.#next;
    if (opened.size === 0 && ended.length === 0) return;
    this.#next = { opened: new Set(), ended: [], sent: deferred() };
    this.#endTimer?.cancel();
    this.#endTimer = undefined;
    const { audience } = this.#membership;
    const news = { opened: [...opened].map(({ id, names }) => [id, names] as const), ended };
    void this.#membership.announce(news).then((isConfirmed) => {
      for (const mark of opened) {
        if (isConfirmed) mark.confirmedBy = Math.max(audience, mark.confirmedBy ?? 0);
        if (mark.announcing === sent.promise) mark.announcing = undefined;
      }
      sent.resolve();
    });
  }
}
