import { expect } from "vitest";
import { listening } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { SHOP } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

test.for([
  ["SUBSCRIBE", ["-subscribe"], "cannot subscribe to broadcasts, so reads bypass"],
  ["scripts", ["-eval", "-evalsha"], "cannot stand for election"],
] as const)(
  "a Redis that refuses %s is named in the log, and reads go to MySQL",
  async ([, rules, message], { stack }) => {
    await stack.redis.client.acl("SETUSER", "default", ...rules);
    const proxy = await listening(stack.spawn(["run"]));

    expect(await proxy.logged(message)).toMatchObject({ error: expect.stringContaining("NOPERM") });
    expect(await proxy.read("shop", 1)).toMatchObject({ status: 200, outcome: "bypass" });
  },
);

test("the journal puts a flush against the change that caused it, and not against the last of its batch", async ({
  stack,
}) => {
  await stack.sql(`CREATE TABLE a (id INT PRIMARY KEY, b_id INT); CREATE TABLE b (id INT PRIMARY KEY, c_id INT);
    CREATE TABLE c (id INT PRIMARY KEY, n INT); INSERT INTO a VALUES (1, 1), (2, 1); INSERT INTO b VALUES (1, 1); INSERT INTO c VALUES (1, 1)`);
  const query = "SELECT c.n FROM a JOIN b ON b.id = a.b_id JOIN c ON c.id = b.c_id WHERE a.id = :id";
  const proxy = await stack.embed({ caches: [...SHOP.caches, { name: "chain", key: "chain:{id}", query, fanOut: 1 }] });

  const thaw = stack.relay.freezeBinlog();
  await stack.sql("BEGIN; UPDATE b SET c_id = 2; UPDATE tb_shop SET name = 'Ramen' WHERE id = 1; COMMIT");
  thaw();

  await eventually(async () => {
    const { invalidations } = (await proxy.get("/v1/status")).body as {
      invalidations: { flush?: { reason: string } }[];
    };
    expect(invalidations.find(({ flush }) => flush?.reason === "fan-out")).toMatchObject({ table: `${stack.name}.b` });
  });
});
