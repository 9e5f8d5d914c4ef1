import { type Body, EMPTY_BODY, toBody } from "../cache/body.ts";
import type { ServedDefinition } from "../mapping/definition.ts";
import { ResultTooLarge, selectJson } from "../mysql/json-result.ts";
import { NotPrimary, Overloaded, type Pool } from "../mysql/pool.ts";
import { type Identity, isRefusal, QueryTimeout, type Session, sameRun } from "../mysql/session.ts";
import { isWritable } from "../source/head.ts";
import { ReadError } from "./read-error.ts";

const MAX_ROWS = 100_000;
const MAX_BYTES = 16 << 20;
/** Three ways to say that a text cannot be turned into the column's character set. */
const UNCONVERTIBLE = [1267, 1270, 1271, 3988];
const STATEMENT_TIMEOUTS = [3024, 1969];

export interface Loaded {
  readonly body: Body;
  readonly empty: boolean;
  /** Whether it came from the server that the tailer follows. If not, it must not be stored. */
  readonly storable: boolean;
}

/** Runs a cache's query. `values` are canonical, in the key's order; `tailed` is the tailer's server, for a fill. */
export async function load(
  pool: Pool,
  definition: ServedDefinition,
  values: readonly string[],
  tailed?: Identity,
): Promise<Loaded> {
  try {
    return await pool.use(async (session) => {
      const storable = tailed !== undefined && sameRun(session.identity, tailed);
      // No checkpoint vouches for this answer, so the server itself must: a demoted primary has old rows.
      if (!storable && !(await isWritable(session))) {
        session.close();
        throw new NotPrimary("MySQL is read-only, so it is not the primary");
      }
      return { ...(await select(session, definition, values)), storable };
    });
  } catch (error) {
    throw toReadError(error);
  }
}

async function select(
  session: Session,
  { cache, params, select }: ServedDefinition,
  values: readonly string[],
): Promise<Omit<Loaded, "storable">> {
  const bound = select.slots.flatMap((slot) =>
    params.flatMap(({ name, type }, index) => (name === slot ? [{ type, text: values[index] ?? "" }] : [])),
  );
  const maxRows = cache.result === "row" ? 1 : MAX_ROWS;
  const rows = await selectJson(session, select.sql, bound, { maxRows, maxBytes: MAX_BYTES }).catch(
    (error: unknown) => {
      if (!(error instanceof ResultTooLarge)) throw error;
      const fix = error.limit === "rows" && maxRows === 1 ? 'Say "result: rows", or add LIMIT 1' : "Narrow the query";
      throw new ReadError("result-too-large", `${error.message}. ${fix}.`);
    },
  );
  const [first] = rows;
  if (cache.result === "rows") return { body: toBody(`[${rows.join(",")}]`), empty: first === undefined };
  return { body: first === undefined ? EMPTY_BODY : toBody(first), empty: first === undefined };
}

export function toReadError(error: unknown): ReadError {
  if (error instanceof ReadError) return error;
  if (error instanceof Overloaded) return new ReadError("overloaded", `${error.message}.`);
  const { errno = 0 } = error as { errno?: number };
  if (error instanceof QueryTimeout || STATEMENT_TIMEOUTS.includes(errno)) {
    return new ReadError("query-timeout", "The query ran past mysql.queryTimeout.", error);
  }
  if (UNCONVERTIBLE.includes(errno)) {
    return new ReadError("bad-parameter", "A parameter has characters that its column cannot hold.", error);
  }
  // Too many connections, in all and for this user, and a refused login.
  if (isRefusal(error) && ![1040, 1203, 1226, 1045].includes(errno)) {
    return new ReadError("query-failed", "MySQL refused the query. cachetail's log has the reason.", error);
  }
  return new ReadError("mysql-unavailable", "MySQL cannot be reached, or is not the primary.", error);
}
