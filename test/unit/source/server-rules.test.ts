import { expect, test } from "vitest";
import type { Config } from "../../../src/config/config.ts";
import type { Session } from "../../../src/drivers/mysql/session.ts";
import { judgeReplication } from "../../../src/source/settings.ts";

const CONFIG = { mysql: { host: "db-1", port: 3306 } } as Config;
const MARIADB = { mariadb: true, version: "10.11.6-MariaDB" } as Session;
const GALERA = { wsrep_on: "ON", wsrep_provider: "/usr/lib/galera/libgalera_smm.so" };
const IDLE = { running: false, applied: "" };

function verdicts(settings: Record<string, string>, replication: typeof IDLE | undefined): object[] {
  const all = new Map(Object.entries({ log_bin: "ON", log_slave_updates: "OFF", ...settings }));
  return judgeReplication(CONFIG, MARIADB, all, replication).map(({ problem, hidesWrites }) => ({
    severity: problem.severity,
    hidesWrites,
  }));
}

test("a Galera node is refused unless it logs the writes of the other nodes", () => {
  expect(verdicts(GALERA, IDLE)).toEqual([{ severity: "error", hidesWrites: true }]);
  expect(verdicts({ ...GALERA, log_slave_updates: "ON" }, IDLE)).toEqual([]);
  expect(verdicts({ ...GALERA, wsrep_on: "OFF" }, IDLE)).toEqual([]);
  expect(verdicts({ wsrep_on: "ON", wsrep_provider: "none" }, IDLE)).toEqual([]);
});

test("a user who may not ask about replication gets a warning, and is not refused", () => {
  expect(verdicts({}, undefined)).toEqual([{ severity: "warning", hidesWrites: false }]);
});
