import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { tempDir } from "./servers/temp-dir.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const SESSION = "dist/listeners/mysql/session/session.js";
const READER = "dist/read/reader.js";
const SHARED_MARKS = "dist/read/marks/shared-marks.js";
const MEMBERSHIP = "dist/read/marks/membership.js";
const SELECT_READS = "dist/listeners/mysql/cache/select-reads.js";
const WRITTEN_ROWS = "dist/sql/written-rows.js";
const HELD_BACK = "dist/listeners/mysql/session/held-back.js";
const TRANSACTION = "dist/listeners/mysql/session/transaction.js";
const SESSION_STATE = "dist/listeners/mysql/session/session-state.js";
/** The start of the method by which a transaction takes in a statement. */
const NOTING = /(?<=note\(statement, outcome\) \{)/;
const ENDS_AT_OK = ["dist/read/marks/marks.js", /mark.endedAt = now;/, ""] as const;

/** Copies of cachetail with one protection taken out: a file of the build, what to find in it, and its replacement. */
export const MUTANTS = {
  "no-barrier": ["dist/source/barrier.js", /(?<=function barrier\(.*\{)/, "return;"],
  "no-lease": ["lua/save.lua", /return "revoked"/, ""],
  "no-min": ["lua/read.lua", / or epoch ~= minEpoch or tonumber\(count\) < minCount/, ""],
  "no-unregistering": ["dist/read/flights.js", /(?<=drop\(name\) \{)/, "return;"],
  "no-lookup-hold": ["dist/tail/lookups.js", /holding\?.before \?\? reached/, "reached"],
  "no-inherited-hold": ["dist/tail/lookups.js", /this.#handOnHolds\(\);/, ""],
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
  "no-flush-of-declined-rules": ["dist/mapping/mapper.js", /batch.flush\(definition, "unwanted".*;/, ""],
  "no-check-after-write": ["dist/tail/key-watch/cache-watch.js", /this.#suspects\?.noteWrite\(key\);/, ""],
  "no-make-up-pass": ["dist/tail/key-watch/cache-watch.js", /await suspects.checkAll\(ended\);/, ""],
  "voucher-ignores-digest": ["lua/app/vouch.lua", / and digestOf\(key\) == digest/, ""],
  "trust-from-arrival": ["dist/client/stream.js", /this.#ping \+ ms/, "clock.now() + ms"],
  "trust-never-ends": ["dist/client/memory.js", /now < this.trustedUntil/, "true"],
  "no-drop-of-copies": ["dist/read/broadcast-follower.js", /copies.drop\(name\);/, ""],
  "copy-after-read": [
    "dist/read/configured/copies.js",
    /const copy = (this.#record\(.*\));([^]*?this.#settle\()copy(, reading\)[^]*?this.#settle\()copy/,
    "const copy = undefined;$2$1$3$1",
  ],
  "copies-outlast-connection": ["dist/client/stream.js", /memory\?.clear\(\);/, ""],
  "no-marks": [SESSION, /(?<=const tables = )this.#writes.*;/, "undefined;"],
  "marks-at-ok": [
    SESSION,
    /\(await this.#mark\(statement, tables\)\)/,
    "{ end: async () => (await this.#mark(statement, tables))?.end() }",
  ],
  "marks-end-at-ok": ENDS_AT_OK,
  // Its worlds have writes that change nothing. Those have no GTID, so a mark that waited only for one would end at the OK.
  "marks-end-at-gtid": ENDS_AT_OK,
  "replace-marks-one-row": [WRITTEN_ROWS, /verb === "INSERT"/, '$& || verb === "REPLACE"'],
  "upsert-marks-one-row": [
    WRITTEN_ROWS,
    /(?<=function statedByValues\(tokens\) \{)/,
    'tokens = tokens.slice(0, tokens.map(keyword).concat("ON").indexOf("ON"));',
  ],
  "keys-compared-as-text": [WRITTEN_ROWS, /String\(BigInt\(literal.text\)\)/, "literal.text"],
  "no-commit-marks": ["dist/listeners/mysql/session/own-writes.js", /this.#uncommitted.size > 0(?= \?)/, "false"],
  "no-trigger-marks": [
    "dist/listeners/mysql/cache/write-reach.js",
    /(?<=function reachOf\(.*\) \{)/,
    "return { tables: [tableId(table)], runsStoredCode: false };",
  ],
  "no-commits-under-way": [READER, /gate.passedHead\(probeFor\(read\)\)/, "gate.passedHead()"],
  // A fill that does not use Redis runs first, and only its result is then handed to `flights.start`.
  "flight-after-select": [
    READER,
    /\(\) => (filler.fly\(.*?, view\))/,
    "read.fill.redis ? $& : await $1.then((result) => async () => result)",
  ],
  "no-shared-marks": [SHARED_MARKS, /(?<=onNews\(from, .*\) \{)/, "return;"],
  "no-confirmation": [MEMBERSHIP, /await term.confirmations\(step, .*;/, ""],
  "no-trust-limit": [SHARED_MARKS, /marks.trustUntil\(until\)/, "marks.trustUntil(until > 0 ? Infinity : until)"],
  "renewal-before-messages": ["dist/read/marks/term.js", /(?<=const isApplied = .*=>)/, " true ||"],
  "no-check-before-ok": [SESSION, /(?<=const beforeReply = )write\?.whenShared/, "write && (() => undefined)"],
  "no-wait-after-loss": [MEMBERSHIP, / && now >= this.#unsureUntil/, ""],
  "no-failover-check": ["lua/members.lua", /run ~= knownRun/, "false"],
  "pause-counts-as-waiting": [SHARED_MARKS, /deadline \+= .*;/, ";"],
  "no-marks-on-joining": [SHARED_MARKS, /marks.open\(ALL\)\(\)/, ""],
  "no-welcome": [MEMBERSHIP, /await term.confirmations\(1, .*;/, ""],
  "no-write-wait-limit": [SHARED_MARKS, /(?<=const limit = ).*;/, "Infinity;"],
  "no-wait-limit": [
    SELECT_READS,
    /patienceMs: .*\s+deadline: now \+ waitMs/,
    "patienceMs: 60_000, deadline: now + 60_000",
  ],
  "no-flight-wait-limit": [SELECT_READS, /(?<=deadline: now \+ )waitMs/, "60_000"],
  "no-redis-wait-limit": ["dist/read/filler.js", /clock.until\(clock.now\(\) \+ allowedMs, reading\)/, "reading"],
  "no-plain-relay": [
    "dist/listeners/mysql/session/cached-selects.js",
    /(?<=gate.isVerifiedAt\(now\)\)\s+)return "tailer-behind";/,
    'throw new Error("Not verified.");',
  ],
  "value-newer-than-snapshot": [READER, /keptAt < moment && /, ""],
  "no-bracket": [
    "dist/read/brackets.js",
    /(?<= ask\(\) \{)/,
    'return { state: "passed", answered: { promise: Promise.resolve() } };',
  ],
  "bracket-without-commits-under-way": ["dist/source/head.js", /NULLIF\(@@global.gtid_owned, ''\), /, ""],
  "snapshot-ignores-pending": [READER, / && !this.#isPending\(wanted\)/, ""],
  "no-change-log": ["dist/read/change-log.js", /(?<=isUnchangedSince\(moment, names\) \{)/, "return true;"],
  "change-log-without-flushes": ["dist/read/broadcast-follower.js", /changes.note\(cache\)/, ""],
  "snapshot-at-first-miss": [HELD_BACK, /\["WITH CONSISTENT SNAPSHOT"\]/, "[]"],
  "no-rows-open-snapshot": ["dist/listeners/mysql/session/read-proof.js", /rows > 0/, "true"],
  "count-opens-snapshot": ["dist/listeners/mysql/statements/row-source.js", /hasAggregate && !isGrouped/, "false"],
  "snapshot-at-begin": [HELD_BACK, /(?<=this.#startSql\()\[\]/, '["WITH CONSISTENT SNAPSHOT"]'],
  "snapshot-kept-after-lock": [TRANSACTION, NOTING, "if (outcome.isOpen && statement.locks) return;"],
  "snapshot-kept-after-write": [TRANSACTION, NOTING, 'if (outcome.isOpen && statement.kind === "write") return;'],
  "bracket-outlasts-chain": [TRANSACTION, NOTING, 'if (outcome.isOpen && statement.kind === "commit") return;'],
  "bracket-outlasts-deadlock": [SESSION_STATE, /(?<=this.status = )failed \? undefined : /, ""],
  "serializable-hits": [SESSION_STATE, /isolation === "READ-COMMITTED"/, "true"],
  "no-replay": [SESSION, /this.#queue\((this.#heldBack.takeOwed\(\))\)/, "$1"],
  "write-behind-replay": [SESSION, /(?<=const isPipelined = ).*;/, "true;"],
  "autocommit-held-in-transaction": [HELD_BACK, /!statement.setsAutocommit/, "true"],
  "start-after-savepoint": [TRANSACTION, NOTING, 'if (statement.kind === "savepoint") return;'],
  "no-end-of-read-only": [SESSION, /this.#queue\(\[owed\]\)/, ""],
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
