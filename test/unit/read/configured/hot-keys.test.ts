import { expect, test } from "vitest";
import { HotKeys } from "../../../../src/read/configured/hot-keys.ts";
import type { ReadRequest } from "../../../../src/read/configured/request.ts";
import { systemRandom } from "../../../../src/runtime/random.ts";
import { ManualClock } from "../../../support/manual-clock.ts";

test.for([3, 10, 13, 500])(
  "a key with %i reads a second is listed at that rate, and refilled from ten on",
  async (rate) => {
    const clock = new ManualClock();
    const request = { id: "1", definition: { id: "shop" } } as ReadRequest;
    let refills = 0;
    const log = { error: () => {}, warn: () => {}, info: () => {} };
    const prefetch = async () => {
      refills++;
    };
    const hotKeys = new HotKeys({ keyOf: () => undefined, prefetch, clock, random: systemRandom, log });
    for (let second = 0; second < 30; second++) {
      for (let read = 0; read < rate; read++) hotKeys.count(request);
      await clock.advance(1000);
      expect(hotKeys.list[0]?.readsPerSecond).toBeCloseTo(rate);
    }
    hotKeys.refill([], new Set(["shop"]));
    expect(refills).toBe(rate >= 10 ? 1 : 0);
    await clock.advance(60_000);
    expect(hotKeys.list).toEqual([]);
  },
);
