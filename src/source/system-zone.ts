import { crc32 } from "node:zlib";
import type { Session } from "../drivers/mysql/session.ts";

const FIRST_YEAR = 2015;
const MONTHS = 20 * 12;

/**
 * Tells one zone of MySQL's operating system from another, by its offset in each month of twenty years. MySQL knows the
 * zone only by an abbreviation, which changes with the season and which several zones share.
 */
export async function readSystemZone(session: Session): Promise<number> {
  const localTimes = Array.from({ length: MONTHS }, (_, month) => {
    const day = new Date(Date.UTC(FIRST_YEAR, month)).toISOString().slice(0, 10);
    return `CONVERT_TZ('${day}', '+00:00', 'SYSTEM')`;
  });
  const { times } = await session.one<{ times: string }>(`SELECT CONCAT(${localTimes.join(", ")}) AS times`);
  return crc32(times);
}
