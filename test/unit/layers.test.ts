import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const SRC = fileURLToPath(new URL("../../src", import.meta.url));
const ARCHITECTURE = readFileSync(new URL("../../docs/architecture.md", import.meta.url), "utf8");

/** The folders in the order of the page's table, from the top. */
const LAYERS = [...ARCHITECTURE.matchAll(/^\| `(\w+)\/` \|/gm)].map(([, folder]) => folder as string);
const DRIVER_PACKAGES = /^(mysql2|@vlasky\/zongji|ioredis|kafkajs)\b/;

const imports = readdirSync(SRC, { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .flatMap((file) =>
    [...readFileSync(join(SRC, file), "utf8").matchAll(/(?:^(?:import|export|\}).* from |import\()"([^"]+)"/gm)].map(
      ([, target = ""]) => ({ file, target }),
    ),
  );
const layerOf = (file: string) => LAYERS.indexOf(file.split(sep)[0] as string);

test("the architecture page lists every folder of src", () => {
  expect(LAYERS.toSorted()).toEqual(readdirSync(SRC).sort());
});

test("a folder imports only from those below it", () => {
  const local = imports.filter(({ target }) => target.startsWith("."));
  expect(local.length).toBeGreaterThan(500);
  expect(local.filter(({ file, target }) => layerOf(join(dirname(file), target)) < layerOf(file))).toEqual([]);
});

test("only the drivers import a server's client library", () => {
  const folders = imports.filter(({ target }) => DRIVER_PACKAGES.test(target)).map(({ file }) => file.split(sep)[0]);
  expect(new Set(folders)).toEqual(new Set(["drivers"]));
});

test("every file that the architecture page names exists", () => {
  const named = [...ARCHITECTURE.matchAll(/`([\w/-]+\.(?:ts|lua))`/g)].map(([, file = ""]) => file);
  expect(named.length).toBeGreaterThan(20);
  for (const file of named)
    expect(readFileSync(join(SRC, file.endsWith(".lua") ? ".." : "", file))).not.toHaveLength(0);
});

test("no file imports itself through others, not even for a type", () => {
  const importsOf = (from: string) =>
    imports
      .filter(({ file, target }) => file === from && target.startsWith("."))
      .map(({ target }) => join(dirname(from), target));
  const circles: string[] = [];
  const visited = new Set<string>();
  const visit = (file: string, path: readonly string[]): void => {
    if (path.includes(file)) circles.push([...path.slice(path.indexOf(file)), file].join(" -> "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const target of importsOf(file)) visit(target, [...path, file]);
  };
  for (const { file } of imports) visit(file, []);
  expect(circles).toEqual([]);
});
