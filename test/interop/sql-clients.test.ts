// Real MySQL clients go through the listener. Each reply is compared with the one that the same program gets straight
// from MySQL.

import { expect } from "vitest";
import { runChild } from "../support/servers/child.ts";
import { findProgram, type Program } from "../support/servers/programs.ts";
import { createAccount, SQL_LISTENER, sqlPort } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";
import { go, jdbc, node, php, python, spring } from "./sql-clients/launchers.ts";
import { type Client, SHOP, startPeers } from "./sql-clients/pair.ts";
import { expectHitsAndOwnWrites, expectOneSnapshot } from "./sql-clients/scenarios.ts";

const test = stackTest(SHOP);

/** MySQL's own client. The `mysql` of Debian is MariaDB's. */
const MYSQL_CLIENT: Program = {
  title: "MySQL's command-line client",
  command: "mysql",
  version: /Ver ([89]|\d\d)\.(?!.*MariaDB)/,
  conda: { folder: "mysql-client-8.4", spec: "mysql-client=8.4" },
};

/** The peers of these can keep a transaction open between commands. */
const TRANSACTION_CLIENTS: Client[] = [
  { name: "Connector/J", launch: () => jdbc("mysql") },
  // findById runs in a READ ONLY transaction.
  { name: "Spring Data JPA", launch: spring },
  { name: "Go", launch: () => go("parseTime=true"), prepares: "each time" },
  // Go sets a level for the next transaction alone, and no variable shows that.
  { name: "Go, with a level", launch: () => go("parseTime=true", "level"), prepares: "each time" },
  // These two turn autocommit off, so every read is in a transaction.
  { name: "PyMySQL", launch: () => python("pymysql_peer.py") },
  { name: "SQLAlchemy", launch: () => python("sqlalchemy_peer.py") },
];
const CLIENTS: Client[] = [
  ...TRANSACTION_CLIENTS,
  {
    name: "Connector/J, prepared",
    launch: () => jdbc("mysql", "useServerPrepStmts=true&cachePrepStmts=true"),
    prepares: "once",
  },
  { name: "Connector/J, sql.tls", launch: () => jdbc("mysql", "sslMode=REQUIRED"), tls: true },
  { name: "Spring Data JPA, readOnlyTransactions", launch: spring, readOnlyTransactions: true },
  { name: "mysql2, query", launch: () => node("query") },
  { name: "mysql2, execute", launch: () => node("execute"), prepares: "once" },
  { name: "Go, interpolated", launch: () => go("interpolateParams=true") },
  { name: "mysqli", launch: () => php("mysqli") },
  { name: "mysqli, prepared", launch: () => php("mysqli", "prepared"), prepares: "each time" },
  { name: "mysqli, persistent", launch: () => php("mysqli", "persistent") },
  { name: "PDO", launch: () => php("pdo") },
  { name: "PDO, prepared", launch: () => php("pdo", "prepared"), prepares: "each time" },
  { name: "PDO, persistent", launch: () => php("pdo", "persistent") },
  { name: "Django", launch: () => python("django_peer.py") },
  { name: "PyMySQL, autocommit", launch: () => python("pymysql_peer.py", "autocommit") },
];

test.for(CLIENTS)("$name gets MySQL's replies, hits, and sees its own writes", (client, { stack, mysql }) =>
  expectHitsAndOwnWrites(stack, mysql.port, client),
);

test.for(TRANSACTION_CLIENTS)("$name hits in a transaction, and sees one snapshot", (client, { stack, mysql }) =>
  expectOneSnapshot(stack, mysql.port, client),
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
