import { expect } from "vitest";
import { JAVA_CLIENTS } from "../support/servers/maven.ts";
import { SHOP } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";
import { startJava } from "./java.ts";

stackTest(SHOP)("Jedis and Lettuce log in, choose strong reads and read through", async ({ stack }) => {
  const proxy = await stack.embed({ resp: { listen: "127.0.0.1:0", token: "secret" } });
  const url = `${String((await proxy.logged("listening")).resp).replace("//", "//:secret@")}/1`;
  const java = await startJava("Readers", JAVA_CLIENTS, [url]);
  expect((await java.exited).code, java.stderr()).toBe(0);
  const shop = '{"id":1,"name":"Noodles"}';
  expect(java.stdout().trim().split("\n")).toEqual(
    ["jedis", "pooled", "lettuce"].map((client) => `${client} ${shop} [${shop}, null, [{"id":3}]] 2`),
  );
});
