// Lookups that go through a table which has changed since, and whose own rows need a lookup too.

import { expect } from "vitest";
import type { Checkpoint } from "../../src/source/checkpoint.ts";
import { Gtids } from "../../src/source/gtids.ts";
import { parsePosition } from "../../src/store/position.ts";
import type { Running } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import type { Gate } from "../support/mysql-relay.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const CHAIN = {
  name: "chain",
  key: "chain:{id}",
  query: `SELECT realm.label FROM item JOIN kind ON kind.id = item.kind_id JOIN family ON family.id = kind.family_id
    JOIN realm ON realm.id = family.realm_id WHERE item.id = :id`,
};
/** It reaches a family through a kind, a kind through a realm, and a realm through a family. */
const CIRCLE = {
  name: "circle",
  key: "circle:{id}",
  query: `SELECT far_family.realm_id, far_kind.family_id, far_realm.label FROM item
    JOIN kind ON kind.id = item.kind_id JOIN family AS far_family ON far_family.id = kind.family_id
    JOIN realm ON realm.id = item.realm_id JOIN kind AS far_kind ON far_kind.id = realm.kind_id
    JOIN family ON family.id = item.family_id JOIN realm AS far_realm ON far_realm.id = family.realm_id
    WHERE item.id = :id`,
};
const BARRIER = /WAIT_FOR_EXECUTED_GTID_SET/;
const PROBE = /gtid_executed/;

const test = stackTest(
  {
    schema: `
    CREATE TABLE realm (id INT PRIMARY KEY, label VARCHAR(20), kind_id INT, KEY (kind_id));
    INSERT INTO realm VALUES (1, 'old', 1), (2, 'new', 2);
    CREATE TABLE family (id INT PRIMARY KEY, realm_id INT, KEY (realm_id)); INSERT INTO family VALUES (1, 1), (2, 2);
    CREATE TABLE kind (id INT PRIMARY KEY, family_id INT, KEY (family_id)); INSERT INTO kind VALUES (1, 1), (2, 2);
    CREATE TABLE item (id INT PRIMARY KEY, kind_id INT, family_id INT, realm_id INT, KEY (kind_id), KEY (family_id), KEY (realm_id));
    INSERT INTO item VALUES (1, 1, 1, 1)`,
    caches: [CHAIN],
  },
  // The gates are on the barrier of a server with GTIDs.
  { flavor: "8.4" },
);

/** What the tailer has stored. */
interface State {
  readonly count: number;
  readonly gtids: Gtids;
  readonly pendingSince: number;
}

/** A write, and the count of the first commit after it. */
interface Written {
  readonly gtids: Gtids;
  readonly count: number;
}

/** Gives each write a batch of its own, whose lookups run only when the next write is visible. */
class Lockstep {
  readonly #stack: Stack;
  #barrier: Gate | undefined;

  constructor(stack: Stack) {
    this.#stack = stack;
  }

  /** Returns when the tailer has committed the write before this one, and waits at the barrier of this one. */
  async write(statements: string): Promise<Written> {
    const { relay, sql } = this.#stack;
    const thaw = relay.freezeBinlog();
    await sql(`BEGIN; ${statements}; COMMIT`);
    const [head] = await sql<{ gtids: string }>("SELECT @@global.gtid_executed AS gtids");
    await this.release();
    this.#barrier = relay.holdReply(BARRIER);
    thaw();
    await this.#barrier.reached;
    return { gtids: new Gtids(head?.gtids ?? ""), count: (await this.#state()).count + 1 };
  }

  async release(): Promise<void> {
    const { count } = await this.#state();
    this.#barrier?.release();
    if (this.#barrier) await eventually(async () => expect((await this.#state()).count).toBeGreaterThan(count));
  }

  /** A quick lookup holds the checkpoint back, and a slow one leaves its cache pending. */
  async isHandled(write: Written): Promise<boolean> {
    const { gtids, pendingSince } = await this.#state();
    return gtids.contains(write.gtids) && pendingSince > write.count;
  }

  async #state(): Promise<State> {
    const state = await this.#stack.redis.client.hgetall("cachetail:{0}:state");
    return {
      count: parsePosition(state.position ?? "").count,
      gtids: new Gtids((JSON.parse(state.checkpoint ?? "") as Checkpoint).gtids ?? ""),
      pendingSince: Number(state["pending:chain"] ?? Number.POSITIVE_INFINITY),
    };
  }
}

const flushed = (proxy: Running) =>
  proxy
    .logs("flush")
    .filter(({ reason }) => reason !== "no-checkpoint")
    .map(({ cache, detail }) => `${String(cache)}: ${String(detail)}`);

test("a change is not handled while each lookup leaves its key to the next change, and nothing is flushed", async ({
  stack,
}) => {
  const proxy = await stack.embed();
  await proxy.warm("chain", 1);
  const steps = new Lockstep(stack);

  const rename = await steps.write("UPDATE realm SET label = 'new' WHERE id = 1");
  const strongRead = proxy.strongRead("chain", 1);
  // The first probe may have been on its way already.
  const probes = stack.relay.count(PROBE);
  await eventually(() => expect(stack.relay.count(PROBE)).toBeGreaterThan(probes + 1));
  for (const move of ["family SET realm_id = 2", "kind SET family_id = 2", "item SET kind_id = 2"]) {
    await steps.write(`UPDATE ${move} WHERE id = 1`);
    expect.soft(await steps.isHandled(rename), move).toBe(false);
  }
  await steps.release();

  expect((await strongRead).body).toEqual({ label: "new" });
  await proxy.caughtUp();
  expect(await steps.isHandled(rename)).toBe(true);
  expect((await proxy.warm("chain", 1)).body).toEqual({ label: "new" });
  expect(flushed(proxy)).toEqual([]);
});

test("steady writes to two tables of a chain do not keep the first write unhandled", async ({ stack }) => {
  const proxy = await stack.embed();
  const steps = new Lockstep(stack);
  const both = "UPDATE family SET realm_id = 3 - realm_id; UPDATE kind SET family_id = 3 - family_id";

  const first = await steps.write(both);
  await eventually(async () => {
    await steps.write(both);
    expect(await steps.isHandled(first)).toBe(true);
  });
  await steps.release();
  await proxy.caughtUp();
  expect(flushed(proxy)).toEqual([]);
});

test("a circle of lookups flushes its cache, though the first has ended when the last begins", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [CIRCLE] });
  await proxy.warm("circle", 1);
  const steps = new Lockstep(stack);

  await steps.write("UPDATE family SET realm_id = 1 WHERE id = 2");
  await steps.write("UPDATE kind SET family_id = 2 WHERE id = 1");
  await steps.write("UPDATE realm SET label = 'new' WHERE id = 1");
  await steps.release();

  await proxy.caughtUp();
  expect((await proxy.strongRead("circle", 1)).body).toEqual({ realm_id: 1, family_id: 2, label: "new" });
  expect(flushed(proxy)).toEqual(["circle: realm changed while a lookup went through it"]);
});
