import { type Clock, systemClock } from "../runtime/clock.ts";
import { type Random, systemRandom } from "../runtime/random.ts";
import type { MysqlLogin } from "./mysql/connect-options.ts";
import { type Connector, connectorFor } from "./mysql/connector.ts";
import type { OnStatement } from "./mysql/session.ts";
import { createClient, type Redis, type RedisConfig } from "./redis/client.ts";

/** Everything that the core takes from the world outside it. The simulation passes a host of its own. */
export interface Host {
  readonly clock: Clock;
  readonly random: Random;
  mysql(login: MysqlLogin, onStatement: OnStatement): Connector;
  /** A client that is not connected yet. */
  redis(config: RedisConfig): Redis;
}

export const systemHost: Host = {
  clock: systemClock,
  random: systemRandom,
  mysql: connectorFor,
  redis: (config) => createClient(config),
};
