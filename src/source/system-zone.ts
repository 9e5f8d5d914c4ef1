import type { Session } from "../drivers/mysql/session.ts";

/** Just under a day, so that the samples also go round the hours at which clocks are changed. */
const STEP_HOURS = 23;
/** Three digits of this base number the samples, which reach from 1970 to 2034. Older servers convert nothing past 2038. */
const BASE = 29;
const DIGITS = `(${Array.from({ length: BASE }, (_, digit) => `SELECT ${digit} AS n`).join(" UNION ALL ")})`;
const INSTANT = `TIMESTAMP '1970-01-02 00:00:00' + INTERVAL ${STEP_HOURS} * ((a.n * ${BASE} + b.n) * ${BASE} + c.n) HOUR`;
const CHECKSUM_SQL = `SELECT SUM(CRC32(TO_SECONDS(CONVERT_TZ(${INSTANT}, '+00:00', 'SYSTEM')))) AS checksum
  FROM ${DIGITS} a, ${DIGITS} b, ${DIGITS} c`;

/**
 * Tells one zone of MySQL's operating system from another, by a checksum of its local times. MySQL knows the zone only
 * by an abbreviation, which changes with the season and which several zones share.
 */
export async function readSystemZone(session: Session): Promise<number> {
  return Number((await session.one<{ checksum: string }>(CHECKSUM_SQL)).checksum);
}
