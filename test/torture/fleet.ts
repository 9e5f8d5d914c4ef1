import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Cachetail, listening, type Settings, writeConfig } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { buildOf } from "../support/mutants.ts";
import { runChild, startChild } from "../support/servers/child.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { Downtime } from "./downtime.ts";
import type { Random } from "./workload.ts";

export const MAX_STALENESS_MS = 1000;
/** The place of the process that has workers, and their number. */
const SUPERVISOR = 1;
const WORKERS = 2;
/** The place of the only process whose listener may rest a shape. The others cache under the heaviest writes too. */
export const STEPS_ASIDE = 0;
/** This process has no near cache, and so no hits in a snapshot. */
export const WITHOUT_MEMORY = 2;
const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const REDIS_NETWORK = new URL("redis-network.mjs", import.meta.url).href;

const ITEM = "SELECT version FROM item WHERE id = :id";
/** All give the version of the item with their id. */
export const CACHES = [
  { name: "item", key: "item:{id}", query: ITEM },
  { name: "hot", key: "hot:{id}", query: ITEM, logicalExpiry: true, ttl: "2s", lock: "lock:{id}", bloom: true },
  {
    name: "linked",
    key: "linked:{id}",
    query: "SELECT version FROM link JOIN item ON item.id = link.item_id WHERE link.id = :id",
  },
];

/** The mutants that the torture run can catch. The simulation catches the others. */
export const TORTURED_MUTANTS = [
  "no-barrier",
  "no-lease",
  "no-min",
  "no-marks",
  "marks-at-ok",
  "marks-end-at-ok",
  "no-shared-marks",
  "no-plain-relay",
  "no-bracket",
  "no-change-log",
] as const;

export type Subject = "cachetail" | "textbook" | (typeof TORTURED_MUTANTS)[number];

/** redis-network.mjs says what each means. */
export type NetworkTrouble = "partitioned" | "deaf";

/** The three processes under test. The last has no near cache, so that its reads meet Redis. */
export class Fleet {
  readonly processes: Cachetail[] = [];
  readonly downtimes = [new Downtime(), new Downtime(), new Downtime()];
  readonly subject: Subject;
  /** Whether they have the MySQL listener, and one of them workers. The listener cannot take its changes from Kafka. */
  readonly hasListener: boolean;
  readonly #settings: Settings;
  readonly #appCaches: readonly Settings[];
  readonly #build: string;
  readonly #networkDir = tempDir("network");
  readonly #networkFile = join(this.#networkDir.path, "state");
  /** The process of each member, by the member's id. */
  readonly #members: number[] = [];
  /** The member id of each process without workers, for as long as it runs. */
  readonly #soleMembers = new Map<number, number>();

  constructor(subject: Subject, settings: Settings, appCaches: readonly Settings[]) {
    this.subject = subject;
    this.hasListener = subject !== "textbook" && !settings.kafka;
    this.#settings = settings;
    this.#appCaches = appCaches;
    this.#build = buildOf(subject === "cachetail" || subject === "textbook" ? undefined : subject);
  }

  /** The one that was elected last, or the first. A worker that is killed does not log that it has stepped down. */
  get leader(): number {
    const times = this.processes.map(({ logs }) => Date.parse(String(logs("elected").at(-1)?.timestamp)) || 0);
    return times.indexOf(Math.max(...times));
  }

  /** Kills what runs in this place. `otherConfig` gives one cache another definition. */
  async start(index: number, otherConfig = false): Promise<void> {
    await this.kill(index);
    const caches = CACHES.map((cache) =>
      otherConfig && cache.name === "item" ? { ...cache, query: `${ITEM} LIMIT 1` } : cache,
    );
    const own = {
      http: { listen: "127.0.0.1:0" },
      maxStaleness: `${MAX_STALENESS_MS}ms`,
      nearCache: index !== WITHOUT_MEMORY && "8MB",
      caches: [...caches, ...this.#appCaches],
      ...(this.hasListener && {
        sql: { listen: "127.0.0.1:0", ...(index !== STEPS_ASIDE && { stepAside: false }) },
        workers: index === SUPERVISOR ? WORKERS : 1,
      }),
    };
    const file = writeConfig({ ...this.#settings, ...own });
    const args =
      this.subject === "textbook"
        ? ["--import", "tsx", join(ROOT, "test/torture/textbook.ts"), JSON.stringify(this.#settings)]
        : ["--import", REDIS_NETWORK, join(this.#build, "dist/cli/main.js"), "run", "-c", file.path];
    const child = startChild(process.execPath, args, { TORTURE_NETWORK_FILE: this.#networkFile });
    void child.exited.finally(file.remove);
    this.processes[index] = await listening({ ...child, file: file.path });
    if (index !== SUPERVISOR) this.#soleMembers.set(index, this.#newMember(index));
    this.downtimes[index]?.end();
  }

  /** Its workers end with it. */
  async kill(index: number): Promise<void> {
    this.downtimes[index]?.begin();
    await this.processes[index]?.kill();
  }

  /** Signals a process together with its workers, which are in its process group. */
  signal(index: number, signal: NodeJS.Signals): void {
    process.kill(-this.#pidOf(index), signal);
  }

  /** Breaks the network between Redis and one process, with its workers, for as long as `work` takes. */
  async withNetwork(index: number, trouble: NetworkTrouble, work: () => Promise<unknown>): Promise<void> {
    const setState = (state: NetworkTrouble | "whole"): void => {
      writeFileSync(this.#networkFile, state);
      this.signal(index, "SIGUSR2");
    };
    setState(trouble);
    await work().finally(() => setState("whole"));
  }

  /**
   * An id for the member, a process or a worker, that takes a new connection. Nothing tells which worker that is, so each
   * connection to a worker counts as one to a member of its own.
   */
  memberFor(index: number): number {
    return this.#soleMembers.get(index) ?? this.#newMember(index);
  }

  processOf(member: number | undefined): number | undefined {
    return member === undefined ? undefined : this.#members[member];
  }

  get supervisorPid(): number {
    return this.#pidOf(SUPERVISOR);
  }

  /** Picks a worker, once all of them listen. */
  async workerPid(random: Random): Promise<number> {
    await this.#untilListened(WORKERS);
    const children = await runChild("pgrep", ["-P", String(this.supervisorPid)]);
    return Number(children.split("\n")[random(WORKERS)]);
  }

  /** Returns when the supervisor has replaced it. */
  async killWorker(pid: number): Promise<void> {
    const listened = this.#timesListened();
    this.downtimes[SUPERVISOR]?.begin();
    process.kill(pid, "SIGKILL");
    await this.#untilListened(listened + 1);
    this.downtimes[SUPERVISOR]?.end();
  }

  async stop(): Promise<void> {
    await Promise.all(this.processes.map((child) => child.kill()));
    this.#networkDir.remove();
  }

  #newMember(index: number): number {
    return this.#members.push(index) - 1;
  }

  #pidOf(index: number): number {
    const pid = this.processes[index]?.pid;
    if (pid === undefined) throw new Error(`Process ${index} has not started.`);
    return pid;
  }

  #timesListened(): number {
    return this.processes[SUPERVISOR]?.logs("listening").length ?? 0;
  }

  #untilListened(times: number): Promise<void> {
    return eventually(() => {
      if (this.#timesListened() < times) throw new Error("A worker does not listen.");
    }, 60_000);
  }
}
