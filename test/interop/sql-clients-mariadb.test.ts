// MariaDB's own connectors go through the listener to a MariaDB server. With that server they use two things that MySQL
// lacks: they execute statement -1 straight after a prepare, and they send a timeout as SET STATEMENT ... FOR SELECT.
// Connector/J uses -1 only if the server offers bulk operations, which the listener does not.

import { stackTest } from "../support/stack-test.ts";
import { jdbc, mariadbNode } from "./sql-clients/launchers.ts";
import { type Client, SHOP } from "./sql-clients/pair.ts";
import { expectHitsAndOwnWrites, expectOneSnapshot } from "./sql-clients/scenarios.ts";

// The tests tell a hit by the counters in performance_schema, which MariaDB has off as installed.
const test = stackTest(SHOP, { flavor: "mariadb", args: ["--performance-schema=ON"] });

const CLIENTS: Client[] = [
  { name: "Connector/J", launch: () => jdbc("mariadb") },
  { name: "Connector/J, timeout", launch: () => jdbc("mariadb", "", 30) },
  { name: "Connector/J, prepared", launch: () => jdbc("mariadb", "useServerPrepStmts=true"), prepares: "once" },
  {
    name: "Connector/J, each prepared, timeout",
    launch: () => jdbc("mariadb", "useServerPrepStmts=true&cachePrepStmts=false", 30),
    prepares: "each time",
  },
  { name: "Connector/Node.js, query", launch: () => mariadbNode("query") },
  { name: "Connector/Node.js, query, timeout", launch: () => mariadbNode("query", "", 30_000) },
  { name: "Connector/Node.js, execute", launch: () => mariadbNode("execute"), prepares: "once" },
  // With no cache of statements, every read executes statement -1.
  {
    name: "Connector/Node.js, each prepared",
    launch: () => mariadbNode("execute", "prepareCacheLength=0"),
    prepares: "each time",
  },
];

test.for(CLIENTS)("$name gets MariaDB's replies, hits, and sees its own writes", (client, { stack, mysql }) =>
  expectHitsAndOwnWrites(stack, mysql.port, client),
);

test.for(CLIENTS)("$name hits in a transaction, and sees one snapshot", (client, { stack, mysql }) =>
  expectOneSnapshot(stack, mysql.port, client),
);
