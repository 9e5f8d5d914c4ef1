import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { buildOnce } from "./cache-folder.ts";
import { runChild } from "./child.ts";
import type { FlavorSpec } from "./mysql-flavors.ts";
import { findProgram, MissingProgramError, onPath } from "./programs.ts";

/** Small and quick rather than safe from a power cut. `--no-defaults` has to come first. */
export function storageArgs(spec: FlavorSpec, program: string, datadir: string): string[] {
  // conda-forge's 5.7 looks for its messages in the wrong folder, and without them never says that it is ready.
  const messages = join(program, "../../share/mysql");
  return [
    "--no-defaults",
    `--datadir=${datadir}`,
    ...(process.getuid?.() === 0 ? ["--user=root"] : []),
    "--innodb-buffer-pool-size=32M",
    "--innodb-doublewrite=OFF",
    "--innodb-use-native-aio=0",
    ...(spec.flavor === "5.7" && existsSync(messages) ? [`--lc-messages-dir=${messages}`] : []),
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
    if (spec.flavor === "mariadb") await initialiseMariadb(spec, program, path);
    else await runChild(program, [...storageArgs(spec, program, path), "--initialize-insecure", "--skip-log-bin"]);
    // Without this file each copy makes up a server_uuid of its own.
    await rm(join(path, "auto.cnf"), { force: true });
  });
}

async function initialiseMariadb(spec: FlavorSpec, program: string, path: string): Promise<void> {
  const [installDb] = onPath("mariadb-install-db");
  if (installDb === undefined) {
    throw new MissingProgramError(`mariadb-install-db was not found on PATH.\n${spec.program.advice}`);
  }
  await runChild(installDb, [
    ...storageArgs(spec, program, path),
    "--auth-root-authentication-method=normal",
    "--skip-test-db",
  ]);
}
