import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Connection } from "mysql2/promise";
import { eventually } from "../support/eventually.ts";
import { type ProxyClient, proxyClient } from "../support/proxy-client.ts";
import { AcrossProcesses } from "./across-processes.ts";
import { Application } from "./application.ts";
import { CutOffs } from "./cut-offs.ts";
import { type Database, KEYS, type Snapshot } from "./database.ts";
import { CACHES, type Fleet, MAX_STALENESS_MS } from "./fleet.ts";
import { History, type Read } from "./history.ts";
import { NearClients } from "./near-clients.ts";
import { type RedisSettings, recipeKey, SECOND_DELETE_MS } from "./recipe.ts";
import { SqlWorkload } from "./sql-workload.ts";
import { Verdicts } from "./verdicts.ts";

const READERS_PER_PROCESS = 4;
const SQL_READERS_PER_PROCESS = 2;
const AUDITORS_PER_PROCESS = 2;
/** Transfers are so rare that most accounts stay cached from one audit to the next, and so common that some do not. */
const MOST_TRANSFER_REST_MS = 400;

/** From 0 up to, and not including, `below`. */
export type Random = (below: number) => number;

export interface WorkloadOptions {
  /** With this, the writers delete the textbook's keys themselves. */
  readonly recipe: Redis | undefined;
  /** With this, an application fills and deletes rebuilt keys there. */
  readonly applicationRedis: RedisSettings | undefined;
  readonly hasNearClients: boolean;
}

/** Writers and readers on few keys. */
export class Workload {
  readonly counts = { writes: 0, reads: 0, strong: 0, hits: 0, refused: 0 };
  readonly verdicts = new Verdicts();
  readonly cutOffs: CutOffs;
  readonly across: AcrossProcesses;
  /** For draws whose number depends on timing, which would upset the schedule of faults. */
  readonly random: Random;
  /** Undefined if the processes have no MySQL listener. */
  readonly sql: SqlWorkload | undefined;
  readonly application: Application | undefined;
  readonly nearClients: NearClients | undefined;
  readonly #history = new History(MAX_STALENESS_MS);
  readonly #database: Database;
  readonly #fleet: Fleet;
  readonly #recipe: Redis | undefined;
  readonly #writing = new Set<Promise<void>>();
  #loops: Promise<void>[] = [];
  #paused = false;
  /** Set while a quiet time goes on only for the rebuilt keys. Transfers do not touch those, and audits need transfers. */
  #mayTransfer = false;
  #stopped = false;
  #version = 0;

  constructor(database: Database, fleet: Fleet, random: Random, options: WorkloadOptions) {
    const { recipe, applicationRedis, hasNearClients } = options;
    this.#database = database;
    this.#fleet = fleet;
    this.random = random;
    this.#recipe = recipe;
    this.cutOffs = new CutOffs(fleet);
    this.across = new AcrossProcesses(fleet, this.#history, this.cutOffs, this.verdicts);
    const parts = { database, fleet, random, across: this.across, history: this.#history, verdicts: this.verdicts };
    this.sql = fleet.hasListener ? new SqlWorkload(parts) : undefined;
    this.application = applicationRedis && new Application(database, applicationRedis, this.verdicts, random);
    this.nearClients = hasNearClients ? new NearClients(parts) : undefined;
  }

  start(): void {
    const { sql } = this;
    for (const key of KEYS) this.#history.begin(key, null)();
    const readers = this.#fleet.processes.flatMap((_, index) => [
      ...Array.from({ length: READERS_PER_PROCESS }, () => this.#readOn(index)),
      ...(sql ? Array.from({ length: SQL_READERS_PER_PROCESS }, () => sql.readOn(index, () => this.#stopped)) : []),
    ]);
    this.#loops = [...KEYS.map((key) => this.#writeOn(key)), ...readers, ...(sql ? this.#startBanking(sql) : [])];
    const isStopped = (): boolean => this.#stopped;
    if (this.application) this.#loops.push(this.application.run(isStopped));
    if (this.nearClients) this.#loops.push(this.nearClients.run(isStopped, () => this.#paused));
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all(this.#loops);
    this.sql?.close();
    await this.across.judge();
  }

  async withoutWrites<T>(work: () => Promise<T>): Promise<T> {
    this.#paused = true;
    await Promise.all(this.#writing);
    return work().finally(() => (this.#paused = false));
  }

  /** A failover that loses commits is a write of the older rows. Returns what acknowledges it. */
  rollBack({ rows }: Snapshot): () => void {
    const writes = KEYS.map((key) => this.#history.begin(key, rows.find(({ id }) => id === key)?.version ?? null));
    return () => writes.forEach((acknowledge) => acknowledge());
  }

  /** Gives every key a new version, in one transaction with these other rows of the table. */
  writeInBulk(otherIds: readonly number[]): Promise<void> {
    return this.withoutWrites(async () => {
      const version = ++this.#version;
      const writes = KEYS.map((key) => this.#history.begin(key, version));
      // The keys come last, so they are lost by a tailer that gives up on a large transaction and does not flush.
      const rows = [...otherIds, ...KEYS].map((id) => `(${id}, ${version})`).join();
      await this.#database.primary.sql(
        `INSERT INTO app.item VALUES ${rows} ON DUPLICATE KEY UPDATE version = ${version}`,
      );
      await Promise.allSettled(KEYS.map(async (key) => this.#recipe?.del(recipeKey(key))));
      for (const acknowledge of writes) acknowledge();
      this.counts.writes += KEYS.length;
    });
  }

  /** Stops the writers, waits until every process has caught up, and reads every key. It throws if one never does. */
  settle(): Promise<void> {
    return this.withoutWrites(async () => {
      if (this.#recipe) await sleep(SECOND_DELETE_MS * 2);
      const caughtUp = Promise.all(this.#fleet.processes.map(({ url }, index) => this.#settleProcess(index, url)));
      await Promise.all([
        this.application?.settle(caughtUp),
        Promise.all([caughtUp, this.nearClients?.settle()]).then(() => (this.#mayTransfer = true)),
      ]);
      this.#mayTransfer = false;
      await this.across.judge();
    });
  }

  #startBanking({ transfers, audits }: SqlWorkload): Promise<void>[] {
    const auditors = this.#fleet.processes.flatMap((_, index) =>
      Array.from({ length: AUDITORS_PER_PROCESS }, () => audits.auditOn(index, () => this.#stopped)),
    );
    return [
      this.#transferOn(() => transfers.directly()),
      this.#transferOn(() => transfers.throughListener()),
      ...auditors,
    ];
  }

  async #transferOn(transfer: () => Promise<void>): Promise<void> {
    while (!this.#stopped) {
      await sleep(this.random(MOST_TRANSFER_REST_MS));
      if (!this.#paused || this.#mayTransfer) await this.#track(transfer());
    }
  }

  /** Makes `withoutWrites` wait for this write. */
  async #track(writing: Promise<void>): Promise<void> {
    this.#writing.add(writing);
    await writing;
    this.#writing.delete(writing);
  }

  async #settleProcess(index: number, url: string): Promise<void> {
    // One read at a time on a new client keeps to one connection, and so to the worker that is known to have caught up.
    const client = proxyClient(url);
    for (const { name } of CACHES) {
      await eventually(async () => {
        const { outcome, text } = await client.strongRead(name, 0);
        if (outcome !== "hit" && outcome !== "miss")
          throw new Error(`Process ${index} did not catch up on ${name}: ${outcome} ${text}`);
      }, 90_000);
      for (const key of KEYS) await this.#read(index, name, key, "settled", client);
    }
    await this.sql?.settle(index);
  }

  /** Bursts, with rests long enough for a stale value to show. */
  async #writeOn(key: number): Promise<void> {
    let open: { connection: Connection; port: number } | undefined;
    const writeDirectly = async (version: number | null): Promise<void> => {
      const { primary, versionColumn } = this.#database;
      if (open?.port !== primary.port) {
        open?.connection.destroy();
        open = { connection: await primary.connect({ database: "app" }), port: primary.port };
      }
      const forget = (): Promise<unknown> | undefined => this.#recipe?.del(recipeKey(key)).catch(() => {});
      await forget();
      const acknowledge = this.#history.begin(key, version);
      await open.connection.query(
        version === null
          ? `DELETE FROM item WHERE id = ${key}`
          : `REPLACE INTO item (id, ${versionColumn}) VALUES (${key}, ${version})`,
      );
      await forget();
      acknowledge();
      this.counts.writes++;
      if (this.#recipe) void sleep(SECOND_DELETE_MS).then(forget);
    };
    while (!this.#stopped) {
      await sleep(this.random(8) === 0 ? this.random(MAX_STALENESS_MS * 2.5) : this.random(40));
      if (this.#paused) continue;
      const version = this.random(10) === 0 ? null : ++this.#version;
      const writing =
        this.sql && this.random(2) === 0
          ? this.sql.write(key, version)
          : writeDirectly(version).catch(() => {
              open?.connection.destroy();
              open = undefined;
            });
      await this.#track(writing);
    }
  }

  async #readOn(index: number): Promise<void> {
    while (!this.#stopped) {
      const cache = CACHES[this.random(CACHES.length)]?.name ?? "";
      await this.#read(index, cache, 1 + this.random(KEYS.length), this.random(8) === 0 ? "strong" : "plain");
      await sleep(this.random(20));
    }
  }

  async #read(
    process: number,
    cache: string,
    key: number,
    kind: Read["kind"],
    client: ProxyClient | undefined = this.#fleet.processes[process],
  ): Promise<void> {
    const startedAt = performance.now();
    const answer = await client?.[kind === "strong" ? "strongRead" : "read"](cache, key).catch(() => undefined);
    if (answer?.status !== 200 && answer?.status !== 404) {
      this.counts.refused++;
      return;
    }
    const { outcome, body } = answer;
    const value = answer.status === 200 ? (body as { version: number }).version : null;
    this.counts.reads++;
    if (kind === "strong") this.counts.strong++;
    if (outcome === "hit") this.counts.hits++;
    const endedAt = performance.now();
    this.verdicts.add(this.#history.check({ key, cache, process, kind, outcome, value, startedAt, endedAt }));
  }
}
