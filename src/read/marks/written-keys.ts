import { LRUCache } from "lru-cache";
import type { Clock } from "../../runtime/clock.ts";
import type { CacheReader } from "../configured/cache-reader.ts";
import type { Caller } from "../configured/caller.ts";
import type { ReadRequest } from "../configured/request.ts";
import type { Gate } from "../gate.ts";
import type { Answer } from "../read.ts";
import { ALL_KEYS, MAX_MARKS, type Marking, UNDER_WAY } from "./marks.ts";

export interface WrittenKeysParts extends Marking {
  readonly reader: Pick<CacheReader, "read">;
  readonly gate: Gate;
  readonly maxStalenessMs: number;
  readonly clock: Clock;
}

/**
 * Makes the next read of a key strong, on every process, once a client has said that it wrote the key's row. That may be
 * before its commit, so the mark waits for a read, and not for the tailer.
 */
export class WrittenKeys {
  readonly #parts: WrittenKeysParts;
  /** For each marked key, when the strong read began that made up for the mark. */
  readonly #readAt = new LRUCache<string, number>({ max: MAX_MARKS });

  constructor(parts: WrittenKeysParts) {
    this.#parts = parts;
  }

  async noteWritten(requests: readonly ReadRequest[]): Promise<void> {
    const write = await this.#parts.openMark(requests.map(({ id }) => id));
    await write.whenShared();
    write.end();
  }

  read(
    request: ReadRequest,
    strong: boolean,
    caller?: Caller,
    now = this.#parts.clock.now(),
  ): Answer | Promise<Answer> {
    const { marks, gate, reader } = this.#parts;
    const writtenAt = marks.markedUntil(request.id, now);
    const isOwed = writtenAt > Number.NEGATIVE_INFINITY && writtenAt >= (this.#readAt.get(request.id) ?? writtenAt);
    if (isOwed && writtenAt !== UNDER_WAY) return this.#readStrongly(request, writtenAt, caller);
    // A process that has just joined may have missed marks. Without a verification, the read bypasses anyway.
    const mayBeMarked = isOwed || marks.markedUntil(ALL_KEYS, now) > gate.verifiedAt;
    return reader.read(request, strong || (mayBeMarked && gate.isVerifiedAt(now)), caller, now);
  }

  async #readStrongly(request: ReadRequest, writtenAt: number, caller: Caller | undefined): Promise<Answer> {
    const { reader, maxStalenessMs, clock } = this.#parts;
    const now = clock.now();
    const answer = await reader.read(request, true, caller);
    // A bypass does not show that the cache has dropped the old value, so the next read is strong too. After
    // `maxStaleness`, the gate alone is enough.
    if (answer.outcome !== "bypass" || now - writtenAt > maxStalenessMs) this.#readAt.set(request.id, now);
    return answer;
  }
}
