import { createHash } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { buildOnce } from "./cache-folder.ts";
import { runChild } from "./child.ts";
import type { FlavorSpec } from "./mysql-flavors.ts";
import { findProgram, MissingProgramError, onPath } from "./programs.ts";

/** Small and quick rather than safe from a power cut. `--no-defaults` has to come first. */
export function storageArgs(spec: FlavorSpec, datadir: string): string[] {
  return [
    "--no-defaults",
    `--datadir=${datadir}`,
    ...(process.getuid?.() === 0 ? ["--user=root"] : []),
    "--innodb-buffer-pool-size=32M",
    "--innodb-doublewrite=OFF",
    "--innodb-use-native-aio=0",
    ...spec.storageArgs,
  ];
}

/** An initialised data folder to copy, because initialising takes several times as long as starting. */
export async function pristineData(spec: FlavorSpec): Promise<string> {
  const program = await findProgram(spec.program);
  const build = createHash("sha256")
    .update(await runChild(program, ["--version"]))
    .update(spec.storageArgs.join())
    .digest("hex");

  return buildOnce(`data-${spec.flavor}-${build.slice(0, 12)}`, async (path) => {
    if (spec.flavor === "mariadb") await initialiseMariadb(spec, path);
    else await runChild(program, [...storageArgs(spec, path), "--initialize-insecure", "--skip-log-bin"]);
    // Without this file each copy makes up a server_uuid of its own.
    await rm(join(path, "auto.cnf"), { force: true });
  });
}

async function initialiseMariadb(spec: FlavorSpec, path: string): Promise<void> {
  const [installDb] = onPath("mariadb-install-db");
  if (installDb === undefined) {
    throw new MissingProgramError(`mariadb-install-db was not found on PATH.\n${spec.program.advice}`);
  }
  await runChild(installDb, [...storageArgs(spec, path), "--auth-root-authentication-method=normal", "--skip-test-db"]);
}
