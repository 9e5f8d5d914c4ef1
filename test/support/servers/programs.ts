import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { buildOnce, cacheRoot, isBuilt } from "./cache-folder.ts";
import { runChild } from "./child.ts";

export interface Program {
  readonly title: string;
  readonly command: string;
  /** Matches the `--version` of a copy on PATH that will do. */
  readonly version?: RegExp;
  readonly conda?: { readonly folder: string; readonly spec: string };
  /** Replaces the usual advice, for a program that conda-forge does not have. */
  readonly advice?: string;
}

const ADVICE = `Install micromamba, mamba or conda, and MySQL and Redis are fetched from conda-forge. Or install them yourself:
  Debian  sudo apt install redis-server, and mysql-community-server from MySQL's APT repository
          (Debian's default-mysql-server is MariaDB)
  macOS   brew install micromamba, or brew install mysql redis
  Docker  docker run -it -v "$PWD":/app -w /app condaforge/miniforge3, and in it: conda install -y nodejs`;

export const HAPROXY: Program = { title: "HAProxy", command: "haproxy", advice: "  Debian  sudo apt install haproxy" };

/** The message says what to install, and is meant to be shown without a stack. */
export class MissingProgramError extends Error {
  readonly code = "program-missing";
}

/** The path of a program: from PATH, else from conda-forge, which is fetched on first use. */
export async function findProgram(program: Program): Promise<string> {
  for (const path of onPath(program.command)) {
    if (!program.version || program.version.test(await runChild(path, ["--version"]).catch(() => ""))) return path;
  }
  const { conda } = program;
  const [installer] = ["micromamba", "mamba", "conda"].flatMap(onPath);
  const missing = new MissingProgramError(`${program.title} was not found on PATH.\n${program.advice ?? ADVICE}`);
  if (conda === undefined || (installer === undefined && !isBuilt(conda.folder))) throw missing;

  const prefix = await buildOnce(conda.folder, (path) => {
    if (installer === undefined) throw missing;
    process.stderr.write(`Fetching ${program.title} from conda-forge into ${cacheRoot()} (first run only)\n`);
    return runChild(installer, [
      "create",
      "-y",
      "-q",
      "-p",
      path,
      "--override-channels",
      "-c",
      "conda-forge",
      conda.spec,
    ]);
  });
  return join(prefix, "bin", program.command);
}

export function onPath(command: string): string[] {
  // Debian keeps servers in /usr/sbin, which an ordinary user's PATH leaves out.
  const folders = new Set([...(process.env.PATH ?? "").split(delimiter).filter(Boolean), "/usr/sbin"]);
  return [...folders].map((folder) => join(folder, command)).filter(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
