export interface Result<Value> {
  /** Null when there is no such row. An integer past 2^53 is a bigint. */
  readonly value: Value | null;
  /** `stale` comes only from a cache with `whenBehind: stale` or `staleIfError`. */
  readonly outcome: "hit" | "miss" | "bypass" | "stale";
}

export interface Problem {
  readonly code: string;
  readonly status?: number;
  readonly detail: string;
}

export class CachetailError extends Error {
  /** The `code` of the proxy's refusal, or `unreachable`. */
  readonly code: string;
  readonly status: number | undefined;

  constructor({ code, status, detail }: Problem, cause?: unknown) {
    super(detail, { cause });
    this.code = code;
    this.status = status;
  }
}

export function unreachable(url: string, cause?: unknown): CachetailError {
  return new CachetailError({ code: "unreachable", detail: `No cachetail answered at ${url}.` }, cause);
}

/** A read that waits for its answer. */
export interface Pending {
  /** The JSON of an array: the cache's name, and then the parameters. */
  readonly label: string;
  readonly strong: boolean;
  /** When it was asked for, on the client's clock. */
  readonly at: number;
  readonly resolve: (result: Result<never>) => void;
  readonly reject: (error: unknown) => void;
}
