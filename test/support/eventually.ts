import { setTimeout as sleep } from "node:timers/promises";

/** Repeats an assertion until it holds, and otherwise throws its last failure. The limit only ends a hung test. */
export async function eventually<T>(assertion: () => T | Promise<T>, timeoutMs = 15_000): Promise<T> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    try {
      return await assertion();
    } catch (error) {
      if (performance.now() > deadline) throw error;
      await sleep(20);
    }
  }
}
