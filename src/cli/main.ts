#!/usr/bin/env node
import { Command, CommanderError, InvalidArgumentError, Option } from "commander";
import { formatProblems, messageOf } from "../report/problem.ts";
import { DESCRIPTION, VERSION } from "../version.ts";
import { Exit, Refusal } from "./exit.ts";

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
    .option("-c, --config <file>", "the config file", "cachetail.yaml")
    .addHelpText("after", `\nExample:\n  cachetail ${name} ${example}`)
    .action(async (options: Options) => {
      exit = await (await load())(options);
    });
}

function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError("Give a whole number from 1 to 999999999.");
  return Number(text);
}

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
  } else if (error instanceof Refusal) {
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
