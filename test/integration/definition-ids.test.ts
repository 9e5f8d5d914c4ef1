import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import type { Config } from "../../src/config/config.ts";
import { loadConfig } from "../../src/config/load.ts";
import { LiveCatalog } from "../../src/database/catalog.ts";
import { connectorFor, withSession } from "../../src/drivers/mysql/connector.ts";
import { Plan } from "../../src/plan/plan.ts";
import { writeConfig } from "../support/cachetail.ts";
import { startMysql } from "../support/servers/mysql.ts";

const read = (name: string) => readFileSync(new URL(`../fixtures/definition-ids/${name}`, import.meta.url), "utf8");

// What the first release called an id is a definition's layout. An upgrade keeps a cache warm exactly when that stays.
test("a cache keeps the id that the first release gave it, unless that release derived a wrong rule or flushed it with every write", async () => {
  const released: { id: string; cache: { name: string } }[] = parse(read("caches.yaml"));
  const mysql = await startMysql({ flavor: "8.4" });
  const file = writeConfig({
    mysql: { url: `${mysql.url}/shop`, timeZone: "+00:00" },
    redis: { url: "redis://127.0.0.1" },
    caches: released.map(({ cache }) => cache),
  });
  onTestFinished(() => mysql.stop().then(file.remove));
  await mysql.sql(read("schema.sql"));

  const config = loadConfig(file.path, {}).config as Config;
  const { definitions } = await withSession(connectorFor(config.mysql), 10_000, async (session) =>
    Plan.derive(config.caches, await LiveCatalog.open(session)),
  );
  const kept = definitions.map(({ layout, cache }, index) => [cache.name, layout === released[index]?.id]);
  expect(kept).toEqual(released.map(({ cache }) => [cache.name, !/^(wrong-|range$)/.test(cache.name)]));
});
