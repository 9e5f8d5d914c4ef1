import { cp } from "node:fs/promises";
import { join } from "node:path";
import { type Connection, type ConnectionOptions, createConnection } from "mysql2/promise";
import { LOOPBACK } from "./free-port.ts";
import { pristineData, storageArgs } from "./mysql-data.ts";
import { type Flavor, flavorSpec } from "./mysql-flavors.ts";
import { findProgram } from "./programs.ts";
import { type Server, startServer } from "./server.ts";
import { tempDir } from "./temp-dir.ts";

export interface MysqlOptions {
  /** Defaults to CACHETAIL_TEST_MYSQL, then to 8.4. */
  readonly flavor?: Flavor;
  /** True, the default, turns on GTIDs and full row metadata. False leaves both as installed. */
  readonly gtid?: boolean;
  /** Added to the command line, where they override the launcher's own. */
  readonly args?: readonly string[];
}

export interface MysqlServer extends Server {
  readonly flavor: Flavor;
  /** For root, who has no password. It names no database. */
  readonly url: string;
  /** A root connection that takes several statements at once. `stop` closes it. */
  readonly connect: (options?: ConnectionOptions) => Promise<Connection>;
  /** Runs statements as root, on a connection of their own. */
  sql<Row = Record<string, unknown>>(statements: string, values?: unknown[]): Promise<Row[]>;
}

/** Starts a private, empty MySQL on loopback, with a row binlog. */
export async function startMysql(options: MysqlOptions = {}): Promise<MysqlServer> {
  const spec = flavorSpec(options.flavor);
  const gtid = options.gtid ?? true;
  const program = await findProgram(spec.program);
  const pristine = await pristineData(spec);
  const dir = tempDir("mysql");
  const datadir = join(dir.path, "data");
  await cp(pristine, datadir, { recursive: true });

  const server = await startServer({
    program,
    dir,
    args: (port) => [
      ...storageArgs(spec, program, datadir),
      `--bind-address=${LOOPBACK}`,
      `--port=${port}`,
      `--socket=${join(dir.path, "socket")}`,
      `--pid-file=${join(dir.path, "pid")}`,
      `--tmpdir=${dir.path}`,
      `--secure-file-priv=${dir.path}`,
      "--character-set-server=utf8mb4",
      ...spec.serverArgs,
      ...(gtid ? spec.gtidArgs : []),
      ...(options.args ?? []),
    ],
    ready: /ready for connections/,
  });

  const connections = new Set<Connection>();
  const connect = async (extra: ConnectionOptions = {}): Promise<Connection> => {
    const connection = await createConnection({
      host: server.host,
      port: server.port,
      user: "root",
      allowPublicKeyRetrieval: true,
      multipleStatements: true,
      supportBigNumbers: true,
      dateStrings: true,
      ...extra,
    });
    // Tests kill the server on purpose, and a statement that fails reports its own error.
    connection.on("error", () => {});
    connections.add(connection);
    return connection;
  };

  return {
    ...server,
    flavor: spec.flavor,
    url: `mysql://root@${server.host}:${server.port}`,
    connect,
    async sql<Row>(statements: string, values?: unknown[]): Promise<Row[]> {
      const connection = await connect();
      try {
        const [rows] = await connection.query(statements, values);
        return rows as Row[];
      } finally {
        connections.delete(connection);
        await connection.end().catch(() => connection.destroy());
      }
    },
    stop() {
      for (const connection of connections) connection.destroy();
      return server.stop();
    },
  };
}

/** A replica with GTIDs, which has all that its source had when this returns. */
export async function startReplica(source: MysqlServer): Promise<MysqlServer & { catchUp: () => Promise<unknown> }> {
  const replica = await startMysql({
    args: ["--server-id=9", "--read-only", "--relay-log=relay", "--relay-log-recovery", "--replica-parallel-workers=1"],
  });
  await replica.sql(`CHANGE REPLICATION SOURCE TO SOURCE_HOST = '${LOOPBACK}', SOURCE_PORT = ${source.port}, SOURCE_USER = 'root',
    SOURCE_AUTO_POSITION = 1, SOURCE_CONNECT_RETRY = 1, SOURCE_RETRY_COUNT = 1000, GET_SOURCE_PUBLIC_KEY = 1; START REPLICA`);
  const catchUp = async (): Promise<unknown> => {
    const [head] = await source.sql("SELECT @@gtid_executed AS gtids");
    return replica.sql("START REPLICA; SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 30)", [head?.gtids]);
  };
  await catchUp();
  return { ...replica, catchUp };
}
