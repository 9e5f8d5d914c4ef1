/** A promise together with the means to settle it. */
export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T | PromiseLike<T>) => void;
  readonly reject: (error: unknown) => void;
}

export function deferred<T>(): Deferred<T> {
  let resolve!: Deferred<T>["resolve"];
  let reject!: Deferred<T>["reject"];
  const promise = new Promise<T>((onValue, onError) => {
    resolve = onValue;
    reject = onError;
  });
  return { promise, resolve, reject };
}

/** Ties a resource's life to a signal, and returns the resource. */
export function closeOn<T extends { close(): void }>(signal: AbortSignal, resource: T): T {
  if (signal.aborted) resource.close();
  else signal.addEventListener("abort", () => resource.close());
  return resource;
}

/** Works through the items, `width` at a time. The first failure ends it. */
export async function inParallel<T>(
  items: Iterable<T> | AsyncIterable<T>,
  width: number,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const shared = (async function* () {
    yield* items;
  })();
  const lanes = Array.from({ length: width }, async () => {
    for await (const item of shared) await work(item);
  });
  // No lane may still be running when the failure of another is thrown.
  await Promise.allSettled(lanes);
  await Promise.all(lanes);
}

/** A hit in memory must not pay for promises, so a read gives its answer at once if it can. */
export type Soon<T> = T | Promise<T>;

/** Like `then`, but at once if the value is there. */
export function andThen<T, Next>(value: Soon<T>, next: (value: T) => Soon<Next>): Soon<Next> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Like `Promise.all` over `map`, but at once if no work gives a promise. Once one does, a later throw only rejects. */
export function mapSoon<Item, T>(items: readonly Item[], work: (item: Item) => Soon<T>): Soon<T[]> {
  const results: T[] = [];
  for (const item of items) {
    const result = work(item);
    if (result instanceof Promise)
      return Promise.all([...results, result, ...items.slice(results.length + 1).map(async (later) => work(later))]);
    results.push(result);
  }
  return results;
}
