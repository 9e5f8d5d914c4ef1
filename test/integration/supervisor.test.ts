import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { type Child, startChild } from "../support/servers/child.ts";
import { tempDir } from "../support/servers/temp-dir.ts";

const PROGRAM = fileURLToPath(new URL("../support/idle-workers.ts", import.meta.url));
const TSX = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;

function workersFolder(): string {
  const dir = tempDir("supervisor");
  onTestFinished(dir.remove);
  return join(dir.path, "workers");
}

function supervise(folder: string): Child {
  const supervisor = startChild(process.execPath, ["--import", TSX, PROGRAM, folder]);
  onTestFinished(async () => {
    await supervisor.kill();
  });
  return supervisor;
}

test("a worker that cannot be started is tried again, whether Node throws or only sends an error", async () => {
  const folder = workersFolder();
  mkdirSync(folder);
  const supervisor = supervise(folder);
  await supervisor.printed(/listens/);
  rmSync(folder, { recursive: true });
  process.kill(Number(/worker (\d+)/.exec(supervisor.stdout())?.[1]), "SIGKILL");
  await supervisor.printed(/ENOENT/, 10_000);
  writeFileSync(folder, "");
  await supervisor.printed(/ENOTDIR/, 10_000);
  rmSync(folder);
  mkdirSync(folder);
  await supervisor.printed(/listens.*listens/s, 10_000);
  expect((await supervisor.kill("SIGTERM")).code).toBe(0);
});

test("if the first worker cannot be started, the supervisor fails and says why", async () => {
  const supervisor = supervise(workersFolder());
  expect((await supervisor.exited).code).toBe(1);
  expect(supervisor.stdout() + supervisor.stderr()).toMatch(/ENOENT/);
});
