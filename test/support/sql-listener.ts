import { type Connection, type ConnectionOptions, createConnection } from "mysql2/promise";
import { onTestFinished } from "vitest";
import type { Running } from "./cachetail.ts";
import { LOOPBACK } from "./servers/free-port.ts";
import type { Stack } from "./stack.ts";

/** The `sql` section that gives a cachetail the MySQL listener as users get it, on a free port. */
export const DEFAULT_SQL_LISTENER = { listen: `${LOOPBACK}:0` };

/** The same for tests that expect certain hits. Whether a shape pays depends on times, and so on the machine's load. */
export const SQL_LISTENER = { ...DEFAULT_SQL_LISTENER, stepAside: false };

export interface Account {
  readonly user: string;
  readonly password: string;
  readonly database: string;
}

/** Creates an account that may do anything in the stack's database, as an application's would. */
export async function createAccount(stack: Stack, suffix = "app"): Promise<Account> {
  const account = { user: `${stack.name}_${suffix}`, password: `${stack.password}-${suffix}`, database: stack.name };
  await stack.sql(`CREATE USER ${account.user} IDENTIFIED BY '${account.password}';
    GRANT ALL ON ${stack.name}.* TO ${account.user}`);
  return account;
}

export async function sqlPort(cachetail: Running): Promise<number> {
  const { sql } = await cachetail.logged("listening");
  if (typeof sql !== "string")
    throw new Error("This cachetail has no MySQL listener. Start it with { sql: SQL_LISTENER }.");
  return Number(sql.split(":").at(-1));
}

/** Opens a mysql2 connection to a cachetail's MySQL listener, or to a port. It is closed when the test ends. */
export async function connectThrough(to: Running | number, options: ConnectionOptions): Promise<Connection> {
  const port = typeof to === "number" ? to : await sqlPort(to);
  const connection = await createConnection({ host: LOOPBACK, port, allowPublicKeyRetrieval: true, ...options });
  // Tests break connections on purpose, and a statement that fails reports its own error.
  connection.on("error", () => {});
  onTestFinished(() => connection.destroy());
  return connection;
}
