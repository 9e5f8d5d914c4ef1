import type { Program } from "./programs.ts";

export type Flavor = "8.4" | "8.0" | "9" | "5.7" | "mariadb";

export interface FlavorSpec {
  readonly flavor: Flavor;
  readonly program: Program;
  /** For both initialising and running. */
  readonly storageArgs: readonly string[];
  readonly serverArgs: readonly string[];
  /** GTIDs and full row metadata, as far as the flavor has them. */
  readonly gtidArgs: readonly string[];
}

const GTID = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"];
const FULL_METADATA = "--binlog-row-metadata=FULL";

function mysql(title: string, version: RegExp, folder: string, spec: string): Program {
  return { title, command: "mysqld", version, conda: { folder, spec } };
}

const MODERN = {
  storageArgs: ["--loose-innodb-redo-log-capacity=8M", "--innodb-flush-method=nosync"],
  // conda-forge's build defaults to utf8mb3, unlike the official one.
  serverArgs: ["--mysqlx=OFF", "--collation-server=utf8mb4_0900_ai_ci"],
  gtidArgs: [...GTID, FULL_METADATA],
};

const BINLOG_OFF_AS_INSTALLED = {
  storageArgs: ["--innodb-log-file-size=8M"],
  serverArgs: ["--log-bin=binlog", "--server-id=1", "--binlog-format=ROW"],
};

// MariaDB installs a `mysqld` too. It reports version 10 or more, and its name.
const FLAVORS: Record<Flavor, Omit<FlavorSpec, "flavor">> = {
  "8.4": { ...MODERN, program: mysql("MySQL 8.4", /Ver 8\.4\./, "mysql-8.4", "mysql-server=8.4") },
  "8.0": { ...MODERN, program: mysql("MySQL 8.0", /Ver 8\.0\./, "mysql-8.0", "mysql-server=8.0") },
  "9": { ...MODERN, program: mysql("MySQL 9", /Ver 9\./, "mysql-9", "mysql-server=9") },
  "5.7": {
    ...BINLOG_OFF_AS_INSTALLED,
    program: mysql("MySQL 5.7", /Ver 5\.7\./, "mysql-5.7", "mysql=5.7"),
    gtidArgs: GTID,
  },
  mariadb: {
    ...BINLOG_OFF_AS_INSTALLED,
    program: {
      title: "MariaDB",
      command: "mariadbd",
      version: /MariaDB/,
      advice: "  Debian  sudo apt install mariadb-server-core mariadb-client-core\n  macOS   brew install mariadb",
    },
    gtidArgs: [FULL_METADATA],
  },
};

/** With no flavor named, here or in CACHETAIL_TEST_MYSQL, any MySQL 8 or later on PATH stands in for 8.4. */
export function flavorSpec(wanted: string | undefined = process.env.CACHETAIL_TEST_MYSQL): FlavorSpec {
  if (!wanted) {
    const spec = FLAVORS["8.4"];
    const version = /Ver ([89]|\d\d)\.(?!.*MariaDB)/;
    return { ...spec, flavor: "8.4", program: { ...spec.program, title: "MySQL 8 or later", version } };
  }
  if (!isFlavor(wanted)) throw new Error(`"${wanted}" is no MySQL flavor. Use ${Object.keys(FLAVORS).join(", ")}.`);
  return { ...FLAVORS[wanted], flavor: wanted };
}

function isFlavor(name: string): name is Flavor {
  return Object.hasOwn(FLAVORS, name);
}
