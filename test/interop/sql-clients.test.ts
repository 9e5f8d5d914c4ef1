// Real MySQL clients go through the listener. Each reply is compared with the one that the same program gets straight
// from MySQL.

import { expect, onTestFinished } from "vitest";
import { makeAuthority, makeCertificate } from "../support/certificates.ts";
import { runChild } from "../support/servers/child.ts";
import { findProgram, type Program } from "../support/servers/programs.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { createAccount, SQL_LISTENER, sqlPort } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { go, java, node, php, python } from "./sql-clients/launchers.ts";
import { type CommandLine, type ReadVerb, startPeer, type Verb } from "./sql-clients/peer.ts";

const test = stackTest({
  schema: `
    CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20), note TEXT, big BIGINT, price DECIMAL(10, 2), weight DOUBLE,
      photo BLOB, made DATETIME(6), seen TIMESTAMP NULL, missing INT);
    INSERT INTO item VALUES
      (1, 'Noodles', 'é 面 🍜', 9007199254740993, 12.50, 0.1, X'00FBFEFF', '2024-02-29 23:59:59.123456', '2024-03-01 12:00:00', NULL),
      (2, 'Rice', '', -1, 0, -1e300, '', '1999-01-01', '2001-01-01', 7)`,
  caches: [],
});

interface Client {
  readonly name: string;
  readonly launch: () => Promise<CommandLine>;
  /** The ways of reading that can hit. */
  readonly hitsIn?: readonly [ReadVerb, ...ReadVerb[]];
  /** Set if it has MySQL prepare its statements. */
  readonly prepares?: "once" | "each time";
  /** Whether the listener has a certificate in `sql.tls`. */
  readonly tls?: boolean;
  readonly readOnlyTransactions?: boolean;
}

/** MySQL's own client. The `mysql` of Debian is MariaDB's. */
const MYSQL_CLIENT: Program = {
  title: "MySQL's command-line client",
  command: "mysql",
  version: /Ver ([89]|\d\d)\.(?!.*MariaDB)/,
  conda: { folder: "mysql-client-8.4", spec: "mysql-client=8.4" },
};
const MAX_WARMING_READS = 500;
const CLIENTS: Client[] = [
  { name: "Connector/J", launch: () => java("JdbcPeer", "") },
  {
    name: "Connector/J, prepared",
    launch: () => java("JdbcPeer", "useServerPrepStmts=true&cachePrepStmts=true"),
    prepares: "once",
  },
  { name: "Connector/J, sql.tls", launch: () => java("JdbcPeer", "sslMode=REQUIRED"), tls: true },
  // findById runs in a READ ONLY transaction.
  { name: "Spring Data JPA", launch: () => java("SpringPeer"), hitsIn: ["committed"] },
  { name: "Spring Data JPA, readOnlyTransactions", launch: () => java("SpringPeer"), readOnlyTransactions: true },
  { name: "mysql2, query", launch: () => node("query") },
  { name: "mysql2, execute", launch: () => node("execute"), prepares: "once" },
  // Go sets a level for the next transaction alone, and no variable shows that.
  { name: "Go", launch: () => go("parseTime=true"), hitsIn: ["read"], prepares: "each time" },
  { name: "Go, interpolated", launch: () => go("interpolateParams=true"), hitsIn: ["read"] },
  { name: "mysqli", launch: () => php("mysqli") },
  { name: "mysqli, prepared", launch: () => php("mysqli", "prepared"), prepares: "each time" },
  { name: "mysqli, persistent", launch: () => php("mysqli", "persistent") },
  { name: "PDO", launch: () => php("pdo") },
  { name: "PDO, prepared", launch: () => php("pdo", "prepared"), prepares: "each time" },
  { name: "PDO, persistent", launch: () => php("pdo", "persistent") },
  { name: "Django", launch: () => python("django_peer.py") },
  // With autocommit off, every read is in a transaction.
  { name: "PyMySQL", launch: () => python("pymysql_peer.py"), hitsIn: ["committed"] },
  { name: "PyMySQL, autocommit", launch: () => python("pymysql_peer.py", "autocommit") },
];

async function listenerTls() {
  const dir = tempDir("sql-clients");
  onTestFinished(dir.remove);
  return makeCertificate(dir.path, "server", "IP:127.0.0.1", await makeAuthority(dir.path, "ca"));
}

/** Starts the client twice. Each has its own account, so that the login through the listener is the account's first. */
async function startPeers(stack: Stack, mysqlPort: number, { launch, tls, readOnlyTransactions }: Client) {
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const [account, other] = [await createAccount(stack), await createAccount(stack, "other")];
  const sql = { ...SQL_LISTENER, readOnlyTransactions, ...(tls && { tls: await listenerTls() }) };
  const proxy = await stack.embed({ sql, maxStaleness: "10m" });
  const command = await launch();
  const [through, straight] = [startPeer(command, await sqlPort(proxy), account), startPeer(command, mysqlPort, other)];
  onTestFinished(async () => {
    await Promise.all([through.stop(), straight.stop()]);
  });

  // The relay before MySQL cannot read the statements of a client that uses TLS, so MySQL itself is asked.
  const tableLocks = async () => {
    const [item] = await stack.sql(
      `SELECT COUNT_STAR AS count FROM performance_schema.table_lock_waits_summary_by_table
        WHERE OBJECT_SCHEMA = ? AND OBJECT_NAME = 'item'`,
      [stack.name],
    );
    return Number(item?.count ?? 0);
  };
  /** Asks both, and insists on the same reply. A hit is a read for which MySQL did not open the table. */
  const compare = async (verb: Verb, id: number, text?: string) => {
    const before = await tableLocks();
    const reply = await through.ask(verb, id, text);
    const hit = (await tableLocks()) === before;
    expect(reply, `${verb} ${id}`).toBe(await straight.ask(verb, id, text));
    return { hit, reply };
  };
  const warm = async (verb: ReadVerb, id: number) => {
    // A wrong reply ends the wait, since only the lack of a hit is worth another try.
    for (let reads = 0; reads < MAX_WARMING_READS; reads++) {
      if ((await compare(verb, id)).hit) return;
      await proxy.caughtUp();
    }
    throw new Error(`No hit for ${verb} ${id}: ${(await proxy.get("/v1/queries")).text}`);
  };
  return { proxy, account, through, straight, compare, warm };
}

const hitWith = (name: string) => ({ hit: true, reply: expect.stringContaining(name) });
const missWith = (name: string) => ({ hit: false, reply: expect.stringContaining(name) });

test.for(CLIENTS.map((client) => [client.name, client] as const))(
  "%s gets MySQL's replies, hits where it may, and sees its own writes",
  async ([, client], { stack, mysql }) => {
    const { proxy, account, through, straight, compare, warm } = await startPeers(stack, mysql.port, client);
    const hitsIn = client.hitsIn ?? ["read", "committed"];
    const [cached] = hitsIn;
    // There is no item 3.
    for (const id of [1, 2, 3]) await warm(cached, id);
    for (const verb of ["read", "repeatable", "committed", "read"] as const)
      expect(await compare(verb, 1), verb).toEqual(hitsIn.includes(verb) ? hitWith("Noodles") : missWith("Noodles"));
    const [prepared] = await stack.sql<{ count: number }>(
      `SELECT COUNT_STAR AS count FROM performance_schema.events_statements_summary_by_user_by_event_name
        WHERE USER = ? AND EVENT_NAME = 'statement/com/Prepare'`,
      [account.user],
    );
    expect(Number(prepared?.count) > 0, "MySQL prepared its statements").toBe(client.prepares !== undefined);

    // From here on, only the listener itself can know of a write.
    const thaw = stack.relay.freezeBinlog();
    expect(await compare("undone", 1, "Draft")).toEqual(missWith("Draft"));
    expect(await compare(cached, 1)).toEqual(hitWith("Noodles"));
    await through.ask("rename", 1, "Ramen");
    expect(await compare(cached, 1)).toEqual(missWith("Ramen"));

    thaw();
    await proxy.caughtUp();
    expect(await compare(cached, 2), "another row's entry is kept").toEqual(hitWith("Rice"));
    await warm(cached, 1);
    await straight.ask("rename", 1, "Udon");
    await proxy.caughtUp();
    expect(await compare(cached, 1)).toEqual(missWith("Udon"));

    // The zone changes how a TIMESTAMP reads, for a client that keeps its session.
    await warm(cached, 1);
    await compare("run", 0, "SET time_zone = '+05:45'");
    await compare(cached, 1);
    // A statement that was prepared under other settings goes to MySQL from then on.
    if (client.prepares === "once") expect(await compare(cached, 1)).toEqual(missWith("Udon"));
    else await warm(cached, 1);
  },
);

test.for([
  ["mysqli", "resets"],
  ["pdo", "keeps"],
] as const)(
  "a persistent %s connection is used again, and %s its session",
  async ([extension, fate], { stack, mysql }) => {
    const client = { name: extension, launch: () => php(extension, "persistent") };
    const { through, compare, warm } = await startPeers(stack, mysql.port, client);
    const connection = await through.ask("run", 0, "SELECT CONNECTION_ID()");
    await warm("read", 1);
    const before = await compare("read", 1);

    await compare("run", 0, "SET time_zone = '+05:45'");
    const after = await compare("read", 1);
    expect(after.reply === before.reply).toBe(fate === "resets");
    expect(after.hit).toBe(fate === "resets");
    expect(await through.ask("run", 0, "SELECT CONNECTION_ID()")).toBe(connection);
  },
);

test("the mysql client logs in to a new account, and again after FLUSH PRIVILEGES", async ({ stack }) => {
  const { user, password } = await createAccount(stack);
  const port = await sqlPort(await stack.embed({ sql: SQL_LISTENER }));
  const args = ["--no-defaults", "-h127.0.0.1", `-P${port}`, `-u${user}`, `-p${password}`, "-NBe", "SELECT 'in'"];
  const logIn = async () => runChild(await findProgram(MYSQL_CLIENT), args);
  expect(await logIn()).toBe("in\n");
  await stack.sql("FLUSH PRIVILEGES");
  expect(await logIn()).toBe("in\n");
});
