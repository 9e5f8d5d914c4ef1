// One client, run twice: through the listener, and straight to MySQL.

import { expect, onTestFinished } from "vitest";
import { makeAuthority, makeCertificate } from "../../support/certificates.ts";
import { tempDir } from "../../support/servers/temp-dir.ts";
import { type Account, createAccount, SQL_LISTENER, sqlPort } from "../../support/sql-listener.ts";
import type { Application, Stack } from "../../support/stack.ts";
import { type CommandLine, type Peer, type ReadVerb, startPeer, type Verb } from "./peer.ts";

export const SHOP: Application = {
  schema: `
    CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20), note TEXT, big BIGINT, price DECIMAL(10, 2), weight DOUBLE,
      photo BLOB, made DATETIME(6), seen TIMESTAMP NULL, missing INT);
    INSERT INTO item VALUES
      (1, 'Noodles', 'é 面 🍜', 9007199254740993, 12.50, 0.1, X'00FBFEFF', '2024-02-29 23:59:59.123456', '2024-03-01 12:00:00', NULL),
      (2, 'Rice', '', -1, 0, -1e300, '', '1999-01-01', '2001-01-01', 7)`,
  caches: [],
};

export interface Client {
  readonly name: string;
  readonly launch: () => Promise<CommandLine>;
  /** Set if it has MySQL prepare its statements. */
  readonly prepares?: "once" | "each time";
  /** Whether the listener has a certificate in `sql.tls`. */
  readonly tls?: boolean;
  readonly readOnlyTransactions?: boolean;
}

const MAX_WARMING_READS = 500;

async function listenerTls() {
  const dir = tempDir("sql-clients");
  onTestFinished(dir.remove);
  return makeCertificate(dir.path, "server", "IP:127.0.0.1", await makeAuthority(dir.path, "ca"));
}

/** Starts the client twice. Each has its own account, so that the login through the listener is the account's first. */
export async function startPeers(stack: Stack, mysqlPort: number, { launch, tls, readOnlyTransactions }: Client) {
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const [account, other] = [await createAccount(stack), await createAccount(stack, "other")];
  const sql = { ...SQL_LISTENER, readOnlyTransactions, ...(tls && { tls: await listenerTls() }) };
  const proxy = await stack.embed({ sql, maxStaleness: "10m" });
  const command = await launch();
  const listenerPort = await sqlPort(proxy);
  const start = (port: number, as: Account): Peer => {
    const peer = startPeer(command, port, as);
    onTestFinished(async () => {
      await peer.stop();
    });
    return peer;
  };
  const startThrough = () => start(listenerPort, account);
  const [through, straight] = [startThrough(), start(mysqlPort, other)];

  // The relay before MySQL cannot read the statements of a client that uses TLS, so MySQL itself is asked.
  const tableLocks = async () => {
    const [item] = await stack.sql(
      `SELECT COUNT_STAR AS count FROM performance_schema.table_lock_waits_summary_by_table
        WHERE OBJECT_SCHEMA = ? AND OBJECT_NAME = 'item'`,
      [stack.name],
    );
    return Number(item?.count ?? 0);
  };
  /** A hit is a read for which MySQL did not open the table. */
  const observe = async (peer: Peer, verb: Verb, id: number, text?: string) => {
    const before = await tableLocks();
    const reply = await peer.ask(verb, id, text);
    return { hit: (await tableLocks()) === before, reply };
  };
  /** Asks both, and insists on the same reply. */
  const compare = async (verb: Verb, id: number, text?: string) => {
    const outcome = await observe(through, verb, id, text);
    expect(outcome.reply, `${verb} ${id}`).toBe(await straight.ask(verb, id, text));
    return outcome;
  };
  /** A wrong reply ends the wait, since only the lack of a hit is worth another try. */
  const untilHit = async (what: string, read: () => Promise<{ hit: boolean; reply: string }>) => {
    for (let reads = 0; reads < MAX_WARMING_READS; reads++) {
      const outcome = await read();
      if (outcome.hit) return outcome;
      await proxy.caughtUp();
    }
    throw new Error(`No hit for ${what}: ${(await proxy.get("/v1/queries")).text}`);
  };
  const warm = (verb: ReadVerb, id: number) => untilHit(`${verb} ${id}`, () => compare(verb, id));
  return { proxy, account, through, straight, startThrough, observe, compare, untilHit, warm };
}
