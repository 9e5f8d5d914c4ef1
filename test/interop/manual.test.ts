// Runs the commands of the README and of docs/getting-started.md as they are printed, apart from the ports.

import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { copyCheckout, ROOT } from "../support/checkout.ts";
import { eventually } from "../support/eventually.ts";
import { startChild } from "../support/servers/child.ts";
import { freePort } from "../support/servers/free-port.ts";
import { startMysql } from "../support/servers/mysql.ts";
import { findProgram } from "../support/servers/programs.ts";
import { REDIS, startRedis } from "../support/servers/redis.ts";
import { tempDir } from "../support/servers/temp-dir.ts";

const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const blocksIn = (page: string) =>
  [...page.matchAll(/```(\w+)\n(.*?)```/gs)].map(([, language, text = ""]) => ({ language, text }));
const blocksOf = (path: string) => blocksIn(read(path));
const README = blocksOf("README.md");
const SECTIONS = read("docs/getting-started.md").split("\n## ");
const stepsUnder = (heading: string) => blocksIn(SECTIONS.find((section) => section.startsWith(heading)) ?? "");
const [INSTALL] = stepsUnder("Install");

const folder = tempDir("manual");
const prefix = join(folder.path, "global");
afterAll(folder.remove);
beforeAll(async () => {
  const env = {
    ...process.env,
    npm_config_prefix: prefix,
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
  };
  await promisify(execFile)("bash", ["-ec", INSTALL?.text ?? "false"], { cwd: copyCheckout(folder.path), env });
}, 400_000);

/** A reader's terminal, beside a Redis and a MySQL that has the demo's database. */
async function openTerminal(gtid: boolean, withListener = false) {
  const [mysql, redis, port, sqlPort, home] = [
    await startMysql({ gtid }),
    await startRedis(),
    await freePort(),
    await freePort(),
    tempDir("home"),
  ];
  for (const end of [mysql.stop, redis.stop, home.remove]) onTestFinished(end);
  await mysql.sql(read("demo/shop.sql"));
  const ports: Record<string, number> = { 3306: mysql.port, 6379: redis.port, 7406: sqlPort, 7480: port };
  const withPorts = (text: string) => text.replace(/\b(3306|6379|7406|7480)\b/g, (usual) => String(ports[usual]));
  const env = {
    // redis-cli lies beside the server.
    PATH: `${prefix}/bin:${process.env.PATH}:${dirname(await findProgram(REDIS))}`,
    CACHETAIL_HTTP_LISTEN: `127.0.0.1:${port}`,
    ...(withListener && { CACHETAIL_SQL_LISTEN: `127.0.0.1:${sqlPort}` }),
  };
  const get = (path: string) => fetch(`http://127.0.0.1:${port}${path}`);
  let exported = `cd ${home.path}\n`;

  /** Gives the output. A `cachetail run` is left running, once it is ready. */
  async function type(commands: string): Promise<string> {
    const [before = "", daemon] = `\n${withPorts(commands)}`.split(/(?<=\n)(?=cachetail run)/);
    const shell = promisify(execFile)("bash", ["-ec", exported + before], { env: { ...process.env, ...env } });
    const { stdout } = await shell;
    exported += before.match(/^export .*\n/gm)?.join("") ?? "";
    if (daemon) {
      const child = startChild("bash", ["-ec", `${exported}exec ${daemon}`], env);
      onTestFinished(async () => {
        await child.kill();
      });
      await eventually(async () => expect((await get("/readyz")).status, child.stderr()).toBe(200));
    }
    return stdout;
  }
  const save = (name: string, text: string) => writeFileSync(join(home.path, name), withPorts(text));
  return { mysql, type, save, get };
}

/** A page leaves out the lines that do not matter, such as most headers. */
function expectLines(output: string, shown: string) {
  const lines = shown.trim().split("\n");
  const printed = output.split(/\r?\n|(?=HTTP\/1.1)/);
  expect(
    printed.filter((line) => lines.includes(line)),
    output,
  ).toEqual(lines);
}

/** Creates the user, follows the section of one way in, and gives the last command's output. */
async function follow(heading: string, type: (commands: string) => Promise<string>): Promise<string> {
  let output = "";
  for (const { language, text } of [...stepsUnder("Create a MySQL user"), ...stepsUnder(heading)]) {
    if (language === "sh") output = await type(text);
    else expectLines(output, text);
  }
  return output;
}

describe.for([false, true])("getting started, with GTIDs: %s", (gtid) => {
  test("a change deletes the application's own key", async () => {
    const { type, get } = await openTerminal(gtid);
    await follow("Keep your Redis keys", type);
    // The sweep of a first start deletes the key too, so the journal must show that the change did.
    await eventually(async () => expect(await (await get("/v1/invalidations")).text()).toContain("cache:tb_shop:1"));
  });

  test("the MySQL listener gives hits, and shows a write", async () => {
    const { type } = await openTerminal(gtid, true);
    await follow("Change the connection string", type);
    const shapeWithHits = /^\d+ +[1-9]\d* .* FROM tb_shop WHERE id = \?/m;
    await eventually(async () => expect(await type("cachetail queries -c listener.yaml")).toMatch(shapeWithHits));
  });

  test("a served cache gives a hit and an invalidation", async () => {
    const { type } = await openTerminal(gtid);
    expect(await follow("Read through cachetail", type)).toContain("shop.tb_shop");
  });
});

test("the README's commands for your own database work", async () => {
  const { type, get } = await openTerminal(true);
  const [tryOut, install, ownDatabase, ...others] = README.filter(({ language }) => language === "sh");
  // CI itself runs `npm test`, and test/long/demo.test.ts runs the demo.
  expect(tryOut?.text.replace(/ +#.*/g, "")).toBe("npm run demo\nnpm test\n");
  expect([install, others]).toEqual([INSTALL, []]);
  expect(await type(ownDatabase?.text ?? "")).toContain("is ready to run");
  expect(await (await get("/v1/caches/tb_user/1")).json()).toEqual({ id: 1, name: "Ada" });
});

test("the README's config gives its transcript", async () => {
  const { mysql, type, save, get } = await openTerminal(true);
  const [config, transcript] = ["yaml", "text"].map(
    (wanted) => README.find(({ language }) => language === wanted)?.text,
  );
  save("example.yaml", config ?? "");
  await type("export MYSQL_PASSWORD=demo\ncachetail run -c example.yaml");
  await get("/v1/caches/shop/1");
  const exchanges = transcript?.trim().split("\n\n") ?? [];
  expect(exchanges).toHaveLength(3);
  for (const exchange of exchanges) {
    const [, prompt, command = "", shown = ""] = /^(\S+) ([^\n]*)(.*)/s.exec(exchange) ?? [];
    if (prompt === "$") expectLines(await type(command), shown);
    else {
      await mysql.sql(`USE shop; ${command}`);
      await eventually(async () => expect(await (await get("/v1/invalidations")).text()).toContain("cache:shop:1"));
    }
  }
});

test("the Chinese README has the same commands, config and links", () => {
  const code = (path: string) => blocksOf(path).map(({ text }) => text.replace(/ +#.*/g, ""));
  const links = (path: string) => new Set(read(path).match(/(?<=\]\()docs\/[^)]+/g));
  expect(code("README.zh-CN.md")).toEqual(code("README.md"));
  expect(links("README.zh-CN.md")).toEqual(links("README.md"));
});

test("the index lists every page", () => {
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md") && name !== "README.md");
  const index = read("docs/README.md");
  expect(pages.filter((name) => !index.includes(`](${name})`))).toEqual([]);
});

test("every link between the pages leads to a file, and to a heading in it", () => {
  const anchorsOf = (path: string) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, title = ""]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const pages = [
    "README.md",
    "README.zh-CN.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "examples/shop/README.md",
    ...readdirSync(join(ROOT, "docs"))
      .filter((name) => name.endsWith(".md"))
      .map((name) => `docs/${name}`),
  ];
  const dead = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].flatMap(([link, file, anchor]) => {
      const path = file ? join(dirname(page), file) : page;
      return existsSync(join(ROOT, path)) && (!anchor || anchorsOf(path).includes(anchor)) ? [] : [`${page}: ${link}`];
    }),
  );
  expect(dead).toEqual([]);
});
