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
import { SimulatedProcess } from "./process.ts";
import type { Product } from "./product.ts";
import { REBUILT_CACHES } from "./rebuilt-caches.ts";
import { SimulatedRedis } from "./redis-server.ts";
import { Scheduler } from "./scheduler.ts";
import { CACHES, DATABASE, FIRST_DATA } from "./shop.ts";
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
  readonly hasRebuiltCaches: boolean;
  /** The share of replayed SETs that MySQL refuses, and of reads with autocommit off that lose a deadlock. */
  readonly mishapShare: number;
  readonly levels = noLevelCounts();
  readonly ownWrites = new OwnWrites();
  /** What went wrong first. It ends the run. */
  failure: string | undefined;
  /** By place. */
  readonly #configs: readonly Config[];
  #started = 0;

  constructor(seed: string, climate: Climate, product: Product, realRedis: Redis) {
    this.product = product;
    this.chance = new Chance(seed);
    const { listener } = climate;
    this.hasListener = listener !== undefined && this.chance.happens(listener.share);
    this.hasRebuiltCaches = climate.applicationGap !== undefined;
    this.mishapShare = listener?.transactions?.mishapShare ?? 0;
    this.network = new Network(this.scheduler, this.chance);
    this.redis = new SimulatedRedis(realRedis, this.network);
    this.address = { server: this.addServer({ data: FIRST_DATA, gtids: "" }) };
    this.address.server.promote();
    this.maxStalenessMs = this.chance.pick(climate.maxStalenessMs);
    this.buckets = this.chance.happens(climate.clusterShare) ? 16 : 1;
    const count = this.chance.pick(climate.processCounts);
    // The first process has no near cache, so that all its reads meet Redis.
    this.#configs = Array.from({ length: count }, (_, place) =>
      this.#readConfig(place > 0 && "1MB", this.hasListener && this.chance.happens(listener?.steppingAsideShare ?? 0)),
    );
    this.scheduler.note("world", `${count} processes, ${this.buckets} buckets, maxStaleness ${this.maxStalenessMs} ms`);
    if (this.hasListener) this.scheduler.note("world", "the MySQL listener");
    for (let place = 0; place < count; place++) this.startProcess(place);
  }

  addServer(inherited: ConstructorParameters<typeof MysqlServer>[0]): MysqlServer {
    const server = new MysqlServer(inherited, this.network, this.timeline);
    server.showsTriggers = this.hasListener;
    this.servers.set(server.uuid, server);
    return server;
  }

  startProcess(place: number): void {
    const { address, network, product, levels } = this;
    const config = this.#configs[place] as Config;
    this.#started++;
    const shared = { address, network, product, levels };
    this.processes[place] = new SimulatedProcess(`p${this.#started}`, config, this.redis, shared);
  }

  fail(why: string): void {
    this.failure ??= why;
  }

  #readConfig(nearCache: string | false, stepAside: boolean): Config {
    const file = writeConfig({
      mysql: { url: `mysql://cachetail@127.0.0.1/${DATABASE}` },
      redis: { url: "redis://127.0.0.1", cluster: this.buckets > 1 },
      maxStaleness: `${this.maxStalenessMs}ms`,
      nearCache,
      caches: [...CACHES, ...(this.hasRebuiltCaches ? REBUILT_CACHES : [])].map(({ settings }) => settings),
      ...(this.hasListener && { sql: { listen: "127.0.0.1:0", stepAside } }),
    });
    const { config, problems } = this.product.loadConfig(file.path, {});
    file.remove();
    if (!config) throw new Error(formatProblems(problems));
    return config;
  }
}
