import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { salvageConfig } from "../../../src/config/salvage.ts";
import { tempDir } from "../../support/servers/temp-dir.ts";

const REDIS = "redis:\n  url: redis://cache:7000\n\n# ours\n  prefix: shop\n";

function salvaged(text: string, env = {}) {
  const dir = tempDir("salvage");
  onTestFinished(dir.remove);
  writeFileSync(join(dir.path, "a.yaml"), text);
  const config = salvageConfig(join(dir.path, "a.yaml"), env);
  return config && [config.redis.host, config.redis.port, config.prefix];
}

test.for([
  ["a bad cache", `${REDIS}caches:\n  - nmae: x`],
  ["a variable that is not set", `mysql:\n  url: mysql://u:\${UNSET}@db/x\n${REDIS}`],
  ["bad syntax after it", `${REDIS}caches:\n  - name: [`],
  ["bad syntax before it", `mysql:\n\turl: "x\n${REDIS}`],
  ["Windows line ends and a byte order mark", `\ufeff${REDIS}caches: [\n`.replaceAll("\n", "\r\n")],
  ["one line for the section", "redis: { url: redis://cache:7000, prefix: shop }\ncaches: ["],
  ["an anchor from elsewhere", "x-where: &where redis://cache:7000\nredis:\n  url: *where\n  prefix: shop\ncaches: 1"],
])("Redis is found in a file with %s", ([, text = ""]) => {
  expect(salvaged(text)).toEqual(["cache", 7000, "shop"]);
});

test("the environment names Redis for a file that does not", () => {
  expect(salvaged("caches: [", { CACHETAIL_REDIS_URL: "redis://cache:7000" })).toEqual(["cache", 7000, "cachetail"]);
});

test.for([
  ["a misspelt prefix", REDIS.replace("prefix", "prefx")],
  ["a misspelt section", REDIS.replace("redis:", "redsi:")],
  ["bad syntax in the section", "redis:\n  url: [\n"],
  ["nothing", ""],
])("Redis is not guessed from a file with %s", ([, text = ""]) => {
  expect(salvaged(text)).toBeUndefined();
});
