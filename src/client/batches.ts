import { parseExactly } from "../runtime/json.ts";
import { CachetailError, type Pending, type Problem, type Result, unreachable } from "./results.ts";

/** These keep a batch well within what the proxy accepts in one request. */
const MAX_BATCH_READS = 200;
const MAX_BATCH_LENGTH = 200_000;

export interface BatchOptions {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly timeoutMs: number;
}

/** Reads by plain HTTP, for when there is no stream. The reads of one turn of the event loop travel as one request. */
export class Batches {
  readonly #options: BatchOptions;
  /** The batches that still take reads. Strong reads have their own, since a header makes a whole request strong. */
  readonly #open = new Map<boolean, { reads: Pending[]; length: number }>();

  constructor(options: BatchOptions) {
    this.#options = options;
  }

  send(read: Pending): void {
    const { label, strong } = read;
    let batch = this.#open.get(strong);
    if (!batch || batch.reads.length === MAX_BATCH_READS || batch.length + label.length > MAX_BATCH_LENGTH) {
      const reads: Pending[] = [];
      batch = { reads, length: 0 };
      this.#open.set(strong, batch);
      setImmediate(() => {
        this.#open.delete(strong);
        this.#post(reads, strong).catch((error: unknown) => reads.forEach((pending) => pending.reject(error)));
      });
    }
    batch.reads.push(read);
    batch.length += label.length;
  }

  async #post(reads: readonly Pending[], strong: boolean): Promise<void> {
    const { headers, timeoutMs } = this.#options;
    const url = `${this.#options.url}/v1/batch`;
    const items = reads
      .map(({ label }) => JSON.parse(label) as unknown[])
      .map(([cache, ...params]) => ({ cache, params }));
    const waitedMs = performance.now() - Math.max(...reads.map(({ at }) => at));
    let reply: Problem | { results: (Result<never> & { error?: Problem })[] };
    try {
      const response = await fetch(url, {
        method: "POST",
        headers: { ...headers, "content-type": "application/json", ...(strong && { "cache-control": "no-cache" }) },
        body: JSON.stringify({ reads: items }),
        signal: AbortSignal.timeout(Math.max(0, Math.ceil(timeoutMs - waitedMs))),
      });
      reply = parseExactly(await response.text()) as typeof reply;
    } catch (error) {
      throw unreachable(url, error);
    }
    if (!("results" in reply)) throw new CachetailError(reply);
    for (const [index, { value, outcome, error }] of reply.results.entries()) {
      if (error) reads[index]?.reject(new CachetailError(error));
      else reads[index]?.resolve({ value, outcome });
    }
  }
}
