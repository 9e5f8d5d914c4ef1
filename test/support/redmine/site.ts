import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { cp, mkdir, writeFile } from "node:fs/promises";
import { join, relative } from "node:path";
import type { DatabasePorts, Site } from "../php-sites/site.ts";
import { visitor } from "../php-sites/visit.ts";
import { type Child, startChild } from "../servers/child.ts";
import { freePort, LOOPBACK } from "../servers/free-port.ts";
import { findProgram, MissingProgramError, type Program } from "../servers/programs.ts";
import { tempDir } from "../servers/temp-dir.ts";
import type { Account } from "../sql-listener.ts";

const PACKAGE = "/usr/share/redmine";
/** dpkg has this file for as long as the package is installed. */
const MYSQL_PACKAGE = "/var/lib/dpkg/info/redmine-mysql.list";
const ADVICE = "  Debian  sudo apt install --no-install-recommends redmine redmine-mysql dbconfig-no-thanks";
const RUBY: Program = { title: "Ruby", command: "ruby", advice: ADVICE };
/** These link to the settings and files of the machine's own Redmine. */
const NOT_COPIED = ["instances", "Gemfile.lock", "config/database.yml"];

export interface RedmineSite extends Site {
  /** The admin's key for the REST API. */
  readonly apiKey: string;
}

/** Installs a copy of Debian's Redmine with two projects and 100 issues, and serves it twice with WEBrick. */
export async function startSite(account: Account, ports: DatabasePorts): Promise<RedmineSite> {
  if (!existsSync(PACKAGE) || !existsSync(MYSQL_PACKAGE))
    throw new MissingProgramError(`Redmine and its MySQL adapter were not found.\n${ADVICE}`);
  const ruby = await findProgram(RUBY);
  const dir = tempDir("redmine");
  await copyPackage(dir.path);
  const start = (script: string, databasePort: number, env: NodeJS.ProcessEnv = {}): Child =>
    startChild(ruby, [join(dir.path, script)], {
      RAILS_ENV: "production",
      REDMINE_INSTANCE: "default",
      LANG: "C.UTF-8",
      DB_PORT: String(databasePort),
      DB_NAME: account.database,
      DB_USER: account.user,
      DB_PASSWORD: account.password,
      ...env,
    });

  const installer = start("install.rb", ports.mysql);
  await installer.exited;
  const apiKey = /^[0-9a-f]{40}$/m.exec(installer.stdout())?.[0];
  if (!apiKey) throw new Error(`Redmine was not installed:\n${installer.stdout()}${installer.stderr()}`);

  // Both servers go by the first one's address, so that their pages have the same links.
  const [homePort, otherPort] = [await freePort(), await freePort()];
  const serve = async (port: number, databasePort: number) => {
    const child = start("serve.rb", databasePort, { PORT: String(port) });
    await child.printed(/HTTPServer#start/);
    return { child, visit: visitor(port, `${LOOPBACK}:${homePort}`) };
  };
  const [through, straight] = await Promise.all([serve(homePort, ports.listener), serve(otherPort, ports.mysql)]);
  const children = [through.child, straight.child];
  return {
    apiKey,
    through: through.visit,
    straight: straight.visit,
    errors: () => children.flatMap((child) => child.stderr().match(/ERROR.*/g) ?? []),
    stop: () => Promise.all(children.map((child) => child.kill())).then(dir.remove),
  };
}

async function copyPackage(root: string): Promise<void> {
  const filter = (path: string): boolean => !NOT_COPIED.includes(relative(PACKAGE, path)) && existsSync(path);
  await cp(PACKAGE, root, { recursive: true, dereference: true, filter });
  const instance = join(root, "instances/default");
  for (const folder of ["config", "log", "tmp"]) await mkdir(join(instance, folder), { recursive: true });
  await cp(new URL("database.yml", import.meta.url), join(instance, "config/database.yml"));
  await writeFile(join(instance, "config/secret_key.txt"), randomBytes(32).toString("hex"));
  for (const file of ["Gemfile.local", "install.rb", "serve.rb"])
    await cp(new URL(file, import.meta.url), join(root, file));
}
