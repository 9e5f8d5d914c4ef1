import { existsSync } from "node:fs";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { type DatabasePorts, type Site, serveSite } from "../php-sites/site.ts";
import { MissingProgramError } from "../servers/programs.ts";
import { tempDir } from "../servers/temp-dir.ts";
import type { Account } from "../sql-listener.ts";

const PACKAGE = "/usr/share/wordpress";
const THEME = "wp-content/themes/twentytwentythree";

/** Serves a copy of Debian's WordPress, whose own wp-config.php reads only from /etc. It is not installed yet. */
export async function startSite(account: Account, ports: DatabasePorts): Promise<Site> {
  if (!existsSync(join(PACKAGE, THEME)))
    throw new MissingProgramError(
      `WordPress and its theme were not found in ${PACKAGE}.\n  Debian  sudo apt install wordpress wordpress-theme-twentytwentythree`,
    );
  const dir = tempDir("wordpress");
  await cp(PACKAGE, dir.path, { recursive: true, dereference: true });
  await cp(new URL("wp-config.php", import.meta.url), join(dir.path, "wp-config.php"));
  await cp(new URL("offline.php", import.meta.url), join(dir.path, "wp-content/mu-plugins/offline.php"));

  const site = await serveSite(dir.path, account, ports);
  return { ...site, stop: () => site.stop().then(dir.remove) };
}
