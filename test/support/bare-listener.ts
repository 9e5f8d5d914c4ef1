import { onTestFinished } from "vitest";
import { isLoopback } from "../../src/config/address.ts";
import type { MysqlLogin } from "../../src/drivers/mysql/connect-options.ts";
import type { BeginLogin } from "../../src/listeners/mysql/conversation.ts";
import { MysqlListener, type MysqlListenerParts } from "../../src/listeners/mysql/server.ts";
import { Pacer } from "../../src/listeners/pacer.ts";
import { ReplyBudget } from "../../src/listeners/reply-budget.ts";
import { type Clock, systemClock } from "../../src/runtime/clock.ts";
import { Metrics } from "../../src/runtime/metrics.ts";
import type { LogLine } from "./cachetail.ts";
import { LOOPBACK } from "./servers/free-port.ts";

export interface BareOptions extends Partial<MysqlListenerParts["config"]> {
  readonly mysql?: Partial<MysqlLogin>;
  readonly isLocal?: (address: string) => boolean;
  readonly beginLogin?: BeginLogin;
  readonly clock?: Clock;
}

export interface BareListener {
  readonly port: number;
  readonly log: readonly LogLine[];
  readonly connections: () => Promise<number>;
  /** The refused logins, by reason. */
  readonly refused: () => Promise<Record<string, number>>;
  readonly close: () => Promise<void>;
}

const relayAll: BeginLogin = () => (_login, channel) => ({ handle: () => void channel.relay(), end: () => {} });

/** The MySQL listener alone, with no cache behind it. It is closed when the test ends. */
export async function startBareListener(mysqlPort: number, options: BareOptions = {}): Promise<BareListener> {
  const { mysql, isLocal = isLoopback, beginLogin = relayAll, clock = systemClock, ...config } = options;
  const log: LogLine[] = [];
  const write = (level: string) => (message: string, fields?: object) => void log.push({ level, message, ...fields });
  const metrics = new Metrics();
  const listener = new MysqlListener({
    config: {
      listen: { host: LOOPBACK, port: 0 },
      tls: undefined,
      users: undefined,
      lendCertificateTo: undefined,
      maxConnections: 100,
      ...config,
    },
    mysql: { host: LOOPBACK, port: mysqlPort, user: "root", password: "", database: "mysql", ...mysql },
    isLocal,
    beginLogin,
    budget: new ReplyBudget(systemClock),
    pacer: new Pacer(systemClock),
    metrics,
    clock,
    log: { error: write("error"), warn: write("warn"), info: write("info") },
  });
  const address = await listener.listen();
  onTestFinished(() => listener.close());
  return {
    port: Number(address.split(":").at(-1)),
    log,
    connections: async () => (await metrics.sqlConnections.get()).values[0]?.value ?? 0,
    async refused() {
      const { values } = await metrics.sqlRefusedLogins.get();
      return Object.fromEntries(values.map(({ labels, value }) => [labels.reason, value]));
    },
    close: () => listener.close(),
  };
}
