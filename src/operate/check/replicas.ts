import type { MysqlConfig } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import { connectorFor, withSession } from "../../drivers/mysql/connector.ts";
import type { Session } from "../../drivers/mysql/session.ts";
import { failure, messageOf, type Problem, warning } from "../../runtime/problem.ts";
import { readServer } from "../../source/head.ts";
import { hasForeignGtids } from "../../source/replicas.ts";
import { groupOf, readServerSettings } from "../../source/settings.ts";
import { readSystemZone } from "../../source/system-zone.ts";

const CHECK_TIMEOUT_MS = 10_000;

/** A replica that is down or astray is only a warning, since its fills go to the primary. */
export async function checkReplicas({ replicas }: MysqlConfig, primary: Session): Promise<Problem[]> {
  if (replicas.length === 0) return [];
  if ((await readServer(primary)).gtids === undefined) {
    return [
      failure(
        "replica-gtids",
        "mysql.replicas",
        "Only MySQL's GTIDs tell what a replica has.",
        "Set gtid_mode=ON on all servers, or remove the replicas.",
      ),
    ];
  }
  const zone = await zoneOf(primary);
  const group = groupOf(await readServerSettings(primary));
  const problems: Problem[] = [];
  for (const replica of replicas) {
    const where = addressText(replica);
    const look = async (session: Session): Promise<void> => {
      if ((await zoneOf(session)) !== zone) {
        problems.push(
          failure(
            "replica-time-zone",
            where,
            "Its time zone is not the primary's, so its rows would read otherwise.",
            "Set mysql.timeZone.",
          ),
        );
      }
      if (
        await hasForeignGtids(session, (await readServer(primary)).gtids ?? "", { server: primary.identity, group })
      ) {
        const fix = "Rebuild it, or commit its extra GTIDs on the primary as empty transactions.";
        problems.push(
          warning("replica-errant", where, "It has transactions that the primary lacks, so it gets no fills.", fix),
        );
      }
    };
    await withSession(connectorFor(replica), CHECK_TIMEOUT_MS, look).catch((error: unknown) =>
      problems.push(
        warning(
          "replica-connect",
          where,
          `Cannot use the replica: ${messageOf(error)}`,
          "Check mysql.replicas. Meanwhile the primary takes its fills.",
        ),
      ),
    );
  }
  return problems;
}

async function zoneOf(session: Session): Promise<string | number> {
  const zone = session.settings.time_zone;
  return zone === "SYSTEM" ? readSystemZone(session) : zone;
}
