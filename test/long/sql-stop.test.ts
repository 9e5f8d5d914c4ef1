// What clients and health checks see of a MySQL listener that has had SIGTERM.

import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1 } from "../support/sql-blog.ts";
import { connectThrough, createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);

test.for([
  { workers: 1, drain: "1ms" },
  { workers: 2, drain: "10s" },
])(
  "while an idle transaction holds the stop up, health checks fail and new clients are served: %j",
  async ({ workers, drain }, { stack }) => {
    const account = await createAccount(stack);
    const proxy = await stack.start({ workers, sql: { ...SQL_LISTENER, drain } });
    const [holder, idle] = [await connectThrough(proxy, account), await connectThrough(proxy, account)];
    const closed = new Promise((resolve) => idle.once("error", resolve));
    await holder.query("SET autocommit = 0");
    await holder.query("DELETE FROM post");
    proxy.signal("SIGTERM");
    await closed;
    // A worker that has no client ends early, and may take a connection with it.
    await eventually(() => expect(proxy.logs("stopping")).toHaveLength(workers));
    for (const path of ["/healthz", "/readyz"])
      await eventually(async () =>
        expect(await proxy.get(path)).toMatchObject({ status: 503, text: expect.stringContaining("is stopping") }),
      );
    expect((await proxy.read("beacon", 1)).status).toBe(200);
    for (let times = 0; times < 4; times++) {
      const late = await connectThrough(proxy, account);
      await late.ping();
      expect((await late.query(NAME_OF_1))[0]).toEqual([{ name: "Ann" }]);
      await late.end();
    }
    await holder.query("COMMIT");
    expect((await proxy.exited).code).toBe(0);
    expect(await stack.sql("SELECT id FROM post")).toEqual([]);
  },
);

test("Ctrl-C waits for no pool", async ({ stack }) => {
  const proxy = await stack.start({ workers: 2, sql: { ...SQL_LISTENER, drain: "1h" } });
  const busy = await connectThrough(proxy, await createAccount(stack));
  const reading = (async () => {
    for (;;) await busy.query(NAME_OF_1);
  })().catch((error) => error);
  expect((await proxy.kill("SIGINT")).code).toBe(0);
  expect(await reading).toMatchObject({ fatal: true });
});

test("a transaction that only an error has told of is waited for, and a mere error is not", async ({ stack }) => {
  await stack.sql("CREATE PROCEDURE half() BEGIN START TRANSACTION; DELETE FROM post; SIGNAL SQLSTATE '45000'; END");
  const account = await createAccount(stack);
  const proxy = await stack.start({ sql: { ...SQL_LISTENER, drain: "1ms" } });
  const [holder, failed] = [await connectThrough(proxy, account), await connectThrough(proxy, account)];
  await expect(holder.query("CALL half()")).rejects.toMatchObject({ sqlState: "45000" });
  await expect(failed.query("SELEC 1")).rejects.toMatchObject({ errno: 1064 });
  const closed = new Promise((resolve) => failed.once("error", resolve));
  proxy.signal("SIGTERM");
  await closed;
  await holder.query("COMMIT");
  expect((await proxy.exited).code).toBe(0);
  expect(await stack.sql("SELECT id FROM post")).toEqual([]);
});
