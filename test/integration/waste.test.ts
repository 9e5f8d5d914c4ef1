import { expect } from "vitest";
import type { Config } from "../../src/config/config.ts";
import type { Redis } from "../../src/drivers/redis/client.ts";
import { noCounts } from "../../src/runtime/metrics.ts";
import { Names } from "../../src/store/names.ts";
import { processReports } from "../../src/store/reports.ts";
import { eventually } from "../support/eventually.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  schema: "CREATE TABLE score (id INT PRIMARY KEY, points INT); INSERT INTO score VALUES (1, 10), (2, 10), (3, 10)",
  caches: [
    { name: "passed", key: "passed:{id}", query: "SELECT points > 50 AS passed FROM score WHERE id = :id" },
    { name: "brief", key: "brief:{id}", ttl: "1s", query: "SELECT points FROM score WHERE id = :id" },
  ],
});
const NAMES = new Names({ prefix: "cachetail", redis: { db: 0 } } as Config);
const METRIC = "cachetail_unchanged_refills_total";

test("a refill is waste if it brings the same value, whichever process filled before", async ({ stack }) => {
  const [first, second] = [await stack.embed(), await stack.embed()];
  const refill = async (proxy: typeof first, points: number): Promise<number> => {
    await stack.sql("UPDATE score SET points = ? WHERE id = 1", [points]);
    await proxy.caughtUp();
    expect((await proxy.read("passed", "1")).outcome).toBe("miss");
    return proxy.metric(METRIC, { cache: "passed" });
  };
  await first.warm("passed", "1");
  expect(await refill(first, 20)).toBe(1);
  expect(await refill(first, 60)).toBe(1);

  await second.caughtUp();
  expect((await second.read("passed", "1")).outcome).toBe("hit");
  expect(await refill(second, 70)).toBe(1);
});

test("the status adds up the waste of all processes, and expiry is none", async ({ stack }) => {
  const proxy = await stack.embed();
  await proxy.warm("brief", "3");
  await proxy.warm("passed", "2");
  await stack.sql("UPDATE score SET points = 20 WHERE id = 2");
  await proxy.caughtUp();
  await proxy.warm("passed", "2");
  await eventually(async () => expect((await proxy.read("brief", "3")).outcome).toBe("miss"));
  expect(await proxy.metric(METRIC, { cache: "brief" })).toBe(0);

  const reports = processReports(stack.redis.client as unknown as Redis, NAMES);
  await eventually(async () => {
    const own = (await reports.all()).find(({ leader }) => leader);
    const counts = { ...noCounts(), error: 7 };
    // The name sorts last, so this report is added to the other one.
    if (own) await reports.put("zzz", { ...own, name: "zzz", leader: false, caches: { passed: counts } });
    const { stdout } = await stack.command(["status"]);
    expect(stdout).toMatch(/UNCHANGED REFILLS\npassed( +\d+){4} +7( +\d+){2} +1 of 2 fills \(50%\)\n/);
  });
});
