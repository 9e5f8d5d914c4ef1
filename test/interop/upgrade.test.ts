import { expect, onTestFinished } from "vitest";
import type { Overview } from "../../src/runtime/api-types.ts";
import { eventually } from "../support/eventually.ts";
import { buildRelease, hasHistory, RELEASE_0_2 } from "../support/release.ts";
import { SHOP } from "../support/shop.ts";
import type { Instance, Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

/** Each process in turn is the first to read shop 2 after a write. Then all must share the new entry. */
async function expectSharedAndFresh(stack: Stack, processes: readonly Instance[], label: string): Promise<void> {
  for (const [round, filler] of processes.entries()) {
    const name = `${label} ${round}`;
    await stack.sql("UPDATE tb_shop SET name = ? WHERE id = 2", [name]);
    for (const proxy of [filler, ...processes])
      expect((await proxy.strongRead("shop", 2)).body).toMatchObject({ name });
    for (const proxy of processes) expect((await proxy.warm("shop", 2)).body).toMatchObject({ name });
  }
}

test.skipIf(!hasHistory())(
  "once a new process leads, those of version 0.1 bypass, cannot tail and cannot start",
  { timeout: 600_000 },
  async ({ stack }) => {
    const release = await buildRelease();
    onTestFinished(release.remove);
    const oldLeader = await release.start(stack.settings());
    await oldLeader.logged("tailing");
    const oldFollower = await release.start(stack.settings());
    const old = [oldLeader, oldFollower];
    for (const proxy of old) await Promise.all([proxy.warm("shop", 1), proxy.warm("shop", 2)]);

    const upgraded = await stack.start();
    expect((await upgraded.read("shop", 1)).outcome).toBe("miss");
    await expectSharedAndFresh(stack, [upgraded], "Tea");
    for (const proxy of old) {
      expect(await proxy.strongRead("shop", 2)).toMatchObject({ outcome: "bypass", body: { name: "Tea 0" } });
      expect(await proxy.read("shop", 2)).toMatchObject({ outcome: "bypass", body: { name: "Tea 0" } });
      expect((await proxy.get("/readyz")).status).toBe(503);
    }
    expect(((await upgraded.get("/v1/status")).body as Overview).processes).toMatchObject([{ leader: true }]);
    await expect(release.start(stack.settings())).rejects.toThrow("from a newer cachetail");

    // With no new process, the old ones still cannot tail, and they keep no new process from leading.
    await upgraded.kill("SIGTERM");
    await stack.sql("UPDATE tb_shop SET name = 'Late' WHERE id = 2");
    for (const proxy of old)
      expect(await proxy.read("shop", 2)).toMatchObject({ outcome: "bypass", body: { name: "Late" } });
    const last = await stack.start();
    expect((await last.read("shop", 1)).outcome).toBe("hit");
    expect((await last.strongRead("shop", 2)).body).toMatchObject({ name: "Late" });
  },
);

test.skipIf(!hasHistory())(
  "during a rolling upgrade from version 0.2, old and new processes share warm entries and none is stale",
  { timeout: 600_000 },
  async ({ stack }) => {
    const release = await buildRelease(RELEASE_0_2);
    onTestFinished(release.remove);
    const oldLeader = await release.start(stack.settings());
    await oldLeader.logged("tailing");
    await oldLeader.warm("shop", 1);

    const upgraded = await stack.start();
    expect((await upgraded.read("shop", 1)).outcome).toBe("hit");
    await expectSharedAndFresh(stack, [oldLeader, upgraded], "old leader");

    // A process that starts now has missed the new leader's first broadcast, and runs its own script to get the state.
    await oldLeader.kill("SIGTERM");
    await upgraded.logged("tailing");
    const oldFollower = await release.start(stack.settings());
    await expectSharedAndFresh(stack, [upgraded, oldFollower], "new leader");
    expect((await oldFollower.read("shop", 1)).outcome).toBe("hit");
    expect(upgraded.logs("flush")).toEqual([]);
    await eventually(async () =>
      expect(((await upgraded.get("/v1/status")).body as Overview).processes).toHaveLength(2),
    );

    // A new purge reaches the old process's memory.
    await stack.command(["purge", "--cache", "shop", "--yes"]);
    await eventually(async () => expect((await oldFollower.read("shop", 1)).outcome).toBe("miss"));

    await upgraded.kill("SIGTERM");
    await oldFollower.logged("tailing");
    await expectSharedAndFresh(stack, [oldFollower], "rolled back");
    expect((await oldFollower.read("shop", 1)).outcome).toBe("hit");
  },
);

test.skipIf(!hasHistory())(
  "a process of version 0.2 can join a state that only new processes have written",
  { timeout: 600_000 },
  async ({ stack }) => {
    const release = await buildRelease(RELEASE_0_2);
    onTestFinished(release.remove);
    const leader = await stack.start();
    await expectSharedAndFresh(stack, [leader, await release.start(stack.settings())], "joined");
  },
);
