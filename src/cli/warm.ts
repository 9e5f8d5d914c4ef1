import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { Presets, SingleBar } from "cli-progress";
import { dialectOfSession } from "../database/catalog.ts";
import { selectTexts } from "../database/json-result.ts";
import { SCAN_TIMEOUT_MS, scanKeys } from "../database/key-scan.ts";
import { connectorFor, withSession } from "../drivers/mysql/connector.ts";
import { isRefusal } from "../drivers/mysql/errors.ts";
import { type Session } from "../drivers/mysql/session.ts";
import { valuesAt } from "../mapping/keys.ts";
import type { Definition } from "../plan/definition.ts";
import { checkParams } from "../read/configured/request.ts";
import { inParallel } from "../runtime/async.ts";
import { systemClock } from "../runtime/clock.ts";
import { messageOf } from "../runtime/problem.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import { parseSelect } from "../sql/select.ts";
import { findCache, requireTailer, withProxy } from "./connect.ts";
import { CommandError, Exit } from "./exit.ts";
import { type CommonOptions, printable, readConfig, report } from "./shell.ts";

const MAX_KEYS = 2_000_000;
const FILLS_AT_ONCE = 8;
const MAX_SHOWN_FAILURES = 20;

interface WarmOptions extends CommonOptions {
  readonly cache: string;
  readonly query?: string;
  readonly keys?: string;
  readonly rate: number;
}

export function warmCommand(options: WarmOptions): Promise<Exit> {
  const config = readConfig(options.config);
  return withProxy(config, async ({ caches, gate }) => {
    const cache = findCache(caches, options.cache);
    const { definition, warm } = cache;
    if (!warm) {
      const fix = 'Name a served cache, or one with "action: rebuild".';
      throw CommandError.usage("--cache", "The application fills this cache.", fix);
    }
    await requireTailer(gate, cache);
    const keys = await (options.keys === undefined
      ? withSession(connectorFor(config.mysql), SCAN_TIMEOUT_MS, (session) =>
          fromMysql(session, definition, options.query),
        )
      : fromFile(definition, options.keys));

    const counts = { filled: 0, cached: 0, failed: 0 };
    const limiter = new RateLimiter(options.rate, systemClock);
    const bar = new SingleBar({ clearOnComplete: true }, Presets.shades_classic);
    bar.start(keys.length, 0);
    await inParallel(keys, Math.min(FILLS_AT_ONCE, config.mysql.poolSize), async (texts) => {
      await limiter.take();
      try {
        counts[await warm(checkParams(definition, texts))]++;
      } catch (error) {
        counts.failed++;
        if (counts.failed <= MAX_SHOWN_FAILURES) console.error(printable(`${texts.join(", ")}: ${messageOf(error)}`));
      }
      bar.increment();
    });
    bar.stop();
    report(options, counts, [`${counts.filled} filled, ${counts.cached} already cached, ${counts.failed} failed.`]);
    return counts.failed > 0 ? Exit.failure : Exit.fine;
  });
}

async function fromMysql(
  session: Session,
  { params, keySource }: Definition,
  query: string | undefined,
): Promise<string[][]> {
  const names = params.map(({ name }) => name.toLowerCase());
  if (query === undefined) {
    if (names.length === 0) return [[]];
    if (keySource?.columns.length !== names.length) {
      throw CommandError.usage("--cache", "Its keys cannot be listed from its query.", "Give --query or --keys.");
    }
    const keys: string[][] = [];
    for await (const page of scanKeys(session, keySource)) if (keys.push(...page) > MAX_KEYS) throw tooMany();
    return keys;
  }
  const select = parseSelect(query, dialectOfSession(session));
  if (typeof select === "string") throw CommandError.usage("--query", `It must be one read-only SELECT. ${select}`);
  const rows = await selectTexts(session, select.sql, [], MAX_KEYS).catch((error: unknown) => {
    throw isRefusal(error) ? CommandError.usage("--query", `MySQL refuses it: ${error.message}`) : error;
  });
  if (!rows) throw tooMany();
  const missing = names.find((name) => rows[0]?.has(name) === false);
  if (missing) throw CommandError.usage("--query", `It gives no column "${missing}".`, `Name one with AS ${missing}.`);
  return rows.map((row) => names.map((name) => row.get(name))).filter((row): row is string[] => !row.includes(null));
}

/** Each line is a key, or the parameters with tabs between them. */
async function fromFile(definition: Definition, file: string): Promise<string[][]> {
  const keys: string[][] = [];
  try {
    for await (const read of createInterface({ input: file === "-" ? process.stdin : createReadStream(file) })) {
      const line = read.trim();
      const ways = valuesAt(definition, [line]);
      if (line !== "" && keys.push(...(ways.length > 0 ? ways : [line.split("\t")])) > MAX_KEYS) throw tooMany();
    }
  } catch (error) {
    throw error instanceof CommandError
      ? error
      : CommandError.usage("--keys", messageOf(error), "Name a file with one key on each line.");
  }
  return keys;
}

function tooMany(): CommandError {
  return CommandError.usage(
    "warm",
    `There are more than ${MAX_KEYS} keys.`,
    "Warm them in parts, with --query or --keys.",
  );
}
