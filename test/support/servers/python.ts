import { buildOnce } from "./cache-folder.ts";
import { runChild } from "./child.ts";
import { MissingProgramError, onPath } from "./programs.ts";

/** Debian's redis-py is too old to have a client-side cache. */
export const REDIS_PY = "redis==8.1.0";

/** Takes the first Python on PATH that has the modules, since Debian's packages are only for Debian's own. */
export async function findPython(modules: readonly string[]): Promise<string> {
  for (const program of onPath("python3")) {
    const hasModules = await runChild(program, ["-c", `import ${modules.join(", ")}`]).then(
      () => true,
      () => false,
    );
    if (hasModules) return program;
  }
  throw new MissingProgramError(`No python3 on PATH has ${modules.join(", ")}.
  Debian  sudo apt install python3-django python3-mysqldb python3-pymysql python3-cryptography python3-pip python3-redis python3-sqlalchemy
  Others  pip install django mysqlclient "pymysql[rsa]" redis sqlalchemy`);
}

/** A PYTHONPATH with a package, given as name==version, which pip fetches on first use. */
export function pythonPath(requirement: string): Promise<string> {
  return buildOnce(`pip-${requirement.replace("==", "-")}`, async (path) =>
    runChild(await findPython(["pip"]), ["-m", "pip", "install", "--quiet", "--target", path, requirement]),
  );
}
