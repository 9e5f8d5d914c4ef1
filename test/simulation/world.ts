import type { Redis } from "ioredis";
import type { Config } from "../../src/config/config.ts";
import { formatProblems } from "../../src/runtime/problem.ts";
import { writeConfig } from "../support/cachetail.ts";
import { Chance } from "./chance.ts";
import type { Climate } from "./climate.ts";
import { noLevelCounts } from "./levels.ts";
import { MysqlServer } from "./mysql-server.ts";
import { Network } from "./network.ts";
import { OwnWrites } from "./own-writes.ts";
import { type Family, SimulatedProcess } from "./process.ts";
import type { Product } from "./product.ts";
import { SimulatedRedis } from "./redis-server.ts";
import { Scheduler } from "./scheduler.ts";
import { CACHES, DATABASE, FIRST_DATA } from "./shop.ts";
import { SimulatedSupervisor } from "./supervisor.ts";
import { Timeline } from "./timeline.ts";

/** One deployment: MySQL, Redis and a few processes. Its seed decides its shape and all that happens in it. */
export class World {
  readonly product: Product;
  readonly scheduler = new Scheduler();
  readonly timeline = new Timeline(this.scheduler);
  readonly chance: Chance;
  readonly network: Network;
  readonly redis: SimulatedRedis;
  /** Where `mysql.url` leads. */
  readonly address: { server: MysqlServer };
  /** Every server that there has been, by UUID. */
  readonly servers = new Map<string, MysqlServer>();
  readonly processes: SimulatedProcess[] = [];
  readonly maxStalenessMs: number;
  readonly buckets: number;
  readonly hasListener: boolean;
  readonly levels = noLevelCounts();
  /** Undefined if no process is a worker. */
  readonly workers: Family | undefined;
  /** What went wrong first. It ends the run. */
  failure: string | undefined;
  readonly #configs: { readonly near: Config; readonly far: Config };
  readonly #firstWorker: number;
  #started = 0;

  constructor(seed: string, climate: Climate, product: Product, realRedis: Redis) {
    this.product = product;
    this.chance = new Chance(seed);
    const { listener } = climate;
    this.hasListener = listener !== undefined && this.chance.happens(listener.share);
    this.network = new Network(this.scheduler, this.chance);
    this.redis = new SimulatedRedis(realRedis, this.network);
    this.address = { server: this.addServer({ data: FIRST_DATA, gtids: "" }) };
    this.address.server.promote();
    this.maxStalenessMs = this.chance.pick(climate.maxStalenessMs);
    this.buckets = this.chance.happens(climate.clusterShare) ? 16 : 1;
    this.#configs = { near: this.#readConfig("1MB"), far: this.#readConfig(false) };
    const count = 2 + this.chance.below(3);
    const hasWorkers = this.hasListener && this.chance.happens(listener?.workersShare ?? 0);
    this.workers = hasWorkers
      ? { supervisor: new SimulatedSupervisor(this.network, product), ownWrites: new OwnWrites() }
      : undefined;
    this.#firstWorker = hasWorkers ? this.chance.below(count - 1) : count;
    this.scheduler.note("world", `${count} processes, ${this.buckets} buckets, maxStaleness ${this.maxStalenessMs} ms`);
    if (this.hasListener) this.scheduler.note("world", `the MySQL listener, and ${count - this.#firstWorker} workers`);
    for (let place = 0; place < count; place++) this.startProcess(place);
  }

  addServer(inherited: ConstructorParameters<typeof MysqlServer>[0]): MysqlServer {
    const server = new MysqlServer(inherited, this.network, this.timeline);
    server.showsTriggers = this.hasListener;
    this.servers.set(server.uuid, server);
    return server;
  }

  /** The first process has no near cache, so that all its reads meet Redis. The last ones may be workers. */
  startProcess(place: number): void {
    const { address, network, product, levels } = this;
    const config = place === 0 ? this.#configs.far : this.#configs.near;
    this.#started++;
    const alone = { supervisor: undefined, ownWrites: new OwnWrites() };
    const family = place >= this.#firstWorker && this.workers ? this.workers : alone;
    const shared = { address, network, product, levels };
    this.processes[place] = new SimulatedProcess(`p${this.#started}`, config, this.redis, shared, family);
  }

  fail(why: string): void {
    this.failure ??= why;
  }

  #readConfig(nearCache: string | false): Config {
    const file = writeConfig({
      mysql: { url: `mysql://cachetail@127.0.0.1/${DATABASE}` },
      redis: { url: "redis://127.0.0.1", cluster: this.buckets > 1 },
      maxStaleness: `${this.maxStalenessMs}ms`,
      nearCache,
      caches: CACHES.map(({ settings }) => settings),
      ...(this.hasListener && { sql: { listen: "127.0.0.1:0" } }),
    });
    const { config, problems } = this.product.loadConfig(file.path, {});
    file.remove();
    if (!config) throw new Error(formatProblems(problems));
    return config;
  }
}
