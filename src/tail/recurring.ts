import { isBadStatement, isLockWait, isTimeout } from "../drivers/mysql/errors.ts";
import { isKeyDenied } from "../drivers/redis/client.ts";
import { isAboutValue } from "../runtime/problem.ts";

/**
 * Whether a cache's lookup or step failed because of that cache's own rows, query, tables or keys. A new run would fail
 * in the same way, and hold up every other cache. After any other error, such as a lost connection, a new run is the cure.
 */
export function wouldRecur(error: unknown): boolean {
  return isAboutValue(error) || isBadStatement(error) || isTimeout(error) || isLockWait(error) || isKeyDenied(error);
}
