import { expect, test } from "vitest";
import { WeightQueue } from "../../../src/database/weight-queue.ts";
import type { Session } from "../../../src/drivers/mysql/session.ts";
import { type Deferred, deferred } from "../../../src/runtime/async.ts";

/** A queue whose queries end when the test says so. A text's weight is its own bytes. */
function setUp() {
  const queries: Deferred<void>[] = [];
  async function one(sql: string) {
    const query = deferred<void>();
    queries.push(query);
    await query.promise;
    return [...sql.matchAll(/X'(\w*)'/g)].map(([, hex]) => hex);
  }
  const session = { one } as unknown as Session;
  return { queries, queue: new WeightQueue({ charset: "utf8mb4", collation: "any" }, (work) => work(session)) };
}

test("the texts that come up during a query share the next one", async () => {
  const { queries, queue } = setUp();
  const [first, ...later] = [queue.weigh(["a"]), queue.weigh(["b", "a"]), queue.weigh(["c"])];
  queries[0]?.resolve();
  expect(await first).toEqual(["61"]);
  queries[1]?.resolve();
  expect([await Promise.all(later), queries.length]).toEqual([[["62", "61"], ["63"]], 2]);
});

test("a query that fails takes the waiting texts with it, and a later one is asked again", async () => {
  const { queries, queue } = setUp();
  const failing = Promise.allSettled([queue.weigh(["a"]), queue.weigh(["b"])]);
  queries[0]?.reject(new Error("timeout"));
  expect((await failing).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
  const again = queue.weigh(["b"]);
  queries[1]?.resolve();
  expect(await again).toEqual(["62"]);
});
