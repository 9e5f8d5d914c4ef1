import { type Config, cdcFormatOf } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import type { MysqlLogin } from "../../drivers/mysql/connect-options.ts";
import { connectorFor } from "../../drivers/mysql/connector.ts";
import { isRefusal } from "../../drivers/mysql/errors.ts";
import { type Session } from "../../drivers/mysql/session.ts";
import { systemClock } from "../../runtime/clock.ts";
import { failure, messageOf, type Problem } from "../../runtime/problem.ts";
import type { TableName } from "../../schema/table.ts";
import { MARKER_TABLE, markerGrant, writeMarker } from "../../source/barrier.ts";
import { type BinlogStatus, readBinlogStatus, readServer } from "../../source/head.ts";
import { BinlogHistory } from "../../source/history.ts";
import { readReplication } from "../../source/replication.ts";
import { judgeFilters, judgeReplication, judgeSettings, readServerSettings } from "../../source/settings.ts";
import { quoteName } from "../../sql/tokens.ts";

export function cannotConnect(config: MysqlLogin, error: unknown): Problem {
  const { errno } = error as { errno?: number };
  const account = /user ('.*'@'.*?') to database/.exec(messageOf(error))?.[1];
  const fixes: Readonly<Record<number, string>> = {
    1044: `GRANT SELECT ON ${quoteName(config.database)}.* TO ${account ?? quoteName(config.user)};`,
    1045: "Correct the user and password in mysql.url. If the account requires TLS, set mysql.tls.",
    1049: "Correct the database in mysql.url.",
    3159: "Set mysql.tls.",
  };
  const general = `Check ${config.socket ? "mysql.socket" : "mysql.url"}${config.tls ? ", and that the certificate comes from mysql.tls.ca. If it names no host, as MySQL's own and Cloud SQL's may not, set mysql.tls.verify: authority" : " and that the server is running"}.`;
  return failure(
    "mysql-connect",
    addressText(config),
    `Cannot connect to MySQL: ${messageOf(error)}`,
    fixes[errno ?? 0] ?? general,
  );
}

/** The session's account, as a GRANT names it. */
export async function currentAccount(session: Session): Promise<string> {
  const { user } = await session.one<{ user: string }>("SELECT CURRENT_USER() AS user");
  const at = user.lastIndexOf("@");
  return `${quoteName(user.slice(0, at))}@${quoteName(user.slice(at + 1))}`;
}

/** The server's settings and the user's grants. `watched` are the tables whose changes must be in the binlog. */
export async function checkMysql(whole: Config, session: Session, watched: readonly TableName[]): Promise<Problem[]> {
  const { mysql: config, kafka } = whole;
  const settings = await readServerSettings(session);
  const account = await currentAccount(session);
  const problems = [
    ...judgeSettings(whole, session, settings),
    ...judgeReplication(whole, session, settings, await readReplication(session)),
  ].map(({ problem }) => problem);
  const hasGtids = settings.get("gtid_mode") === "ON";
  if (settings.get("log_bin") !== "ON") return problems;

  const databases = [config.database, ...watched.map(({ database }) => database)];
  const checkFilters = (status: BinlogStatus): void =>
    void problems.push(...judgeFilters(whole, status, databases).map(({ problem }) => problem));
  if (cdcFormatOf(whole) || (kafka?.consume && hasGtids)) {
    // These sources need no replication grant, but the filters hide changes from them too.
    await readBinlogStatus(session).then(checkFilters, (error: unknown) => {
      if (!isRefusal(error)) throw error;
    });
    return problems;
  }

  const where = addressText(config);
  const refused = async <T>(work: Promise<T>, code: string, message: string, fix: string): Promise<T | undefined> => {
    try {
      return await work;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      problems.push(failure(code, where, `${message} MySQL says: ${error.message}`, fix));
      return undefined;
    }
  };
  const grant = `GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO ${account};`;
  const status = await refused(
    readBinlogStatus(session),
    "mysql-grant",
    "The user may not ask where the binlog ends.",
    grant,
  );
  if (status) {
    if (!kafka?.consume)
      await refused(
        new BinlogHistory(connectorFor(config), systemClock).fileStamp(status.File),
        "mysql-grant",
        "The user may not read the binlog.",
        grant,
      );
    checkFilters(status);
  }
  if (!session.mariadb && !hasGtids && (await readServer(session)).writable) {
    const marker = quoteName(config.database, MARKER_TABLE);
    await refused(
      writeMarker(session),
      "mysql-marker",
      `With GTIDs off, cachetail learns that a change is committed by writing one row to a table of its own, ${marker}.`,
      `${markerGrant(config.database, account)} Or turn GTIDs on.`,
    );
  }
  return problems;
}
