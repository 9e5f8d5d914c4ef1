import { readdirSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { configSchema } from "../../../scripts/config-schema.ts";
import { cacheFields } from "../../../src/config/cache-fields.ts";
import { isSetting, type Section, settings, tlsFields } from "../../../src/config/settings.ts";
import { watchFields } from "../../../src/config/watch.ts";

const read = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8");
const reference = read("docs/configuration.md");

test("config/schema.json is what `npm run schema` writes", () => {
  expect(JSON.parse(read("config/schema.json"))).toEqual(configSchema());
});

test("the schema takes the examples, and refuses a misspelt key or choice", () => {
  const fits = new Ajv({ strict: false }).compile(configSchema());
  const example = parse(read("config/example.yaml"));
  const blocks = readdirSync(new URL("../../../docs", import.meta.url))
    .filter((name) => name.endsWith(".md"))
    .flatMap((name) => [...read(`docs/${name}`).matchAll(/```yaml\n(.*?)```/gs)].map(([, text = ""]) => parse(text)));
  expect(blocks.length).toBeGreaterThan(3);
  for (const block of [{ workers: 2, nearCache: false, protect: "a*" }, ...blocks]) {
    expect([fits({ ...example, ...block }), fits.errors]).toEqual([true, null]);
  }
  for (const cache of [{ tll: "1m" }, { result: "many" }, { watch: [{ tabel: "t" }] }])
    expect(fits({ ...example, caches: [cache] })).toBe(false);
});

test("the reference lists exactly the keys that the code reads, with their defaults", () => {
  const flat = (section: Section, path = ""): [string, unknown][] =>
    Object.entries(section).flatMap(([name, node]) =>
      isSetting(node) ? [[path + name, node.default]] : flat(node, `${path}${name}.`),
    );
  const fields = Object.entries({ ...tlsFields, ...cacheFields, ...watchFields }).map(
    ([name, format]): [string, unknown] => [
      name,
      z.toJSONSchema(format, { io: "input", unrepresentable: "any" }).default,
    ],
  );
  const known = [...flat(settings), ...fields];
  const rows = new Map(
    [...reference.matchAll(/^\| `([a-z][\w.]*)` \|(.*)/gm)].map(([, name = "", rest]) => [name, rest]),
  );
  expect([...rows.keys()].sort()).toEqual([...known.map(([name]) => name), "caches"].sort());
  for (const [name, fallback] of known) {
    if (typeof fallback === "string" || typeof fallback === "boolean")
      expect(rows.get(name), name).toMatch(new RegExp(`^ \`${fallback}\` \\|`));
  }
});
