import { startChild } from "../servers/child.ts";
import { freePort, LOOPBACK } from "../servers/free-port.ts";
import { PHP } from "../servers/php.ts";
import { findProgram } from "../servers/programs.ts";
import type { Account } from "../sql-listener.ts";
import { type Visit, visitor } from "./visit.ts";

const PHP_SETTINGS = [
  // Whatever the application tries, PHP can neither send mail nor open a URL.
  "disable_functions=mail,fsockopen,stream_socket_client,curl_exec,curl_multi_exec",
  "allow_url_fopen=0",
  // Otherwise files that have just been copied are compiled for each request.
  "opcache.file_update_protection=0",
];

export interface DatabasePorts {
  readonly listener: number;
  readonly mysql: number;
}

/** One PHP application on one database, behind two web servers. */
export interface Site {
  /** Its PHP connects to the MySQL listener. */
  readonly through: Visit;
  /** Its PHP connects to MySQL. */
  readonly straight: Visit;
  /** What PHP has logged about failed statements and fatal errors. */
  readonly errors: () => string[];
  readonly stop: () => Promise<void>;
}

/** Serves a folder twice with PHP's built-in server. The application finds its database and its address in `env`. */
export async function serveSite(
  root: string,
  account: Account,
  ports: DatabasePorts,
  env: NodeJS.ProcessEnv = {},
): Promise<Site> {
  const php = await findProgram(PHP);
  // Both servers go by the first one's address, so that their pages have the same links.
  const homePort = await freePort();
  const host = `${LOOPBACK}:${homePort}`;
  const serve = async (port: number, databasePort: number) => {
    const settings = PHP_SETTINGS.flatMap((setting) => ["-d", setting]);
    const child = startChild(php, [...settings, "-S", `${LOOPBACK}:${port}`, "-t", root], {
      DB_HOST: `${LOOPBACK}:${databasePort}`,
      DB_NAME: account.database,
      DB_USER: account.user,
      DB_PASSWORD: account.password,
      SITE_URL: `http://${host}`,
      ...env,
    });
    await child.printed(/Development Server .* started/);
    return { child, visit: visitor(port, host) };
  };
  const through = await serve(homePort, ports.listener);
  const straight = await serve(await freePort(), ports.mysql);
  const children = [through.child, straight.child];

  return {
    through: through.visit,
    straight: straight.visit,
    errors: () => children.flatMap((child) => child.stderr().match(/(database error|Fatal error|mysqli_).*/g) ?? []),
    async stop() {
      await Promise.all(children.map((child) => child.kill()));
    },
  };
}
