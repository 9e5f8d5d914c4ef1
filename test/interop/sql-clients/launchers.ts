// The command line of each peer. What has to be fetched or compiled for one is, on first use.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildOnce } from "../../support/servers/cache-folder.ts";
import { runChild } from "../../support/servers/child.ts";
import { classPath, JAVA, SPRING_DATA_JPA } from "../../support/servers/maven.ts";
import { PHP } from "../../support/servers/php.ts";
import { findProgram, type Program } from "../../support/servers/programs.ts";
import { findPython } from "../../support/servers/python.ts";
import { QUICK_START } from "../java.ts";
import type { CommandLine } from "./peer.ts";

const GO: Program = {
  title: "Go",
  command: "go",
  conda: { folder: "go", spec: "go-nocgo>=1.24" },
  advice: "Install Go 1.24 or later. Or install micromamba, mamba or conda, and it is fetched from conda-forge.",
};
const JAVAC: Program = { ...JAVA, command: "javac" };
const NPM: Program = { title: "npm", command: "npm", advice: "It comes with Node.js." };
const MARIADB_JDBC = ["org.mariadb.jdbc:mariadb-java-client:3.5.6", "com.zaxxer:HikariCP:6.3.3"];
const MARIADB_NODE = "mariadb@3.4.5";

const source = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export function spring(): Promise<CommandLine> {
  return java("SpringPeer", SPRING_DATA_JPA, []);
}

export function jdbc(driver: "mysql" | "mariadb", options = "", timeoutSeconds = 0): Promise<CommandLine> {
  return java("JdbcPeer", driver === "mysql" ? SPRING_DATA_JPA : MARIADB_JDBC, [driver, options, `${timeoutSeconds}`]);
}

async function java(name: string, artifacts: readonly string[], args: readonly string[]): Promise<CommandLine> {
  const jars = await classPath(artifacts);
  // Spring looks for its entities among class files, so these cannot be run from their source.
  const classes = await compiled(name, [`${name}.java`], async (path) =>
    runChild(await findProgram(JAVAC), ["-proc:none", "-cp", jars, "-d", path, source(`${name}.java`)]),
  );
  const options = [QUICK_START, "-Dfile.encoding=UTF-8", "-cp", [classes, jars].join(delimiter)];
  return [await findProgram(JAVA), ...options, `peer.${name}`, ...args];
}

export async function go(options: string, ...modes: "level"[]): Promise<CommandLine> {
  const folder = await compiled("go-peer", ["go/main.go", "go/go.mod"], async (path) =>
    runChild(await findProgram(GO), ["build", "-C", source("go"), "-buildvcs=false", "-o", join(path, "peer")]),
  );
  return [join(folder, "peer"), options, ...modes];
}

export async function node(method: "query" | "execute"): Promise<CommandLine> {
  return [process.execPath, "--import", "tsx", source("mysql2-peer.ts"), method];
}

export async function mariadbNode(method: "query" | "execute", options = "", timeoutMs?: number): Promise<CommandLine> {
  const folder = await buildOnce(`npm-${MARIADB_NODE}`, async (path) =>
    runChild(await findProgram(NPM), ["install", "--prefix", path, "--ignore-scripts", "--no-audit", MARIADB_NODE]),
  );
  return [process.execPath, source("mariadb-peer.mjs"), folder, method, options, `${timeoutMs ?? ""}`];
}

export async function php(extension: "mysqli" | "pdo", ...modes: ("prepared" | "persistent")[]): Promise<CommandLine> {
  return [await findProgram(PHP), source("peer.php"), extension, ...modes];
}

export async function python(file: string, ...args: string[]): Promise<CommandLine> {
  return [await findPython(["cryptography", "django", "MySQLdb", "pymysql", "sqlalchemy"]), source(file), ...args];
}

/** A folder in the cache, which is built again when any of the files changes. */
function compiled(name: string, files: readonly string[], build: (path: string) => Promise<unknown>): Promise<string> {
  const hash = createHash("sha256");
  for (const file of files) hash.update(readFileSync(source(file)));
  return buildOnce(`${name}-${hash.digest("hex").slice(0, 12)}`, build);
}
