#!/usr/bin/env node
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { DEFAULT_FILE, defaultSource } from "../config/source.ts";
import { QUERY_ORDERS } from "../operate/shape-lists.ts";
import { formatProblems, messageOf } from "../runtime/problem.ts";
import { DESCRIPTION, VERSION } from "../runtime/version.ts";
import { CommandError, Exit } from "./exit.ts";

const program = new Command("cachetail").description(DESCRIPTION).version(VERSION).exitOverride();
let exit: Exit = Exit.fine;

/** Each command is loaded when it is called, so that `--help` does not wait for the drivers. */
function command<Options>(
  name: string,
  about: string,
  example: string,
  load: () => Promise<(options: Options) => Promise<Exit>>,
): Command {
  return program
    .command(name)
    .description(about)
    .option("-c, --config <file>", "the config file", DEFAULT_FILE)
    .addHelpText("after", `\nExample:\n  cachetail ${name} ${example}`)
    .action(async (options: Options, called: Command) => {
      // `init` writes the file, and every other command can do without one.
      const mayLackFile = name !== "init" && called.getOptionValueSource("config") === "default";
      exit = await (await load())(mayLackFile ? { ...options, config: defaultSource(process.env) } : options);
    });
}

function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 999999999.");
  return Number(text);
}

command(
  "init",
  "write a first config for a database, and print the grants that it needs",
  "-c shop.yaml --mysql mysql://root@127.0.0.1:3306/shop --tables tb_shop tb_user",
  async () => (await import("./init.ts")).initCommand,
)
  .addOption(
    new Option("--way <way>", "keep your own Redis keys, change the connection string, or read through cachetail")
      .choices(["app-keys", "listener", "served"])
      .default("served"),
  )
  .addOption(new Option("--mysql <url>", "the database").env("MYSQL_URL").makeOptionMandatory())
  .option("--mysql-ca <file>", "connect with TLS, trusting this certificate")
  .addOption(
    new Option("--mysql-verify <what>", "authority takes a certificate for any name").choices(["name", "authority"]),
  )
  .option("--redis <url>", "the Redis", "redis://127.0.0.1:6379")
  .option("--tables <names...>", "only these; a * is any text; not with --way listener")
  .option("--json", "print the report as JSON");

command(
  "run",
  "check the config, then tail the binlog and serve reads",
  "-c shop.yaml",
  async () => (await import("./run.ts")).runCommand,
).option("--dry-run", "only report changes, and the application's keys that stay stale; write nothing to Redis");
command(
  "check",
  "try the config against MySQL and Redis",
  "-c shop.yaml",
  async () => (await import("./check.ts")).checkCommand,
).option("--json", "print the report as JSON");

command(
  "explain",
  "show how changes to each table lead to keys, or the keys of one row",
  "-c shop.yaml --table tb_shop --row id=1 type_id=7",
  async () => (await import("./explain.ts")).explainCommand,
)
  .option("--table <name>", "the table of a changed row")
  .option("--row <column=value...>", "the row's columns; NULL is SQL NULL")
  .option("--json", "print the report as JSON");

command(
  "status",
  "show the leader, the lag and each cache's counts; exit 1 unless all is well",
  "-c shop.yaml",
  async () => (await import("./status.ts")).statusCommand,
).option("--json", "print the report as JSON");

command(
  "queries",
  "list the SELECTs that came through the MySQL listener, with their hits, or why they are not cached",
  "-c shop.yaml --sort saving --limit 20",
  async () => (await import("./queries.ts")).queriesCommand,
)
  .addOption(new Option("--sort <order>", "what to put first").choices(QUERY_ORDERS).default("reads"))
  .option("--filter <text>", "only the shapes with this text in them, or in a table or a cause", "")
  .option("--limit <n>", "how many shapes", count, 50)
  .option("--json", "print the report as JSON");

command(
  "tail",
  "print invalidations as they happen",
  "-c shop.yaml --table tb_shop --last 20",
  async () => (await import("./tail.ts")).tailCommand,
)
  .option("--cache <name>", "only of this cache")
  .option("--table <name>", "only from this table")
  .option("--key <text>", "only of keys that hold this text")
  .option("--last <n>", "begin with this many earlier ones", count)
  .option("--json", "print one JSON object on each line");

command(
  "purge",
  "invalidate a key, a cache or a table's caches on every proxy; without --yes, only say what that would do",
  "-c shop.yaml --key cache:shop:1 --yes",
  async () => (await import("./purge.ts")).purgeCommand,
)
  .option("--cache <name>", "a whole cache")
  .addOption(new Option("--key <key>", "one key").conflicts("cache"))
  .addOption(new Option("--table <name>", "every cache that depends on this table").conflicts(["cache", "key"]))
  .option("--yes", "do it")
  .option("--json", "print the report as JSON");

command(
  "audit",
  "compare cached values with MySQL; exit 1 if any is stale",
  "-c shop.yaml --cache shop --full --repair",
  async () => (await import("./audit.ts")).auditCommand,
)
  .option("--cache <name>", "only this cache")
  .option("--sample <n>", "how many values of each cache, chosen at random", count, 1000)
  .addOption(new Option("--full", "every value").conflicts("sample"))
  .option("--rate <n>", "the most queries in a second", count, 200)
  .option("--repair", "invalidate what is stale")
  .option("--json", "print the report as JSON");

command(
  "warm",
  "fill a cache ahead of its readers; by default with every key of its table",
  '-c shop.yaml --cache shop --query "SELECT id FROM tb_shop ORDER BY score DESC LIMIT 1000"',
  async () => (await import("./warm.ts")).warmCommand,
)
  .requiredOption("--cache <name>", "the cache to fill")
  .addOption(new Option("--query <select>", "a SELECT whose columns are the key's parameters").conflicts("keys"))
  .option("--keys <file>", "a file with one key on each line, or - for standard input")
  .option("--rate <n>", "the most keys in a second", count, 500)
  .option("--json", "print the report as JSON");

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    exit = error.exitCode === 0 ? Exit.fine : Exit.usage;
  } else if (error instanceof CommandError) {
    process.stderr.write(formatProblems(error.problems));
    exit = error.exit;
  } else {
    process.stderr.write(`error: ${messageOf(error)}\n`);
    exit = Exit.failure;
  }
}
// A driver that is still trying to reconnect must not keep the process alive.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write("", resolve))),
);
process.exit(exit);
