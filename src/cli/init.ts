import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseMysqlUrl, parseRedisUrl } from "../config/address.ts";
import { LiveCatalog } from "../database/catalog.ts";
import { readUniqueKeys } from "../database/unique-keys.ts";
import type { Session } from "../drivers/mysql/session.ts";
import { Plan } from "../plan/plan.ts";
import { displayName, type Table } from "../schema/table.ts";
import { MARKER_TABLE, markerGrant } from "../source/barrier.ts";
import { readServer } from "../source/head.ts";
import { quoteName } from "../sql/tokens.ts";
import { openMysql } from "./connect.ts";
import { CommandError, Exit } from "./exit.ts";
import { type CommonOptions, printable, readConfig, report } from "./shell.ts";
import {
  LISTENER_ADDRESS,
  looksSecret,
  type StarterCache,
  starterCache,
  starterFile,
  type Way,
  withoutPassword,
} from "./starter-config.ts";

const SCHEMA = fileURLToPath(new URL("../../config/schema.json", import.meta.url));
const MAX_TABLES = 200;

interface InitOptions extends CommonOptions {
  readonly way: Way;
  readonly mysql: string;
  readonly mysqlCa?: string;
  readonly redis: string;
  readonly mysqlVerify?: "name" | "authority";
  readonly tables?: readonly string[];
}

interface ChosenCaches {
  readonly caches: readonly StarterCache[];
  /** The tables that got no cache. */
  readonly skipped: readonly string[];
}

export async function initCommand(options: InitOptions): Promise<Exit> {
  const { config: file, way } = options;
  if (existsSync(file))
    throw CommandError.usage(
      file,
      "The file exists, and init overwrites nothing.",
      "Move it, or name another with -c.",
    );
  if (way === "listener" && options.tables)
    throw CommandError.usage(
      "--tables",
      "The MySQL listener has no list of tables.",
      "Leave it out. To keep a table out of the cache, list it in sql.never.",
    );
  const [url, redis] = [parseMysqlUrl(options.mysql), parseRedisUrl(options.redis)];
  if (typeof url === "string") throw CommandError.usage("--mysql", url);
  if (typeof redis === "string") throw CommandError.usage("--redis", redis);
  const verify = options.mysqlVerify;
  if (verify && options.mysqlCa === undefined)
    throw CommandError.usage("--mysql-verify", "It needs --mysql-ca.", "Give that too.");
  const ca = options.mysqlCa === undefined ? undefined : resolve(options.mysqlCa);
  const tls =
    ca === undefined
      ? undefined
      : { ca: readFileSync(ca, "utf8"), ...(verify === "authority" && { anyName: true as const }) };
  const session = await openMysql({ ...url, tls });
  try {
    const catalog = await LiveCatalog.open(session);
    const { caches, skipped }: ChosenCaches =
      way === "listener"
        ? { caches: [], skipped: [] }
        : await cachesOf(session, await chooseTables(catalog, options.tables));
    const secrets = {
      ...(url.password && { MYSQL_PASSWORD: url.password }),
      ...(redis.password && { REDIS_PASSWORD: redis.password }),
    };
    const mysql = { url: withoutPassword(options.mysql, "MYSQL_PASSWORD"), ...(ca && { tls: { ca, verify } }) };
    const redisUrl = withoutPassword(options.redis, "REDIS_PASSWORD");
    writeFileSync(file, starterFile({ way, schema: SCHEMA, mysql, redisUrl, caches }), { flag: "wx" });

    const plan = await Plan.derive(readConfig(file, secrets).caches, catalog);
    const grants = await leastGrants(
      session,
      url.database,
      way === "listener" ? [listenerRights(url.database)] : tableRights(plan),
    );
    const variables = Object.keys(secrets);
    report(options, { file, way, caches: caches.map(({ name }) => name), skipped, grants, variables }, [
      way === "listener"
        ? `Wrote ${file} with the MySQL listener on ${LISTENER_ADDRESS}.`
        : `Wrote ${file} with ${caches.length} cache(s).`,
      ...skipped.map((name) =>
        printable(
          `Left out ${name}: each unique key that it has looks secret, or is of a type that a cache's key cannot have.`,
        ),
      ),
      "",
      "To run it as a user of its own, create that user, put it in mysql.url, and give it these grants:",
      ...grants.map((grant) => printable(`  ${grant}`)),
      "",
      ...(variables.length > 0
        ? [`The file holds no password. Set ${variables.join(" and ")} in the environment.`]
        : []),
      ...nextSteps(way, file),
    ]);
    return Exit.fine;
  } finally {
    session.close();
  }
}

function nextSteps(way: Way, file: string): string[] {
  const check = `Next: cachetail check -c ${file}`;
  const run = `Then: cachetail run -c ${file}`;
  const steps: Record<Way, string[]> = {
    "app-keys": [
      `Change each key in ${file} to your application's pattern. The first run deletes every key that matches one.`,
      check,
      `Then: cachetail run -c ${file} --dry-run, which only prints the keys that each change would delete`,
      run,
    ],
    listener: [
      check,
      run,
      `Then point the application at ${LISTENER_ADDRESS}. It keeps its own MySQL user and password.`,
      `To see what is cached: cachetail queries -c ${file}`,
    ],
    served: [check, run, `Then read a row over HTTP. ${file} has the path above each cache.`],
  };
  return steps[way];
}

async function chooseTables(catalog: LiveCatalog, given: readonly string[] = ["*"]): Promise<Table[]> {
  const tables = new Set<Table>();
  for (const name of given.flatMap((list) => list.split(",")).filter(Boolean)) {
    const found = await catalog.matching({ database: catalog.database, name });
    if (found.length === 0) {
      throw CommandError.usage(
        "--tables",
        `This user can read no table ${displayName({ database: catalog.database, name })}.`,
        "Check the name, and the user's SELECT grant.",
      );
    }
    for (const table of found) if (table.name !== MARKER_TABLE) tables.add(table);
  }
  if (tables.size > MAX_TABLES)
    throw CommandError.usage("--tables", `There are more than ${MAX_TABLES} tables.`, "Choose some with --tables.");
  return [...tables];
}

async function cachesOf(session: Session, tables: readonly Table[]): Promise<ChosenCaches> {
  const caches: StarterCache[] = [];
  const skipped: string[] = [];
  for (const table of tables) {
    const keys = (await readUniqueKeys(session, table)).filter(({ columns }) =>
      columns.every((column) => column.type.kind !== "opaque" && !looksSecret(column)),
    );
    if (keys.length === 0) skipped.push(table.name);
    for (const { columns, primary } of keys)
      caches.push(
        starterCache(
          table,
          columns,
          primary,
          caches.map(({ name }) => name),
        ),
      );
  }
  if (caches.length === 0)
    throw CommandError.usage(
      "--tables",
      "No table has a unique key that a cache could use.",
      "Choose others, or write the queries by hand.",
    );
  return { caches, skipped };
}

function tableRights({ definitions }: Plan): string[] {
  const tables = new Set(
    definitions.flatMap(({ names }) => names.map((table) => quoteName(table.database, table.name))),
  );
  return [...tables].map((table) => `SELECT ON ${table}`);
}

/** A client may read any table. Views and triggers tell the listener which tables a statement reaches. */
function listenerRights(database: string): string {
  return `SELECT, SHOW VIEW, TRIGGER ON ${quoteName(database)}.*`;
}

async function leastGrants(session: Session, database: string, rights: readonly string[]): Promise<string[]> {
  const { gtids } = await readServer(session);
  const grants = ["REPLICATION SLAVE, REPLICATION CLIENT ON *.*", ...rights].map(
    (what) => `GRANT ${what} TO cachetail;`,
  );
  return gtids === undefined && !session.mariadb ? [...grants, markerGrant(database, "cachetail")] : grants;
}
