// The watch on an application's keys, where Redis has several primaries or gets a new one.

import { type Cluster, Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startCluster } from "../support/servers/cluster.ts";
import { LOOPBACK } from "../support/servers/free-port.ts";
import type { RedisServer } from "../support/servers/redis.ts";
import { startSentinel } from "../support/servers/sentinel.ts";
import { stackTest } from "../support/stack-test.ts";

const IDS = Array.from({ length: 15 }, (_, at) => at + 1);
/** No change concerns this row. Its keys are spoilt to learn that the checks of earlier writes are over. */
const MARKER = 99;

const test = stackTest({
  schema: `
    CREATE TABLE shop (id INT PRIMARY KEY, price INT);
    INSERT INTO shop VALUES ${[...IDS, MARKER].map((id) => `(${id}, 1)`).join()};
    CREATE TABLE member (name VARCHAR(20) PRIMARY KEY, visits INT) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
    INSERT INTO member VALUES ${IDS.map((id) => `('bob${id}', 0)`).join()}`,
  caches: [],
});

const rebuilt = (name: string, columns: string, settings = {}) => ({
  name,
  key: `${name}:{id}`,
  owner: "app",
  action: "rebuild",
  secondDelete: false,
  query: `SELECT ${columns} FROM shop WHERE id = :id`,
  ...settings,
});
const CACHES = [
  rebuilt("string", "price AS cost"),
  rebuilt("field", "price AS fee", { field: "of" }),
  rebuilt("zset", "id AS member, price AS score", { type: "zset" }),
  { name: "member", key: "user:{name}", secondDelete: false, watch: [{ table: "member" }] },
];
const QUERIES = [/AS cost/, /AS fee/, /AS score/] as const;

type Client = Redis | Cluster;
type Write = (client: Client, id: number) => Promise<unknown>;

const OVERWRITES: readonly Write[] = [
  (client, id) => client.set(`string:${id}`, '{"cost":0}'),
  (client, id) => client.hset(`field:${id}`, "of", '{"fee":0}'),
  (client, id) => client.zadd(`zset:${id}`, 0, id),
];
const DELETES: readonly Write[] = ["string", "field", "zset"].map(
  (name) => (client, id) => client.del(`${name}:${id}`),
);

interface Topology {
  readonly settings: object;
  /** The application's. */
  readonly client: Client;
  /** These two are for the shard of `string:1`. */
  readonly settle: () => Promise<{ primary: RedisServer; replica: RedisServer }>;
  readonly failOver: (meanwhile: () => Promise<unknown>) => Promise<void>;
}

async function onCluster(): Promise<Topology> {
  const { settings, client, settle, failOver, stop } = await startCluster();
  onTestFinished(stop);
  for (const name of ["string:", "field:", "zset:", "user:Bob"]) {
    const shards = await Promise.all(IDS.map(async (id) => (await settle(name + id)).primary));
    expect(new Set(shards).size).toBe(3);
  }
  return {
    settings,
    client,
    settle: () => settle("string:1"),
    failOver: (meanwhile) => failOver(meanwhile, "string:1"),
  };
}

async function onSentinel(): Promise<Topology> {
  const { settings, settle, failOver, stop } = await startSentinel();
  onTestFinished(stop);
  const sentinels = [{ host: LOOPBACK, port: Number(new URL(settings.url).port) }];
  const client = new Redis({ ...settings.sentinel, sentinels, failoverDetector: true, maxRetriesPerRequest: null });
  onTestFinished(() => client.disconnect());
  return { settings, client: client.on("error", () => {}), settle, failOver };
}

test.for([
  { name: "Redis Cluster", start: onCluster },
  { name: "Sentinel", start: onSentinel },
])("on $name, keys stay right before, during and after a failover", async ({ start }, { stack }) => {
  const { settings, client, settle, failOver } = await start();
  const proxy = await stack.embed({ redis: settings, caches: CACHES });
  let price = 1;

  const valuesOf = (id: number) =>
    Promise.all([client.get(`string:${id}`), client.hget(`field:${id}`, "of"), client.zscore(`zset:${id}`, id)]);
  const comeRight = (ids: readonly number[], right = price) =>
    eventually(async () => {
      const held = await Promise.all(ids.map(valuesOf));
      expect(held).toEqual(ids.map(() => [`{"cost":${right}}`, `{"fee":${right}}`, String(right)]));
    });
  const spoil = (ids: readonly number[], writes: readonly Write[]) =>
    Promise.all(ids.flatMap((id) => writes.map((write) => write(client, id))));
  const checked = () => spoil([MARKER], OVERWRITES).then(() => comeRight([MARKER], 1));

  const expectAllPromises = async () => {
    // This is repeated until no pass over all keys runs beside it. So below, only tracking can bring the keys back.
    await eventually(async () => {
      await checked();
      const before = QUERIES.map(stack.relay.count);
      await stack.sql(`UPDATE shop SET price = ${++price} WHERE id <> ${MARKER}`);
      await comeRight(IDS);
      await checked();
      const ran = QUERIES.map((query, at) => stack.relay.count(query) - (before[at] ?? 0));
      expect(ran).toEqual(QUERIES.map(() => IDS.length + 1));
    }, 30_000);
    const passes = proxy.logs("checked all keys").length;
    for (const writes of [DELETES, OVERWRITES]) await spoil(IDS, writes).then(() => comeRight(IDS));
    // The first round may scan Redis, and the second has only what tracking has told it.
    for (const spelling of ["Bob", "BOB"]) {
      const keys = IDS.map((id) => `user:${spelling}${id}`);
      await Promise.all(keys.map((key) => client.set(key, "old")));
      await stack.sql("UPDATE member SET visits = visits + 1");
      await eventually(async () => expect(await Promise.all(keys.map((key) => client.get(key)))).not.toContain("old"));
    }
    expect(proxy.logs("checked all keys")).toHaveLength(passes);
  };

  await eventually(() => expect(proxy.logs("swept")).toHaveLength(CACHES.length));
  await expectAllPromises();

  // The replica gets an old value, but not the write that mends it.
  const { primary, replica } = await settle();
  const check = stack.relay.holdReply(QUERIES[0]);
  await primary.client.set("string:1", '{"cost":0}');
  await Promise.all([check.reached, primary.client.wait(1, 0)]);
  /** It takes no write until it is the primary, and then only for its own slots. */
  const writeToNewPrimary = () =>
    eventually(async () => {
      for (const write of [...OVERWRITES, (to: Client, id: number) => to.set(`user:BoB${id}`, "old")])
        await Promise.any(IDS.slice(1).map((id) => write(replica.client, id)));
    }, 60_000);
  await Promise.all([
    writeToNewPrimary(),
    failOver(async () => {
      check.release();
      await comeRight([1]);
    }),
  ]);
  await comeRight(IDS);
  await stack.sql("UPDATE member SET visits = visits + 1");
  await eventually(async () => expect(await replica.client.keys("user:*")).toEqual([]));

  await expectAllPromises();
});
