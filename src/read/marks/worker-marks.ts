// With several workers, a write's marks must be on all of them before it is passed on. They go through the supervisor.
//
// A worker that has stopped cannot confirm a mark, and must not hold up the writes of the others for long. So a worker
// trusts its marks only for a while after each ping that the supervisor has answered. The answer comes behind all marks
// sent before it, and the supervisor stops waiting for a worker once that worker's trust has run out.

import { type Deferred, deferred } from "../../runtime/async.ts";
import type { Clock, Timer } from "../../runtime/clock.ts";
import { type EndMark, EVERYTHING, type Marked, type Marks, type OpenMark, SCHEMA } from "./marks.ts";

const TRUST_MS = 1000;
const PING_EVERY_MS = TRUST_MS / 4;

export type MarkMessage =
  /** `id` is the sender's own. The supervisor gives each mark another before it passes it on. */
  | { readonly mark: "open"; readonly id: number; readonly tables: Marked }
  | { readonly mark: "opened" | "end"; readonly id: number }
  | { readonly mark: "ping" | "pong"; readonly sentAt: number };

export type SendMark = (message: MarkMessage) => void;

/** A worker's side. Hand `receive` each message from the supervisor. */
export function joinMarks(marks: Marks, send: SendMark, clock: Clock): { openMark: OpenMark; receive: SendMark } {
  const ofOthers = new Map<number, EndMark>();
  const unconfirmed = new Map<number, Deferred<void>>();
  let lastId = 0;
  // It has not heard of the writes that ended before it joined.
  let endJoining: EndMark | undefined = marks.open([EVERYTHING, SCHEMA]);
  const ping = (): void => send({ mark: "ping", sentAt: clock.now() });
  clock.every(PING_EVERY_MS, ping, { background: true });
  ping();
  return {
    async openMark(tables) {
      const [id, end, confirmed] = [++lastId, marks.open(tables), deferred<void>()];
      unconfirmed.set(id, confirmed);
      send({ mark: "open", id, tables });
      await confirmed.promise;
      return () => {
        end();
        send({ mark: "end", id });
      };
    },
    receive(message) {
      switch (message.mark) {
        case "open":
          ofOthers.set(message.id, marks.open(message.tables));
          return send({ mark: "opened", id: message.id });
        case "opened":
          unconfirmed.get(message.id)?.resolve();
          return void unconfirmed.delete(message.id);
        case "end":
          ofOthers.get(message.id)?.();
          return void ofOthers.delete(message.id);
        default:
          marks.trustUntil(message.sentAt + TRUST_MS);
          endJoining?.();
          endJoining = undefined;
      }
    },
  };
}

interface Member {
  readonly send: SendMark;
  trustedUntil: number;
  /** Its open marks, by its own ids. */
  readonly marks: Map<number, RelayedMark>;
}

interface RelayedMark {
  readonly id: number;
  readonly tables: Marked;
  readonly awaited: Set<Member>;
  readonly confirm: () => void;
}

/** The supervisor's side. */
export class MarkHub {
  readonly #clock: Clock;
  readonly #members = new Set<Member>();
  readonly #open = new Map<number, RelayedMark>();
  #lastId = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Hand `receive` each message from the worker, and call `leave` once it has ended. */
  add(send: SendMark): { receive: SendMark; leave: () => void } {
    const member: Member = { send, trustedUntil: Number.NEGATIVE_INFINITY, marks: new Map() };
    return {
      receive: (message) => this.#receive(member, message),
      leave: () => {
        this.#members.delete(member);
        for (const id of member.marks.keys()) this.#end(member, id);
        for (const mark of this.#open.values()) arrive(mark, member);
      },
    };
  }

  #receive(member: Member, message: MarkMessage): void {
    switch (message.mark) {
      case "open":
        return this.#spread(member, message.id, message.tables);
      case "opened":
        return arrive(this.#open.get(message.id), member);
      case "end":
        return this.#end(member, message.id);
      default:
        if (!this.#members.has(member))
          for (const { id, tables } of this.#open.values()) member.send({ mark: "open", id, tables });
        this.#members.add(member);
        member.trustedUntil = this.#clock.now() + TRUST_MS;
        member.send({ mark: "pong", sentAt: message.sentAt });
    }
  }

  #spread(writer: Member, ownId: number, tables: Marked): void {
    const now = this.#clock.now();
    const others = [...this.#members].filter((member) => member !== writer);
    const awaited = new Set(others.filter(({ trustedUntil }) => trustedUntil > now));
    let timer: Timer | undefined;
    const confirm = (): void => {
      timer?.cancel();
      awaited.clear();
      writer.send({ mark: "opened", id: ownId });
    };
    const mark = { id: ++this.#lastId, tables, awaited, confirm };
    this.#open.set(mark.id, mark);
    writer.marks.set(ownId, mark);
    for (const { send } of others) send({ mark: "open", id: mark.id, tables });
    if (awaited.size === 0) confirm();
    else timer = this.#clock.after(TRUST_MS, confirm);
  }

  #end(writer: Member, ownId: number): void {
    const mark = writer.marks.get(ownId);
    if (!mark) return;
    writer.marks.delete(ownId);
    this.#open.delete(mark.id);
    for (const member of this.#members) if (member !== writer) member.send({ mark: "end", id: mark.id });
  }
}

function arrive(mark: RelayedMark | undefined, member: Member): void {
  if (mark?.awaited.delete(member) && mark.awaited.size === 0) mark.confirm();
}
