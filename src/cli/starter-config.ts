// Writes the text of the first config file, for `cachetail init`.
import { stringify } from "yaml";
import type { Column, Table } from "../schema/table.ts";
import { quoteName } from "../sql/tokens.ts";

/** This leaves room within the limit on a cache's name for the number that makes it unique. */
const MAX_NAME_LENGTH = 90;
const SECRET =
  /pass(word|wd|phrase|code)|pwd|secret|credential|token(_|$)|(api|private|access|auth|activation|session|encryption)_?key|(^|_)(pass|pin|salt|t?otp|ssn|cvv|cvc|card_(no|number))(_|$)/i;

/** How an application uses cachetail: with its own Redis keys, through the MySQL listener, or by reading served caches. */
export type Way = "app-keys" | "listener" | "served";

export const LISTENER_ADDRESS = "127.0.0.1:7406";

export interface StarterCache {
  readonly name: string;
  readonly key: string;
  readonly query: string;
  readonly params: readonly string[];
  /** The table's name, as SQL quotes it. */
  readonly table: string;
  /** The column of each parameter, in the order of `params`. */
  readonly keyColumns: readonly string[];
  /** The columns that the query leaves out. */
  readonly secrets: readonly string[];
}

/** Goes by the words of its name, as in `password_hash`, `apiKey` and `userpwd`. */
export function looksSecret({ name }: Column): boolean {
  const words = name.replace(/(?<=[a-z0-9])(?=[A-Z])/g, "_").replace(/[^a-z]+/gi, "_");
  return SECRET.test(words);
}

/** Makes a cache that reads one row by the columns of a unique key. `taken` are the names that other caches have. */
export function starterCache(
  table: Table,
  columns: readonly Column[],
  primary: boolean,
  taken: readonly string[],
): StarterCache {
  const params: string[] = [];
  for (const { name } of columns) {
    // A parameter's name has only letters, digits and underscores, and does not start with a digit.
    const validName = name.replace(/[^\p{L}\p{N}_]/gu, "_").replace(/^(?=\p{N})/u, "_");
    params.push(uniqueName(validName, params));
  }
  const title = primary ? table.name : `${table.name}-by-${params.join("-")}`;
  const name = uniqueName(title.replace(/[^\p{L}\p{N}_-]/gu, "_").slice(0, MAX_NAME_LENGTH), taken);
  const where = columns.map((column, index) => `${quoteName(column.name)} = :${params[index]}`).join(" AND ");
  const shown = table.columns.filter((column) => !looksSecret(column));
  return {
    name,
    key: ["cache", name, ...params.map((param) => `{${param}}`)].join(":"),
    query: `SELECT ${shown.map((column) => quoteName(column.name)).join(", ")} FROM ${quoteName(table.name)} WHERE ${where}`,
    params,
    table: quoteName(table.name),
    keyColumns: columns.map((column) => column.name),
    secrets: table.columns.filter(looksSecret).map((column) => column.name),
  };
}

function uniqueName(name: string, taken: readonly string[]): string {
  let free = name;
  for (let number = 2; taken.includes(free); number++) free = `${name}${number}`;
  return free;
}

/** Returns the URL with a reference to an environment variable in place of its password. */
export function withoutPassword(url: string, variable: string): string {
  return url.trim().replace(/^(\w+:\/\/[^:]*):.+@/s, (_, start: string) => `${start}:\${${variable}}@`);
}

export function starterFile(parts: {
  way: Way;
  schema: string;
  mysql: object;
  redisUrl: string;
  caches: readonly StarterCache[];
}): string {
  return `# yaml-language-server: $schema=${parts.schema}
${stringify({ mysql: parts.mysql, redis: { url: parts.redisUrl } }, { lineWidth: 0 })}http:
  listen: 127.0.0.1:7480 # Any address but loopback needs a token.

${SECTION_OF_WAY[parts.way](parts.caches)}`;
}

const SECTION_OF_WAY: Record<Way, (caches: readonly StarterCache[]) => string> = {
  "app-keys": appKeysSection,
  listener: listenerSection,
  served: servedSection,
};

function appKeysSection(caches: readonly StarterCache[]): string {
  return `# Keys that cachetail must never touch, such as sessions and counters. A * is any text.
# protect: ["session:*"]

# Change each key to the pattern that your application uses, and remove the caches that it does not have.
# cachetail deletes a key when its row changes. At its first start it deletes every key that matches.
caches:
${caches.map(appOwnedItem).join("\n")}`;
}

/** It has a watch and no query, since the application's value may hold any column, even one that looks secret. */
function appOwnedItem({ name, key, table, params, keyColumns }: StarterCache): string {
  const columnsOfParams = params.map((param, index) => `${quoted(param)}: ${quoted(keyColumns[index] ?? param)}`);
  return `  - name: ${quoted(name)}
    key: ${quoted(key)}
    watch:
      - table: ${quoted(table)}
        params: { ${columnsOfParams.join(", ")} } # The column of each parameter of the key.
`;
}

function listenerSection(): string {
  return `# A read sees writes through cachetail at once, and all other writes within this time.
maxStaleness: 5s

sql:
  listen: ${LISTENER_ADDRESS} # Any address but loopback needs sql.users.
  observe: false # With true, nothing is cached, and "cachetail queries" shows the hits that there would be.
`;
}

function servedSection(caches: readonly StarterCache[]): string {
  return `# No read returns a value that was overwritten longer ago than this.
maxStaleness: 5s

# What to watch is derived from each query. Take out the columns that readers must not see.
# A running cachetail takes up changes to this list by itself.
caches:
${caches.map(servedItem).join("\n")}`;
}

function servedItem({ name, key, query, params, secrets }: StarterCache): string {
  const secretNames = secrets.map((secret) => JSON.stringify(secret)).join(", ");
  const leftOut = secrets.length > 0 ? `  # Left out, since they look like secrets: ${secretNames}\n` : "";
  return `  # GET /v1/caches/${name}/${params.map((param) => `<${param}>`).join("/")}
${leftOut}  - name: ${quoted(name)}
    key: ${quoted(key)}
    query: ${quoted(query)}
`;
}

/** Quotes a text for YAML, and escapes "${" so that loading the config does not take it for a variable. */
function quoted(text: string): string {
  return JSON.stringify(text).replaceAll("${", () => "$${");
}
