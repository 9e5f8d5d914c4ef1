import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { parseAllDocuments, stringify } from "yaml";
import { loadConfig } from "../../src/config/load.ts";
import { listening, writeConfig } from "../support/cachetail.ts";
import { runChild, startChild } from "../support/servers/child.ts";
import { findProgram } from "../support/servers/programs.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { PROFILE_CACHE, SHOP, SHOP_CACHE } from "../support/shop.ts";
import { withWaits } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");
const tool = (command: string, spec: string) => findProgram({ title: command, command, conda: { folder: spec, spec } });

function folder(): string {
  const dir = tempDir("deploy");
  onTestFinished(dir.remove);
  return dir.path;
}

test("promtool accepts the alerts and the dashboard's queries", async () => {
  const promtool = await findProgram({
    title: "promtool",
    command: "promtool",
    version: /promtool/,
    advice: "  Debian  sudo apt install prometheus",
  });
  const { panels } = JSON.parse(read("config/dashboard.json")) as { panels: { targets: { expr: string }[] }[] };
  const rules = panels
    .flatMap(({ targets }) => targets)
    .map(({ expr }, index) => ({ record: `panel${index}`, expr: expr.replaceAll("$__rate_interval", "1m") }));
  const file = join(folder(), "dashboard.yaml");
  writeFileSync(file, stringify({ groups: [{ name: "dashboard", rules }] }));
  expect(
    (await runChild(promtool, ["check", "rules", join(ROOT, "config/alerts.yaml"), file])).match(/SUCCESS/g),
  ).toHaveLength(2);
  expect(await runChild(promtool, ["test", "rules", join(ROOT, "test/deploy/alerts.test.yaml")])).toContain("SUCCESS");
});

test("docker-compose accepts the compose file, whose mounts exist", async () => {
  const output = await runChild(await tool("docker-compose", "docker-compose"), [
    "-f",
    join(ROOT, "docker/compose.yaml"),
    "config",
  ]);
  const mounts = [...output.matchAll(/source: (.*)/g)].map(([, path = ""]) => existsSync(path));
  expect(mounts).toEqual([true, true, true]);
});

test("the configs of the compose file and of Kubernetes load", () => {
  const dir = folder();
  const [configMap, deployment, service] = parseAllDocuments(read("docker/kubernetes.yaml")).map((document) =>
    document.toJS(),
  );
  for (const name of ["token", "mysql-password"]) writeFileSync(join(dir, name), "p@ss/#%\n");
  writeFileSync(join(dir, "config.yaml"), configMap.data["config.yaml"].replaceAll("/run/secrets/cachetail", dir));
  expect(loadConfig(join(dir, "config.yaml"), {})).toMatchObject({
    problems: [],
    config: { mysql: { password: "p@ss/#%" }, http: { token: "p@ss/#%" }, sql: { listen: { port: 7406 } } },
  });
  expect(deployment.spec.template.spec.containers[0].ports).toContainEqual({ name: "mysql", containerPort: 7406 });
  expect(service.spec.ports).toContainEqual(expect.objectContaining({ targetPort: "mysql" }));
  expect(loadConfig(join(ROOT, "docker/conf/config.yaml"), {})).toMatchObject({
    problems: [],
    config: { sql: { listen: { port: 7406 }, users: [{ name: "app" }] } },
  });
  expect(read("docker/compose.yaml")).toContain("127.0.0.1:7406:7406");
  expect(read("demo/shop.sql")).toContain("CREATE USER app IDENTIFIED BY 'demo'");
});

stackTest(SHOP)(
  "the Dockerfile's steps, run in clean folders, give a program that serves and passes its health check",
  async ({ stack }) => {
    const context = read("docker/Dockerfile.dockerignore").match(/(?<=^!).*/gm);
    const stages: string[] = [];
    const last = new Map<string, string>();
    for (const [, verb = "", rest = ""] of read("docker/Dockerfile").matchAll(/^([A-Z]+) (.*)/gm)) {
      if (verb === "FROM") stages.push(folder());
      const here = stages.at(-1) ?? "";
      last.set(verb, rest);
      if (verb === "RUN") await runChild("sh", ["-c", `cd "$0" && ${rest}`, here]);
      if (verb !== "COPY") continue;
      const words = rest.split(" ");
      const [built, target] = [words[0] === "--from=build", words.at(-1) ?? ""];
      for (const source of words.slice(built ? 1 : 0, -1)) {
        if (!built) expect(context).toContain(source);
        const from = built ? source.replace("/app", stages[0] ?? "") : join(ROOT, source);
        cpSync(from, join(here, target === "./" ? source : target), { recursive: true });
      }
    }
    const [node = "", main = ""] = JSON.parse(last.get("ENTRYPOINT") ?? "") as string[];
    const file = writeConfig(stack.settings({ caches: [SHOP_CACHE, PROFILE_CACHE] })).path;
    const child = startChild(node, [main.replace("/app", stages[1] ?? ""), "run", "-c", file]);
    onTestFinished(() => child.kill().then(() => {}));
    const proxy = withWaits(await listening({ ...child, file }));
    expect((await proxy.warm("shop", 1)).body).toMatchObject({ name: "Noodles" });
    const [, ...check] = JSON.parse(last.get("HEALTHCHECK")?.replace(/.*CMD /, "") ?? "") as string[];
    const healthy = async () =>
      (await startChild(node, check, { HEALTH_URL: `${proxy.url}/healthz` }).exited).code === 0;
    expect(await healthy()).toBe(true);
    await child.kill();
    expect(await healthy()).toBe(false);
  },
);
