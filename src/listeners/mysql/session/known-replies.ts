import { LRUCache } from "lru-cache";
import { type Body, BYTES } from "../../../store/body.ts";
import type { Reply } from "../conversation.ts";

/** A longer reply is not remembered. */
export const MAX_KNOWN_REPLY_BYTES = 64 << 10;
const MAX_BYTES = 8 << 20;
/** About what one takes beside its texts. */
const FIXED_BYTES = 300;

export interface KnownReply {
  readonly reply: Reply;
  /** With one character for each byte. */
  readonly packets: Body;
}

/** MySQL's replies to statements that the listener may answer itself. It never makes one up, since an OK can carry state. */
export class KnownReplies {
  readonly #known = new LRUCache<string, KnownReply>({
    maxSize: MAX_BYTES,
    sizeCalculation: ({ packets }, key) => FIXED_BYTES + packets.length + key.length,
  });

  /** `key` names the statement, and all that its reply depends on. */
  get(key: string): KnownReply | undefined {
    return this.#known.get(key);
  }

  learn(key: string, reply: Reply): void {
    if (!reply.packets || reply.failed || reply.warnings > 0 || reply.results > 1) return;
    if (reply.bytes > MAX_KNOWN_REPLY_BYTES) return;
    this.#known.set(key, { reply: { ...reply, packets: undefined }, packets: reply.packets.toString(BYTES) });
  }
}
