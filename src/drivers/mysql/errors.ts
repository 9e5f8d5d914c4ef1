// Tells apart the ways in which a statement can fail.

/** The server's limit, the one for each user, and this user's own. */
const TOO_MANY_CONNECTIONS = [1040, 1203, 1226];
/** A wrong password, a host that is refused, an expired password, and a locked account. */
const BAD_LOGIN = [1045, 1130, 1820, 1862, 3118, 4151];
/** MySQL's `max_execution_time`, and MariaDB's `max_statement_time`. */
const STATEMENT_TIMEOUTS = [3024, 1969];
const LOCK_WAIT = 1205;
/** Shutdown, interrupted, connection killed, idle for too long, and a lock wait. */
const TRANSIENT = [1053, 1317, 1927, 4031, LOCK_WAIT];
/** The statement needs a global privilege that the user lacks. */
export const PRIVILEGE_MISSING = 1227;

/** The refusals whose text names only accounts, parts of the schema, limits, or words of the statement itself. */
const QUOTES_NO_VALUE = [
  [1044, 1142, 1143, 1370, PRIVILEGE_MISSING], // grants
  [1046, 1049, 1052, 1054, 1060, 1146, 1176, 1305, 1356, 1449], // names
  [1055, 1064, 1140, 1242, 1267, 1270, 1271], // syntax, grouping, subqueries and collations
  [1038, 1104, 1213, 1461, ...STATEMENT_TIMEOUTS], // limits and deadlocks
].flat();

/** MySQL gave no answer in time, so the connection was closed. */
export class QueryTimeout extends Error {}

/** MySQL's number for the error, or 0 if it has none. */
export function errnoOf(error: unknown): number {
  return (error as { errno?: number } | undefined)?.errno ?? 0;
}

/** Whether MySQL answered with an error, as opposed to a connection that failed. */
export function isRefusal(error: unknown): error is Error & { errno: number } {
  const { sqlState } = error as { sqlState?: string };
  return Boolean(sqlState) && !sqlState?.startsWith("08") && !TRANSIENT.includes(errnoOf(error));
}

/** Whether the statement itself is at fault, so that it would be refused again. A timeout or a failed login can pass. */
export function isBadStatement(error: unknown): boolean {
  return isRefusal(error) && !isTimeout(error) && !isTooManyConnections(error) && !BAD_LOGIN.includes(error.errno);
}

/** Whether a statement ran out of time, on the server or here. */
export function isTimeout(error: unknown): boolean {
  return error instanceof QueryTimeout || STATEMENT_TIMEOUTS.includes(errnoOf(error));
}

/** Whether a statement gave up waiting for a lock on a table. Its connection is still good. */
export function isLockWait(error: unknown): boolean {
  return errnoOf(error) === LOCK_WAIT;
}

export function isTooManyConnections(error: unknown): boolean {
  return TOO_MANY_CONNECTIONS.includes(errnoOf(error));
}

/**
 * The same error, with its code in place of a text that may quote a row or a parameter, as "Incorrect DATE value: 'abc'"
 * does. Errors end up in logs.
 */
export function withoutValues(error: unknown): unknown {
  if (!isRefusal(error) || QUOTES_NO_VALUE.includes(error.errno)) return error;
  const { errno, code, sqlState } = error as typeof error & { code?: string; sqlState: string };
  const message = `MySQL gave error ${errno} (${code ?? sqlState}), whose text is left out because it may quote a row`;
  return Object.assign(new Error(message), { errno, code, sqlState });
}

/** The errors that a connection reported. mysql2 gives them no common class or field. */
const connectionErrors = new WeakSet<object>();

export function markAsFromMysql(error: unknown): unknown {
  if (error instanceof Error) connectionErrors.add(error);
  return error;
}

/** Whether the error comes from the network or from MySQL, and not from a fault in cachetail. */
export function isFromMysql(error: unknown): boolean {
  return error instanceof Error && connectionErrors.has(error);
}

/** Whether MySQL could not be reached or could not answer for now, so that any other statement might have failed too. */
export function isOutage(error: unknown): boolean {
  return error instanceof QueryTimeout || (isFromMysql(error) && !isBadStatement(error));
}
