// What becomes of a cache whose query's result changes with no write.

import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startBlog } from "../support/sql-blog.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  schema: `
    CREATE TABLE coupon (id INT PRIMARY KEY, shop INT, starts DATETIME(3), expires DATETIME(3), KEY (shop));
    INSERT INTO coupon VALUES (1, 1, '2020-01-01', '2099-01-01'), (2, 1, '2020-01-01', '2099-01-01')`,
  caches: [],
});

const LIVE = {
  name: "live",
  key: "live:{id}",
  query: "SELECT id, shop FROM coupon WHERE id = :id AND NOW(3) BETWEEN starts AND expires",
};
/** Its value tells when the query ran, in ms since 1970. */
const CLOCK = {
  name: "clock",
  key: "clock:{id}",
  query: "SELECT ROUND(UNIX_TIMESTAMP(NOW(3)) * 1000) AS ranAt FROM coupon WHERE id = :id",
};
const ranAt = ({ body }: { body: unknown }): number => Number((body as { ranAt: unknown }).ranAt);

test("with no ttl, a result is a hit for no longer than maxStaleness, whatever else is set", async ({ stack }) => {
  const caches = [CLOCK, { ...CLOCK, name: "tuned", key: "tuned:{id}", logicalExpiry: true, bloom: true }];
  const proxy = await stack.embed({ caches, maxStaleness: "500ms" });
  const watch = async (cache: string): Promise<void> => {
    const first = ranAt(await proxy.warm(cache, 1));
    for (let last = first; last === first; ) {
      const beganAt = Date.now();
      last = ranAt(await proxy.read(cache, 1));
      expect(beganAt - last, cache).toBeLessThanOrEqual(500);
    }
  };
  await Promise.all(caches.map(({ name }) => watch(name)));
});

test("a row that expires goes, and a row whose time has come appears, also under a ttl", async ({ stack }) => {
  const caches = [LIVE, { ...LIVE, name: "timed", key: "timed:{id}", ttl: "300ms" }];
  const proxy = await stack.embed({ caches, maxStaleness: "500ms" });
  await stack.sql(`UPDATE coupon SET expires = NOW(3) + INTERVAL 500000 MICROSECOND WHERE id = 1;
    UPDATE coupon SET starts = NOW(3) + INTERVAL 500000 MICROSECOND WHERE id = 2`);
  await proxy.caughtUp();
  const reads = caches.flatMap(({ name }) => [1, 2].map((id) => () => proxy.read(name, id)));
  await eventually(async () => {
    const answers = await Promise.all(reads.map((read) => read()));
    expect(answers.map(({ status }) => status)).toEqual([404, 200, 404, 200]);
  });
});

test("a write still removes a result at once, and a strong read runs the query", async ({ stack }) => {
  const caches = [LIVE, CLOCK, { ...CLOCK, name: "timed", key: "timed:{id}", ttl: "1h" }];
  const proxy = await stack.embed({ caches, maxStaleness: "1m" });
  await proxy.warm("live", 1);
  const overtaken = stack.relay.holdReply(/BETWEEN starts/);
  const reading = proxy.read("live", 2);
  await overtaken.reached;
  await stack.sql("UPDATE coupon SET shop = 7");
  await proxy.caughtUp();
  overtaken.release();
  await reading;
  for (const id of [1, 2]) expect((await proxy.read("live", id)).body).toEqual({ id, shop: 7 });

  for (const cache of ["clock", "timed"]) {
    await proxy.warm(cache, 1);
    const beganAt = Date.now();
    expect(ranAt(await proxy.strongRead(cache, 1)), cache).toBeGreaterThanOrEqual(beganAt);
  }
});

test("a slow query's result is not given to a read that began more than maxStaleness after it", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [CLOCK], maxStaleness: "500ms" });
  await eventually(async () => expect((await proxy.read("clock", 2)).outcome).not.toBe("bypass"));
  const slow = stack.relay.holdReply(/AS ranAt/);
  const first = proxy.read("clock", 1);
  await slow.reached;
  const heldAt = Date.now();
  await eventually(() => expect(Date.now() - heldAt).toBeGreaterThan(500));
  const late = proxy.read("clock", 1);
  await proxy.delivered();
  slow.release();
  expect(ranAt(await late)).toBeGreaterThan(ranAt(await first));
});

test("entries that were stored for a long time are not served once the ttl is gone", async ({ stack }) => {
  const before = await stack.embed({ caches: [{ ...CLOCK, ttl: "30m" }] });
  const stored = ranAt(await before.warm("clock", 1));
  await before.stop();
  const after = await stack.embed({ caches: [CLOCK] });
  expect(ranAt(await after.warm("clock", 1))).toBeGreaterThan(stored);
});

test("an app-owned cache is refused with the reason, its keys go, and other caches run", async ({ stack }) => {
  const set = { owner: "app", action: "rebuild", type: "set" };
  const query = "SELECT id AS member FROM coupon WHERE shop = :shop";
  const caches = [
    { ...set, name: "live", key: "live:{shop}", query: `${query} AND expires > NOW()` },
    { ...set, name: "all", key: "all:{shop}", query },
  ];
  const { client } = stack.redis;
  await client.sadd("live:1", "expired long ago");
  const proxy = await stack.start({ caches });
  await stack.sql("INSERT INTO coupon VALUES (3, 1, '2020-01-01', '2099-01-01')");
  await eventually(async () => {
    expect(await client.smembers("all:1")).toEqual(["1", "2", "3"]);
    expect(await client.exists("live:1")).toBe(0);
  });
  expect((await proxy.get("/v1/status")).text).toMatch(/can change with no write, because it uses NOW\(\)/);
});

test("a cache becomes volatile when a view or a procedure behind its stored function does", async ({ stack }) => {
  await stack.sql(`CREATE VIEW moment AS SELECT 0 AS ms; CREATE PROCEDURE tell(OUT ms BIGINT) SET ms = 0;
    CREATE FUNCTION by_view() RETURNS BIGINT READS SQL DATA RETURN (SELECT ms FROM moment);
    CREATE FUNCTION by_call() RETURNS BIGINT NO SQL BEGIN DECLARE ms BIGINT; CALL tell(ms); RETURN ms; END;
    GRANT SELECT, SHOW VIEW, EXECUTE ON *.* TO ${stack.name}`);
  const cacheOf = (name: string) => ({
    name,
    key: `${name}:{id}`,
    query: `SELECT ${name}() + :id AS ranAt`,
    watch: [{ table: "coupon" }],
  });
  const proxy = await stack.embed({ caches: ["by_view", "by_call"].map(cacheOf) });
  const now = "UNIX_TIMESTAMP(NOW(3)) * 1000";
  const changes = {
    by_view: `ALTER VIEW moment AS SELECT ${now} AS ms`,
    by_call: `DROP PROCEDURE tell; CREATE PROCEDURE tell(OUT ms BIGINT) SET ms = ${now}`,
  };
  for (const [cache, ddl] of Object.entries(changes)) {
    await proxy.warm(cache, 0);
    expect((await proxy.strongRead(cache, 0)).outcome, cache).toBe("hit");
    await stack.sql(ddl);
    await proxy.caughtUp();
    await proxy.warm(cache, 0);
    const beganAt = Date.now();
    expect(ranAt(await proxy.strongRead(cache, 0)), cache).toBeGreaterThanOrEqual(beganAt);
  }
});

test("the listener stops caching a shape once its column begins to move", async ({ stack }) => {
  await stack.sql(`CREATE TABLE shift (id INT PRIMARY KEY, t TIME, dt DATETIME, at DATETIME AS (dt) VIRTUAL);
    INSERT INTO shift (id, t, dt) VALUES (1, '10:00', '2025-01-01')`);
  const { client, proxy } = await startBlog(stack);
  const sql = "SELECT at FROM shift WHERE id = 1";
  await client.warm(sql);
  await stack.sql("ALTER TABLE shift MODIFY at DATETIME AS (t) VIRTUAL");
  await proxy.caughtUp();
  // Each round ends once a later shape is cached, so this shape has been analysed again by then.
  for (const column of ["id", "t", "dt"]) {
    for (let reads = 0; reads < 3; reads++) expect((await client.select(sql)).hit).toBe(false);
    await client.warm(`SELECT ${column} FROM shift WHERE id = 1`);
  }
});
