import { pristineData } from "./servers/mysql-data.ts";
import { flavorSpec } from "./servers/mysql-flavors.ts";
import { findProgram, MissingProgramError } from "./servers/programs.ts";
import { REDIS } from "./servers/redis.ts";

/** Runs before any test, so that a download counts against no timeout and a missing server is reported once. */
export async function setup(): Promise<void> {
  try {
    await pristineData(flavorSpec());
    await findProgram(REDIS);
  } catch (error) {
    if (!(error instanceof MissingProgramError)) throw error;
    process.stderr.write(`${error.message}\n`);
    process.exit(1);
  }
}
