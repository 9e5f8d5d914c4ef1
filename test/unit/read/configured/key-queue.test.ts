import { expect, test } from "vitest";
import { KeyQueue } from "../../../../src/read/configured/key-queue.ts";
import { type Deferred, deferred } from "../../../../src/runtime/async.ts";

test("those who come during a key's query share the next, even if the first fails", async () => {
  const queue = new KeyQueue<string, string>();
  const started: string[] = [];
  const results: Deferred<string>[] = [];
  const join = (key: string, waiter: string): Promise<string> =>
    queue.join(key, waiter, (waiters, waited) => {
      const result = deferred<string>();
      started.push(`${waiters.join("+")}${waited ? " after a wait" : ""}`);
      results.push(result);
      return result.promise;
    });

  const first = join("key", "a");
  const later = [join("key", "b"), join("key", "c")];
  void join("other", "d");
  expect(started).toEqual(["a", "d"]);

  results[0]?.reject(new Error("lost"));
  await expect(first).rejects.toThrow("lost");
  results[2]?.resolve("new");
  expect(await Promise.all(later)).toEqual(["new", "new"]);

  void join("key", "e");
  expect(started).toEqual(["a", "d", "b+c after a wait", "e"]);
});
