import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import type { Config } from "../../src/config/config.ts";
import { loadConfig } from "../../src/config/load.ts";
import { LiveCatalog } from "../../src/database/catalog.ts";
import { connectorFor, withSession } from "../../src/drivers/mysql/connector.ts";
import { Plan } from "../../src/plan/plan.ts";
import { needsOf } from "../../src/plan/shapes/needs.ts";
import { textOfRule } from "../../src/plan/shapes/shared-rule.ts";
import { type Settings, writeConfig } from "../support/cachetail.ts";
import { startMysql } from "../support/servers/mysql.ts";

const read = (name: string) => readFileSync(new URL(`../fixtures/definition-ids-0.2/${name}`, import.meta.url), "utf8");
const CACHES: { cache: { name: string }; hashes: Record<string, string> }[] = parse(read("caches.yaml"));
const SHAPES: { shape: string; rules: string[][] }[] = parse(read("shapes.yaml"));

let mysql: Awaited<ReturnType<typeof startMysql>>;
beforeAll(async () => {
  mysql = await startMysql({ flavor: "8.4" });
  await mysql.sql(read("schema.sql"));
});
afterAll(() => mysql.stop());

function withCatalog<T>(settings: Settings, use: (catalog: LiveCatalog, config: Config) => Promise<T>): Promise<T> {
  const file = writeConfig({
    mysql: { url: `${mysql.url}/shop`, timeZone: "+00:00" },
    redis: { url: "redis://127.0.0.1" },
    ...settings,
  });
  const config = loadConfig(file.path, {}).config as Config;
  file.remove();
  return withSession(connectorFor(config.mysql), 30_000, async (session) =>
    use(await LiveCatalog.open(session), config),
  );
}

// A tailer that takes over flushes each cache whose id or layout differs from the stored one.
test.for(["binlog", "canal", "debezium", "maxwell"])(
  "with changes from %s, a cache keeps the id and the layout that version 0.2 gave it",
  async (source) => {
    const released = CACHES.filter(({ hashes }) => source in hashes);
    const kafka = { brokers: "127.0.0.1:9092", consume: { format: source, topics: "changes" } };
    const settings = { caches: released.map(({ cache }) => cache), ...(source !== "binlog" && { kafka }) };
    const { definitions } = await withCatalog(settings, (catalog, { caches }) => Plan.derive(caches, catalog));
    expect(definitions.length).toBeGreaterThan(50);
    expect(definitions.map(({ cache, id, layout }) => `${cache.name} ${id} ${layout}`)).toEqual(
      released.map(({ cache, hashes }) => `${cache.name} ${hashes[source]}`),
    );
  },
);

test.for(SHAPES)("$shape has the shared rules that version 0.2 stored for it", async ({ shape, rules }) => {
  const needs = await withCatalog({ caches: [CACHES[0]?.cache] }, (catalog) =>
    needsOf(
      { text: shape, database: "shop", dialect: catalog.dialect },
      { catalog, never: [], isIndexed: async () => true },
    ),
  );
  expect(typeof needs === "string" ? needs : needs.map(({ choices }) => choices.map(textOfRule))).toEqual(rules);
});
