import { fileURLToPath } from "node:url";
import { runChild } from "../../test/support/servers/child.ts";

export const ROWS = 10_000;
const THREADS = 16;
const SECONDS = 2;
/** It has no password. */
export const USER = "sysbench";

export interface Target {
  readonly port: number;
  readonly database: string;
}

/** The path of a script in this folder. */
export function script(name: string): string {
  return fileURLToPath(new URL(`${name}.lua`, import.meta.url));
}

function sysbench({ port, database }: Target, args: readonly string[]): Promise<string> {
  const connection = [
    "--mysql-host=127.0.0.1",
    `--mysql-port=${port}`,
    `--mysql-user=${USER}`,
    `--mysql-db=${database}`,
  ];
  return runChild("sysbench", [...connection, ...args]);
}

/** Creates the tables of a workload. */
export async function prepare(target: Target, workload: readonly string[]): Promise<void> {
  await sysbench(target, [...workload, "prepare"]);
}

/** Creates sysbench's own table, `sbtest1`. */
export function prepareTable(target: Target): Promise<void> {
  return prepare(target, ["oltp_read_only", `--table-size=${ROWS}`]);
}

/** The options of a workload that comes with sysbench. */
export function builtIn(name: string): string[] {
  return [name, `--table-size=${ROWS}`, "--skip-trx=on"];
}

/** The options of a workload that reads each of `count` rows of `item` once, and then ends. */
export function newIds(firstId: number, count: number): string[] {
  return [script("new-ids"), `--first-id=${firstId}`, `--reads=${count}`];
}

export async function queriesPerSecond(target: Target, workload: readonly string[]): Promise<number> {
  const load = [`--threads=${THREADS}`, `--time=${SECONDS}`, "--rand-type=special", "--mysql-ignore-errors=0"];
  const report = await sysbench(target, [...workload, ...load, "run"]);
  const rate = /queries: +\d+ +\(([\d.]+) per sec/.exec(report)?.[1];
  if (!rate) throw new Error(`sysbench reported no rate:\n${report}`);
  return Number(rate);
}

/** Runs a workload whose options say when it ends. An operation that deadlocks is tried again, and counts once. */
export async function play(
  target: Target,
  workload: readonly string[],
): Promise<{ operations: number; seconds: number }> {
  const report = await sysbench(target, [...workload, `--threads=${THREADS}`, "run"]);
  const [, seconds, operations] = /total time: +([\d.]+)s\s+total number of events: +(\d+)/.exec(report) ?? [];
  if (!Number(operations)) throw new Error(`sysbench reported no operations:\n${report}`);
  return { operations: Number(operations), seconds: Number(seconds) };
}
