import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempDir } from "./servers/temp-dir.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const SESSION = "dist/listeners/mysql/session/session.js";
const READER = "dist/read/reader.js";
const WORKER_MARKS = "dist/read/marks/worker-marks.js";

/** Copies of cachetail with one protection taken out: a file of the build, what to find in it, and its replacement. */
export const MUTANTS = {
  "no-barrier": ["dist/source/barrier.js", /(?<=function barrier\(.*\{)/, "return;"],
  "no-lease": ["lua/save.lua", /return "revoked"/, ""],
  "no-min": ["lua/read.lua", / or epoch ~= minEpoch or tonumber\(count\) < minCount/, ""],
  "no-unregistering": ["dist/read/flights.js", /(?<=drop\(name\) \{)/, "return;"],
  "no-lookup-hold": ["dist/tail/lookups.js", /holding\?.before \?\? reached/, "reached"],
  "no-pending": ["dist/read/coverage.js", /count === false/, "true"],
  "no-unfinished-flush": ["dist/tail/schema/follower.js", /pending.has\(cache.name\)/, "false"],
  "no-shedding": ["dist/tail/shedder.js", /this.#shed.add\(account\)/, ""],
  "no-putting-off": ["dist/tail/patience.js", /await this.#clock.pauseFor\(.*;/, "await work;"],
  "guard-after-select": [
    "lua/save.lua",
    /local tokens = stampOf.*\n.*\n/,
    `for index = firstGuard, lastGuard do redis.call("SET", KEYS[index], token, "NX") end
    redis.call("HSET", entry, "generation", stampOf(redis.call("HGET", entry, "generation"):sub(1, 12), firstGuard, lastGuard))\n`,
  ],
  "no-marks": [SESSION, /(?<=const tables = )this.#writes.*;/, "undefined;"],
  "marks-at-ok": [
    SESSION,
    /\(await this.#mark\(statement, tables\)\)/,
    "(async () => (await this.#mark(statement, tables))?.())",
  ],
  "marks-end-at-ok": ["dist/read/marks/marks.js", /mark.endedAt = this.#clock.now\(\);/, ""],
  "no-commit-marks": ["dist/listeners/mysql/session/own-writes.js", /this.#uncommitted.size > 0(?= \?)/, "false"],
  "no-trigger-marks": [
    "dist/listeners/mysql/cache/write-reach.js",
    /(?<=function reachOf\(.*\) \{)/,
    "return { tables: [tableId(table)], runsStoredCode: false };",
  ],
  "no-commits-under-way": [READER, /gate.passedCommitsUnderWay\(\)/, "gate.passedHead()"],
  // A fill that does not use Redis runs first, and only its result is then handed to `flights.start`.
  "flight-after-select": [
    READER,
    /\(\) => (filler.fly\(.*?, view\))/,
    "read.fill.redis ? $& : await $1.then((result) => async () => result)",
  ],
  "no-shared-marks": [WORKER_MARKS, /(?<=const others = ).*;/, "[];"],
  "no-confirmation": [WORKER_MARKS, /await confirmed.promise;/, ""],
  "no-trust-limit": [WORKER_MARKS, /marks.trustUntil\(.*;/, ""],
  "no-wait-limit": ["dist/listeners/mysql/cache/select-reads.js", /(?<=deadline: now \+ )waitMs/, "60_000"],
  "no-redis-wait-limit": ["dist/read/filler.js", /clock.until\(clock.now\(\) \+ allowedMs, reading\)/, "reading"],
  "no-plain-relay": [
    "dist/listeners/mysql/session/cached-selects.js",
    /(?<=gate.isVerifiedAt\(now\)\)\s+)return "tailer-behind";/,
    'throw new Error("Not verified.");',
  ],
} as const;

export type Mutant = keyof typeof MUTANTS;

/** The folder of the build: the project's own, or a changed copy of it. */
export function buildOf(mutant: Mutant | undefined): string {
  if (mutant === undefined) return ROOT;
  const { path } = tempDir("mutant");
  for (const name of ["dist", "lua", "page", "package.json"])
    cpSync(join(ROOT, name), join(path, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(path, "node_modules"));
  const [file, pattern, replacement] = MUTANTS[mutant];
  const source = readFileSync(join(path, file), "utf8");
  if (!pattern.test(source)) throw new Error(`${file} has no ${pattern}, so the mutant would be no mutant.`);
  writeFileSync(join(path, file), source.replace(pattern, replacement));
  return path;
}
