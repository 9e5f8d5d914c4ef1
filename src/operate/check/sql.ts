import type { Config } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import { isRefusal } from "../../drivers/mysql/errors.ts";
import { type Session } from "../../drivers/mysql/session.ts";
import { type Problem, warning } from "../../runtime/problem.ts";
import type { Catalog } from "../../schema/table.ts";
import { hasFilters, readBinlogStatus } from "../../source/head.ts";
import { quoteName } from "../../sql/tokens.ts";
import { currentAccount } from "./mysql.ts";

/** What would cost the MySQL listener its hits. It relays all the same, so these are only warnings. */
export async function checkSql({ sql, mysql }: Config, session: Session, catalog: Catalog): Promise<Problem[]> {
  if (!sql) return [];
  const problems: Problem[] = [];
  const where = addressText(mysql);
  if (sql.consistency === "own-writes" && !(await catalog.sideEffects(mysql.database))) {
    const message = `The user may not see the triggers of ${mysql.database}, so each write through the MySQL listener makes the reads of all tables wait for the tailer.`;
    const grant = `GRANT SELECT, SHOW VIEW, TRIGGER ON ${quoteName(mysql.database)}.* TO ${await currentAccount(session)};`;
    problems.push(warning("sql-grant", where, message, grant));
  }
  // The check of the grants reports a refusal.
  const status = await readBinlogStatus(session).catch((error: unknown) => {
    if (!isRefusal(error)) throw error;
  });
  if (status && hasFilters(status)) {
    const message =
      "MySQL filters its binlog, so a write or a REVOKE could go unseen. The MySQL listener caches nothing.";
    const fix = "Remove binlog-do-db and binlog-ignore-db from my.cnf, and restart MySQL.";
    problems.push(warning("sql-binlog-filter", where, message, fix));
  }
  return problems;
}
