// A peer is a small program around one real MySQL client. It reads lines of "SERIAL VERB ID TEXT", and answers each with
// "SERIAL=REPLY", where a row is written as its client decoded it.

import { startChild } from "../../support/servers/child.ts";
import { LOOPBACK } from "../../support/servers/free-port.ts";
import type { Account } from "../../support/sql-listener.ts";
import { asking } from "../ask.ts";

/** These read the item: as the client does by default, or in a REPEATABLE READ or a READ COMMITTED transaction. */
export type ReadVerb = "read" | "repeatable" | "committed";

/**
 * `rename` makes the text the item's name, and commits. `undone` does so in a READ COMMITTED transaction, reads the item,
 * and rolls back. `run` sends the text as a statement.
 *
 * Some peers also know `begin` and `rollback`. Between these, `read` and `rename` are part of one REPEATABLE READ transaction.
 */
export type Verb = ReadVerb | "rename" | "undone" | "run" | "begin" | "rollback";

/** A program and its arguments. */
export type CommandLine = readonly [string, ...string[]];

export interface Peer {
  readonly ask: (verb: Verb, id: number, text?: string) => Promise<string>;
  readonly stop: () => Promise<unknown>;
}

export function startPeer([program, ...args]: CommandLine, port: number, account: Account): Peer {
  const child = startChild(program, args, {
    DB_HOST: LOOPBACK,
    DB_PORT: String(port),
    DB_NAME: account.database,
    DB_USER: account.user,
    DB_PASSWORD: account.password,
  });
  const ask = asking(child);
  return { ask: (verb, id, text = "") => ask(verb, id, text), stop: () => child.kill() };
}
