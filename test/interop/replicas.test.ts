import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { test as baseTest, expect, onTestFinished } from "vitest";
import { check, errorsOf } from "../support/check.ts";
import { eventually } from "../support/eventually.ts";
import { freePort } from "../support/servers/free-port.ts";
import { startMysql, startReplica } from "../support/servers/mysql.ts";
import { shutDown } from "../support/servers/mysql-snapshot.ts";
import { PROFILE_CACHE, SHOP, SHOP_FILL } from "../support/shop.ts";
import { startStack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { ownServer } from "./own-server.ts";

const test = stackTest(SHOP).extend<{ replica: Awaited<ReturnType<typeof startReplica>> }>({
  replica: async ({ mysql, stack }, use) => {
    const replica = await startReplica(mysql);
    // Naming the stack has it made first, so the replica starts with its database.
    await replica.sql(`USE ${stack.name}`);
    await use(replica);
    await replica.stop();
  },
});
const RENAME = "UPDATE tb_shop SET name = 'Ramen' WHERE id = 1";
const RAMEN = { id: 1, name: "Ramen" };

test("a fill waits for its replica, and goes to the primary if that lags or fails", async ({ stack, replica }) => {
  const replicas = stack.mysqlUrl(replica.port);
  const [patient, hasty] = [
    await stack.embed({ mysql: { replicas, replicaWait: "8s" } }),
    await stack.embed({ mysql: { replicas } }),
  ];
  await replica.sql("STOP REPLICA");
  await stack.sql(RENAME);
  await patient.caughtUp();
  const reading = patient.read("shop", 1);
  await eventually(async () =>
    expect(JSON.stringify(await replica.sql("SHOW PROCESSLIST"))).toContain("WAIT_FOR_EXECUTED"),
  );
  expect((await hasty.read("shop", 2)).outcome).toBe("miss");
  await replica.catchUp();
  expect(await reading).toMatchObject({ outcome: "miss", body: RAMEN });
  expect(stack.relay.count(SHOP_FILL)).toBe(1);
  await replica.kill();
  expect((await patient.read("shop", 3)).outcome).toBe("miss");
  expect(await patient.metric("cachetail_replica_fills_total", { outcome: "primary" })).toBe(1);
});

test("a replica with rows that the primary never had fills nothing", async ({ stack, replica }) => {
  await replica.sql(`USE ${stack.name}; ${RENAME}`);
  const settings = { mysql: { replicas: stack.mysqlUrl(replica.port) } };
  expect((await (await stack.embed(settings)).warm("shop", 1)).body).toMatchObject({ name: "Noodles" });
  expect((await check(stack, settings)).problems).toMatchObject([{ code: "replica-errant" }]);
});

baseTest.for([
  ["CST-8", "replica"],
  ["CST6", "primary"],
  ["UTC", "primary"],
] as const)(
  "beside a primary in China's time zone, a replica in %s leaves its fills to the %s",
  async ([zone, outcome]) => {
    const { mysql, stack } = await ownServer({});
    await stack.sql(
      "CREATE TABLE visit (id INT PRIMARY KEY, at TIMESTAMP); INSERT INTO visit VALUES (1, FROM_UNIXTIME(86400))",
    );
    await mysql.restart([], { TZ: "CST-8" });
    const replica = await startReplica(mysql);
    onTestFinished(replica.stop);
    const restartIn = async (TZ: string) => {
      await shutDown(replica);
      await replica.restart([], { TZ });
      await replica.catchUp();
    };
    await restartIn("CST-8");
    const visit = { name: "visit", key: "visit:{id}", query: "SELECT HOUR(at) AS hour FROM visit WHERE id = :id" };
    const settings = { mysql: { replicas: stack.mysqlUrl(replica.port), replicaWait: "8s" }, caches: [visit] };
    const proxy = await stack.embed(settings);

    await restartIn(zone);
    await proxy.caughtUp();

    const fills = () => proxy.metric("cachetail_replica_fills_total", { outcome });
    const before = await fills();
    expect(await proxy.read("visit", 1)).toMatchObject({ outcome: "miss", body: { hour: 8 } });
    expect(await fills()).toBe(before + 1);
    if (outcome === "primary")
      expect(await proxy.logged("a replica is passed over")).toMatchObject({
        error: expect.stringContaining("time zone"),
      });
    expect(errorsOf(await check(stack, settings))).toMatchObject(
      outcome === "replica" ? [] : [{ code: "replica-time-zone" }],
    );
  },
);

test.for(["DELETE FROM", "TRUNCATE"])(
  "after %s, a key that the application filled from a lagging replica goes once that has the change",
  async (verb, { stack, replica }) => {
    const proxy = await stack.embed({
      mysql: { replicas: stack.mysqlUrl(replica.port) },
      caches: [{ ...PROFILE_CACHE, secondDelete: "200ms" }],
    });
    await proxy.logged("swept");
    await replica.sql("STOP REPLICA");
    await stack.sql(`${verb} tb_user`);
    await proxy.caughtUp();
    // Long past the usual second delete.
    await sleep(1500);
    await stack.redis.client.set("user:1:profile", "from the replica");
    await sleep(500);
    expect(await stack.redis.client.get("user:1:profile")).not.toBeNull();
    await replica.catchUp();
    await eventually(async () => expect(await stack.redis.client.get("user:1:profile")).toBeNull());
  },
);

baseTest("a replica of a replication group takes fills while it is ahead of the tailer", async () => {
  const [group, address] = [randomUUID(), `127.0.0.1:${await freePort()}`];
  const options = `group-name=${group} local-address=${address} start-on-boot=OFF bootstrap-group=ON`.split(" ");
  const mysql = await startMysql({
    args: ["--plugin-load-add=group_replication.so", ...options.map((option) => `--group-replication-${option}`)],
  });
  onTestFinished(mysql.stop);
  await mysql.sql("START GROUP_REPLICATION");
  await eventually(async () => expect(await mysql.sql("SELECT @@read_only AS n")).toEqual([{ n: 0 }]));
  const stack = await startStack(mysql, SHOP);
  onTestFinished(stack.stop);
  const replica = await startReplica(mysql);
  onTestFinished(replica.stop);
  const proxy = await stack.embed({ mysql: { replicas: stack.mysqlUrl(replica.port) }, maxStaleness: "1m" });

  stack.relay.freezeBinlog();
  await stack.sql(RENAME);
  await replica.catchUp();
  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "miss", body: RAMEN });
  expect(stack.relay.count(SHOP_FILL)).toBe(0);
  expect(JSON.stringify(await replica.sql("SELECT @@gtid_executed"))).toContain(group);
});
