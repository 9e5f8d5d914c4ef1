import type { Plan } from "../plan/plan.ts";
import type { Caller } from "../read/configured/caller.ts";
import type { Copies } from "../read/configured/copies.ts";
import type { ReadRequest } from "../read/configured/request.ts";
import type { Answer } from "../read/read.ts";
import { BYTES } from "../store/body.ts";
import type { Pacer } from "./pacer.ts";
import type { BatchParts } from "./read-batch.ts";

const MAX_REMEMBERED = 20_000;
const MAX_REMEMBERED_LENGTH = 200;

/** All that a listener needs: a plan against which to resolve what it is sent, and a way to read. */
export interface ReadService {
  plan(): Plan;
  /** Whoever has just read the clock passes `now` on, since that is a good part of what a hit costs. */
  read(request: ReadRequest, strong: boolean, caller?: Caller, now?: number): Answer | Promise<Answer>;
}

/** What bounds the load of one process. Its listeners share these. */
export interface LoadLimits extends BatchParts {
  readonly pacer: Pacer;
  readonly copies: Copies;
}

/** Wraps `resolve` so that it runs once for each text and plan, since resolving a text costs more than a hit. */
export function remembering(
  reads: ReadService,
  resolve: (plan: Plan, text: string) => ReadRequest,
): (text: string) => ReadRequest {
  const known = new Map<string, ReadRequest>();
  let knownUnder = reads.plan();
  return (text) => {
    const plan = reads.plan();
    if (plan !== knownUnder || known.size === MAX_REMEMBERED) known.clear();
    knownUnder = plan;
    let request = known.get(text);
    if (!request) {
      // The text is a slice of what the client sent. Kept as it is, it would keep all of that in memory.
      const copy = Buffer.from(text, BYTES).toString(BYTES);
      request = resolve(plan, copy);
      if (copy.length <= MAX_REMEMBERED_LENGTH) known.set(copy, request);
    }
    return request;
  };
}
