import { existsSync, readFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { type DatabasePorts, type Site, serveSite } from "../php-sites/site.ts";
import type { Visit } from "../php-sites/visit.ts";
import { runChild } from "../servers/child.ts";
import { LOOPBACK } from "../servers/free-port.ts";
import { PHP } from "../servers/php.ts";
import { findProgram, MissingProgramError } from "../servers/programs.ts";
import { tempDir } from "../servers/temp-dir.ts";
import type { Account } from "../sql-listener.ts";

const PACKAGE = "/usr/share/mediawiki";
export const ADMIN = { name: "Admin", password: "a long test password" };

export interface WikiSite extends Site {
  /** Empties the job queue, as the job runner of Debian's package does. It connects to the listener unless given a port. */
  readonly runJobs: (databasePort?: number) => Promise<unknown>;
}

/** Installs Debian's MediaWiki through the listener, with the installer's defaults, and serves it. */
export async function startSite(account: Account, ports: DatabasePorts): Promise<WikiSite> {
  if (!existsSync(PACKAGE))
    throw new MissingProgramError(`MediaWiki was not found in ${PACKAGE}.\n  Debian  sudo apt install mediawiki`);
  const php = await findProgram(PHP);
  const scriptPath = (name: string): string => join(PACKAGE, "maintenance", name);
  const dir = tempDir("mediawiki");
  await runChild(php, [
    scriptPath("install.php"),
    `--confpath=${dir.path}`,
    `--dbserver=${LOOPBACK}:${ports.listener}`,
    `--dbname=${account.database}`,
    `--dbuser=${account.user}`,
    `--dbpass=${account.password}`,
    `--server=http://${LOOPBACK}`,
    "--scriptpath=",
    `--pass=${ADMIN.password}`,
    "Noodles",
    ADMIN.name,
  ]);
  const settings = join(dir.path, "settings.php");
  await cp(new URL("settings.php", import.meta.url), settings);

  const site = await serveSite(PACKAGE, account, ports, { MW_CONFIG_FILE: settings });
  return {
    ...site,
    through: toTheEnd(site.through),
    straight: toTheEnd(site.straight),
    errors: () => [...site.errors(), ...linesOf(join(dir.path, "errors.log"))],
    runJobs: (databasePort = ports.listener) =>
      runChild("env", [`DB_HOST=${LOOPBACK}:${databasePort}`, php, scriptPath("runJobs.php"), `--conf=${settings}`]),
    stop: () => site.stop().then(dir.remove),
  };
}

/**
 * MediaWiki goes on writing after it has sent a page. PHP's server takes one request at a time, so that work is over once
 * the server has sent a static file too.
 */
function toTheEnd(visit: Visit): Visit {
  return async (path, options) => {
    const page = await visit(path, options);
    await visit("/composer.json");
    return page;
  };
}

function linesOf(log: string): string[] {
  return existsSync(log) ? readFileSync(log, "utf8").trimEnd().split("\n") : [];
}
