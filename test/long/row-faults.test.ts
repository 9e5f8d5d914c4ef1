// A change that one cache cannot handle costs the others nothing, and no value of its row reaches the log.

import { expect, onTestFinished, vi } from "vitest";
import { LiveCatalog } from "../../src/database/catalog.ts";
import { SharedRuleReader } from "../../src/database/shared-rules.ts";
import type { Outgoing, Producer } from "../../src/drivers/kafka/producer.ts";
import { Session } from "../../src/drivers/mysql/session.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { Metrics } from "../../src/runtime/metrics.ts";
import { RowsEvent } from "../../src/source/binlog/rows-event.ts";
import { Names } from "../../src/store/names.ts";
import { Actions } from "../../src/tail/app-keys/actions.ts";
import { CanalOutlet } from "../../src/tail/publish/canal-outlet.ts";
import type { OutletParts } from "../../src/tail/publish/outlet.ts";
import type { Running } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { settled } from "../support/settled.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import type { Stack, Waits } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const SECRET = "s3cret";
const STATE = "cachetail:{0}:state";
const RANGE = "SELECT id FROM t WHERE a > 5";
const SERVED = { name: "served", key: "served:{id}", query: "SELECT a FROM t WHERE id = :id" };
const OWN = { name: "own", key: "own:{id}", watch: [{ table: "t" }], secondDelete: false };
const REBUILT = { ...SERVED, name: "rebuilt", key: "rebuilt:{id}", owner: "app", action: "rebuild" };
const CALM = { name: "calm", key: "calm:{id}", watch: [{ table: "calm" }], secondDelete: false };

const test = stackTest(
  {
    schema: `CREATE TABLE t (id INT PRIMARY KEY, a INT, note TEXT COLLATE utf8mb4_0900_as_cs);
      CREATE TABLE calm (id INT PRIMARY KEY, n INT);
      INSERT INTO t VALUES (1, 7, NULL), (2, 8, NULL); INSERT INTO calm VALUES (1, 0)`,
    caches: [CALM],
  },
  { args: ["--max-allowed-packet=1M"] },
);

/** Throws what JavaScript throws for a text that is no number. Its message quotes the text. */
const choke = (): never => BigInt(SECRET) as never;

/** Replaces a method until the test ends. `replacement` gets the real method, bound to its object and arguments. */
function intercept<Owner extends object>(
  prototype: Owner,
  method: keyof Owner & string,
  replacement: (real: () => unknown, ...args: never[]) => unknown,
): void {
  const methods = prototype as Record<string, (...args: never[]) => unknown>;
  const real = methods[method];
  const spy = vi.spyOn(methods, method as string).mockImplementation(function (this: Owner, ...args) {
    return replacement(() => real?.apply(this, args), ...args);
  });
  onTestFinished(() => spy.mockRestore());
}

const flushes = (proxy: Running): string[] =>
  proxy
    .logs("flush")
    .filter(({ reason }) => reason !== "no-checkpoint")
    .map(({ cache, reason }) => `${String(cache)} ${String(reason)}`);

/** Commits the statements together with a write to `calm`, and expects that only the caches of `t` notice. */
async function commitBesideCalm(stack: Stack, proxy: Running & Waits, statements: string): Promise<void> {
  await stack.redis.client.mset("calm:1", "old", "calm:2", "kept");
  await stack.sql(`BEGIN; ${statements}; UPDATE calm SET n = n + 1; COMMIT`);
  await proxy.caughtUp();
  expect(await stack.redis.client.mget("calm:1", "calm:2")).toEqual([null, "kept"]);
  expect(proxy.logs("tailer restarts")).toEqual([]);
  expect(stack.diagnostics()).not.toContain(SECRET);
}

test("a rule for ranges is dropped when its column becomes text, also from the state of a stuck tailer", async ({
  stack,
}) => {
  const account = await createAccount(stack);
  const first = await stack.embed({ sql: SQL_LISTENER });
  await (await sqlClient(first, account)).warm(RANGE);
  const rules = Object.entries(await stack.redis.client.hgetall(STATE)).filter(([field]) =>
    /^cache:sql\/[\da-f]{16}$/.test(field),
  );
  expect(rules).toHaveLength(1);
  await stack.sql("ALTER TABLE t MODIFY a VARCHAR(20)");
  await first.caughtUp();
  await commitBesideCalm(stack, first, `INSERT INTO t VALUES (3, '${SECRET}', NULL)`);
  await first.stop();

  // Release 0.2 got stuck with the rule covered, and its checkpoint before the row.
  await stack.redis.client.hset(STATE, Object.fromEntries(rules));
  await stack.redis.client.set("calm:1", "old");
  await stack.sql(`INSERT INTO t VALUES (4, '9 ${SECRET}', NULL); UPDATE calm SET n = n + 1`);
  const second = await stack.embed({ sql: SQL_LISTENER });
  expect(await stack.redis.client.mget("calm:1", "calm:2")).toEqual([null, "kept"]);
  const client = await sqlClient(second, account);
  expect(await client.run(RANGE)).toEqual([{ id: 1 }, { id: 2 }, { id: 4 }]);
  // A text that is no number gives a warning, and a reply with a warning is not stored.
  await stack.sql("DELETE FROM t WHERE id > 2");
  await second.caughtUp();
  expect(await client.warm(RANGE)).toEqual([{ id: 1 }, { id: 2 }]);
  expect(stack.diagnostics()).not.toMatch(/mapping-failed|tailer restarts/);
});

test("rows that cannot be decoded flush or sweep the caches of their table", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [SERVED, OWN, CALM] });
  await Promise.all([proxy.warm("served", 1), settled(stack, proxy)]);
  await stack.redis.client.set("own:1", "old");
  intercept(RowsEvent.prototype, "read", (real, { name }: { name: string }) => (name === "t" ? choke() : real()));

  await commitBesideCalm(stack, proxy, "UPDATE t SET a = 9");
  await settled(stack, proxy);
  expect([(await proxy.read("served", 1)).body, await stack.redis.client.get("own:1")]).toEqual([{ a: 9 }, null]);
  expect(flushes(proxy)).toEqual(["served mapping-failed", "own mapping-failed"]);
  expect(proxy.logs("flush").at(-1)?.detail).toMatch(/^SyntaxError at row-faults.test.ts:\d+$/);
});

test("a row that cannot be mapped does not hide the keys of the next, where there is no sweep", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [{ ...OWN, sweep: false }, CALM] });
  await settled(stack, proxy);
  await stack.redis.client.set("own:2", "old");
  intercept(RowsEvent.prototype, "read", (real, { name }: { name: string }) =>
    name === "t" ? [{ images: [choke], changed: choke }, ...(real() as unknown[])] : real(),
  );
  await commitBesideCalm(stack, proxy, "UPDATE t SET a = 9");
  expect([await stack.redis.client.get("own:2"), flushes(proxy)]).toEqual([null, ["own mapping-failed"]]);
});

test("a served cache whose entries cannot be named is flushed", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [SERVED, CALM] });
  await Promise.all([proxy.warm("served", 1), settled(stack, proxy)]);
  intercept(Names.prototype, "entries", choke);
  await commitBesideCalm(stack, proxy, "UPDATE t SET a = 9");
  expect([(await proxy.read("served", 1)).body, flushes(proxy)]).toEqual([{ a: 9 }, ["served mapping-failed"]]);
});

test("a rebuild that fails, with neither a sweep nor a second delete to follow, deletes its key", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [{ ...REBUILT, sweep: false, secondDelete: false }, CALM] });
  await settled(stack, proxy);
  await stack.redis.client.set("rebuilt:1", "old");
  intercept(Actions.prototype, "perform", (real, step: { action: string }) =>
    step.action === "rebuild" ? choke() : real(),
  );
  await commitBesideCalm(stack, proxy, "UPDATE t SET a = 9");
  expect([await stack.redis.client.get("rebuilt:1"), flushes(proxy)]).toEqual([null, ["rebuilt mapping-failed"]]);
});

test("a step that fails does not keep the second delete from the other caches of its job", async ({ stack }) => {
  const secondDelete = "50ms";
  const caches = [REBUILT, OWN].map((cache) => ({ ...cache, sweep: false, secondDelete }));
  await stack.embed({ caches });
  const secondSteps: string[] = [];
  intercept(Actions.prototype, "perform", async (real, step: { cache: string }, dueAt?: number) => {
    if (dueAt === undefined) return real();
    secondSteps.push(step.cache);
    return secondSteps.length === 1 ? choke() : real();
  });
  await stack.sql("UPDATE t SET a = 9 WHERE id = 1");
  await eventually(() => expect(secondSteps).toEqual(["rebuilt", "own", "rebuilt"]));
  expect(stack.diagnostics()).not.toContain(SECRET);
});

test("keys that Redis denies to cachetail are swept once it allows them, and hold up no other cache", async ({
  stack,
}) => {
  const redis = stack.redis.client;
  await redis.acl("SETUSER", "limited", "on", ">pw", "~*", "&*", "+@all");
  const url = stack.redis.url.replace("//", "//limited:pw@");
  const proxy = await stack.embed({ caches: [OWN, CALM], redis: { url } });
  await settled(stack, proxy);
  await redis.set("own:1", "old");
  await redis.acl("SETUSER", "limited", "resetkeys", "~cachetail:*", "~calm:*");

  await commitBesideCalm(stack, proxy, "UPDATE t SET a = 9");
  expect(await proxy.logged("sweep failed")).toMatchObject({ cache: "own", error: expect.stringContaining("NOPERM") });
  await redis.acl("SETUSER", "limited", "~own:*");
  await eventually(async () => expect(await redis.get("own:1")).toBeNull());
});

test("long texts are weighed in statements that MySQL accepts", async ({ stack }) => {
  const byNote = { name: "note", key: "note:{note}", query: "SELECT id FROM t WHERE note = :note" };
  const proxy = await stack.embed({ caches: [byNote, CALM] });
  await settled(stack, proxy);
  const inserts = Array.from({ length: 100 }, (_, at) => `(${at + 10}, 0, CONCAT(${at}, REPEAT('x', 16000)))`);
  // Held back, the rows arrive together, and so share a batch.
  const thaw = stack.relay.freezeBinlog({ onlyStreams: true });
  await stack.sql(`INSERT INTO t VALUES ${inserts.join()}`);
  thaw();
  await commitBesideCalm(stack, proxy, "DELETE FROM t");
  expect(flushes(proxy)).toEqual([]);
});

test("MySQL's errors in lookups, rebuilds and fills are logged without the values that they quote", async ({
  stack,
}) => {
  const failing = "BIN_TO_UUID(UUID_TO_BIN(note))";
  const query = `SELECT ${failing} AS uuid FROM t WHERE id = :id`;
  const lookup = `SELECT id FROM t WHERE a > :n AND ${failing} > ''`;
  const proxy = await stack.embed({
    caches: [
      { ...SERVED, query },
      { ...REBUILT, query, secondDelete: false },
      { ...OWN, watch: [{ table: "calm", lookup }] },
      CALM,
    ],
  });
  await settled(stack, proxy);
  await commitBesideCalm(stack, proxy, `UPDATE t SET note = '${SECRET}'`);
  expect((await proxy.read("served", 1)).body).toMatchObject({ code: "query-failed" });

  const error = expect.stringContaining("1411 (ER_WRONG_VALUE_FOR_TYPE)");
  expect(proxy.logs("flush")).toContainEqual(expect.objectContaining({ cache: "own", detail: error }));
  for (const message of ["read failed", "a rebuild failed, so the value was invalidated instead"])
    expect(await proxy.logged(message)).toMatchObject({ error });
  expect(stack.diagnostics()).not.toContain(SECRET);
});

test("an error in reading one cache's schema does not keep the others from being covered again", async ({ stack }) => {
  const other = { name: "other", key: "other:{id}", query: "SELECT id FROM t WHERE id = :id" };
  const proxy = await stack.embed({ caches: [SERVED, other] });
  intercept(LiveCatalog.prototype, "describe", (real, sql: string) => (sql.includes("SELECT a") ? choke() : real()));
  await stack.sql("ALTER TABLE t MODIFY a BIGINT");
  expect(await proxy.logged("the schema of a cache cannot be read yet")).toMatchObject({
    problem: expect.stringContaining("SyntaxError"),
  });
  await proxy.warm("other", 1);
  expect((await proxy.read("served", 1)).outcome).toBe("bypass");
});

test("a new tailer that cannot read the schema of the listener's rules says so", async ({ stack }) => {
  const first = await stack.embed({ sql: SQL_LISTENER });
  await (await sqlClient(first, await createAccount(stack))).warm(RANGE);
  await first.stop();
  const open = vi.spyOn(SharedRuleReader, "open").mockRejectedValueOnce(new Error("Too many connections"));
  onTestFinished(() => open.mockRestore());

  const second = await stack.embed({ sql: SQL_LISTENER });
  expect(second.logs("could not read the schema of the listener's rules")).toMatchObject([
    { error: "Too many connections" },
  ]);
  expect(flushes(second)).toEqual(["sql schema-unread"]);
});

test("a row that cannot be decoded is published to Kafka without its data", async ({ mysql, stack }) => {
  const { name, password } = stack;
  const session = await Session.open(
    { host: mysql.host, port: mysql.port, user: name, password, database: name },
    5000,
  );
  onTestFinished(() => session.close());
  const [sent, warn] = [[] as Outgoing[], vi.fn()];
  const producer = { send: async (_topic: string, messages: Outgoing[]) => void sent.push(...messages) };
  const parts = { session, start: {}, clock: systemClock, metrics: new Metrics(), log: { warn } };
  const table = { database: name, name: "t" };
  const outlet = await CanalOutlet.open(
    producer as unknown as Producer,
    "topic",
    [table],
    parts as unknown as OutletParts,
  );

  const read = () => [{ images: [choke], changed: () => true }];
  const change = { kind: "rows", operation: "insert", table, events: [Buffer.alloc(0), Buffer.alloc(0)], read };
  outlet.add(Object.setPrototypeOf(change, RowsEvent.prototype) as RowsEvent);
  await outlet.send();
  expect(sent.map(({ value }) => JSON.parse(value) as unknown)).toMatchObject([
    { table: "t", type: "INSERT", data: null },
  ]);
  expect(warn.mock.calls).toEqual([
    [expect.any(String), { table: "t", why: expect.stringMatching(/^SyntaxError at/) }],
  ]);
});
