import { eventsOf, FIRST_OFFSET, FORMAT, place, rotateTo, STOP, type Unplaced } from "./binlog-events.ts";
import type { Network } from "./network.ts";
import type { Data, TableName, Write } from "./shop.ts";
import type { Timeline } from "./timeline.ts";

export interface Transaction {
  /** Its GTID is the server's UUID and this number. */
  readonly number: number;
  readonly data: Data;
  /** Its index in the timeline. */
  readonly step: number;
  readonly events: readonly Buffer[];
}

export interface BinlogFile {
  readonly name: string;
  readonly stamp: number;
  /** How many of the server's transactions are in earlier files. */
  readonly after: number;
  readonly transactions: Transaction[];
  size: number;
  /** The event that ends it. A crash leaves none. */
  last?: Buffer;
}

/** What a server begins with: the data and GTIDs that it has replicated from earlier primaries. */
export interface Inheritance {
  readonly data: Data;
  readonly gtids: string;
}

/**
 * One MySQL server with GTIDs. As in the real one, a transaction goes through four stages, each in the binlog's order:
 * it is logged and sent to binlog readers, it becomes visible, it enters `gtid_executed`, and it is acknowledged.
 */
export class MysqlServer {
  readonly uuid: string;
  readonly files: BinlogFile[] = [];
  readonly transactions: Transaction[] = [];
  /** Called whenever a transaction reaches a stage. One that returns false is not called again. */
  readonly watchers = new Set<() => boolean>();
  up = true;
  readOnly = true;
  boot: number;
  /** The longest that a transaction stays in one stage. */
  commitLagMs = 2;
  /** How long a lookup takes to give the rows that it saw at its start. */
  lookupMs = 0;
  executed = 0;
  /** Whether cachetail's account may read the triggers. */
  showsTriggers = false;
  /** The table on which DDL waits behind an open transaction, so that it can be neither read nor written. */
  locked: TableName | undefined;
  /** The step of the timeline at which it became the primary. */
  firstStep = 0;
  #visible = 0;
  /** Each read asks for the count in every bucket's checkpoint. */
  readonly #countsByGtids = new Map<string, number>();
  readonly #inherited: Inheritance;
  readonly #network: Network;
  readonly #timeline: Timeline;

  constructor(inherited: Inheritance, network: Network, timeline: Timeline) {
    this.#inherited = inherited;
    this.#network = network;
    this.#timeline = timeline;
    this.uuid = network.chance.uuid();
    this.boot = this.seconds;
    this.#beginFile();
  }

  /** What a new SELECT sees. */
  get visibleData(): Data {
    return this.#dataAfter(this.#visible);
  }

  /** What the next write builds on. */
  get loggedData(): Data {
    return this.#dataAfter(this.transactions.length);
  }

  /** The GTID set of all that it inherited and the first `count` of its own transactions. */
  gtids(count: number): string {
    const own = count === 0 ? "" : `${this.uuid}:${count === 1 ? 1 : `1-${count}`}`;
    return [this.#inherited.gtids, own].filter(Boolean).join(",");
  }

  /** `gtid_owned`: the transactions that are logged and not yet in `gtid_executed`, each with its thread. */
  get ownedGtids(): string {
    return this.transactions
      .slice(this.executed)
      .map(({ number }) => `${this.uuid}:${number}#${number}`)
      .join(",");
  }

  /** The highest number of this server's own in a GTID set. */
  countIn(gtids: string): number {
    const known = this.#countsByGtids.get(gtids);
    if (known !== undefined) return known;
    const ranges = gtids.split(",").filter((part) => part.startsWith(this.uuid));
    const count = Math.max(0, ...ranges.map((range) => Number(/\d+$/.exec(range)?.[0])));
    this.#countsByGtids.set(gtids, count);
    return count;
  }

  /** What a replica has that lags by some transactions. */
  replicated(lag: number): Inheritance {
    const count = Math.max(0, this.transactions.length - lag);
    return { data: this.#dataAfter(count), gtids: this.gtids(count) };
  }

  promote(): void {
    this.readOnly = false;
    this.firstStep = this.#timeline.append(this.#inherited.data);
    this.#timeline.show(this.firstStep);
    this.#timeline.acknowledge(this.firstStep);
  }

  /** Gives its step, or undefined if it is refused. `onOk` is not called if the server crashes first. */
  write(write: Write, onOk?: () => void): number | undefined {
    const { scheduler, chance } = this.#network;
    const touched = write.kind === "ddl" ? write.sql.split(" ") : write.changes.map(({ table }) => table);
    if (!this.up || this.readOnly || touched.includes(this.locked ?? "")) return undefined;
    const file = this.files.at(-1) as BinlogFile;
    const number = this.transactions.length + 1;
    const events = eventsOf(write, this.uuid, number).map((unplaced) => {
      const event = place(unplaced, this.seconds, file.size);
      file.size += event.length;
      return event;
    });
    const transaction = { number, data: write.result, step: this.#timeline.append(write.result), events };
    file.transactions.push(transaction);
    this.transactions.push(transaction);
    scheduler.note(
      "mysql",
      `logs ${number}: ${write.kind === "ddl" ? write.sql : JSON.stringify(write.changes.slice(-3))}`,
    );
    this.notify();

    const { boot } = this;
    const later = (stage: () => void): unknown =>
      scheduler.after(chance.between(0.05, this.commitLagMs), () => {
        if (this.up && this.boot === boot) stage();
      });
    later(() => {
      this.#show(number);
      later(() => {
        this.executed = Math.max(this.executed, number);
        this.notify();
        later(() => {
          if (!this.readOnly) this.#timeline.acknowledge(transaction.step);
          onOk?.();
        });
      });
    });
    return transaction.step;
  }

  /**
   * A write that finds its rows as it wants them. It is not logged, but waits for the locks of the commits under way.
   * Gives the step that it found, or undefined if it is refused.
   */
  writeNothing(onOk: () => void): number | undefined {
    if (!this.up || this.readOnly) return undefined;
    const count = this.transactions.length;
    const stillWaits = (): boolean => {
      if (this.executed >= count) onOk();
      return this.executed < count;
    };
    if (stillWaits()) this.watchers.add(stillWaits);
    return this.transactions.at(-1)?.step ?? this.firstStep;
  }

  /** Finishes the commits that are under way, and takes no more writes. */
  demote(): void {
    this.#finishCommits();
    this.readOnly = true;
  }

  /** `silently` is for a machine that is gone, whose clients find out only by their timeouts. */
  crash(silently: boolean): void {
    this.up = false;
    this.watchers.clear();
    for (const link of this.#network.linksTo(this)) {
      if (silently) link.lose();
      else link.reset();
    }
  }

  shutDown(): void {
    this.crash(false);
    this.#endFile(STOP);
  }

  /** Recovery commits all that is in the binlog. */
  restart(): void {
    this.up = true;
    this.boot = Math.max(this.boot + 1, this.seconds);
    this.#finishCommits();
    this.#beginFile();
  }

  rotate(): void {
    this.#endFile(rotateTo(this.#nextFileName, FIRST_OFFSET));
    this.#beginFile();
  }

  get #nextFileName(): string {
    return `binlog.${String(this.files.length + 1).padStart(6, "0")}`;
  }

  #endFile(last: Unplaced): void {
    const file = this.files.at(-1) as BinlogFile;
    file.last = place(last, this.seconds, file.size);
    file.size += file.last.length;
  }

  #beginFile(): void {
    this.files.push({
      name: this.#nextFileName,
      stamp: this.seconds,
      after: this.transactions.length,
      transactions: [],
      size: FIRST_OFFSET + place(FORMAT, 0, FIRST_OFFSET).length,
    });
    this.notify();
  }

  notify(): void {
    for (const watcher of this.watchers) if (!watcher()) this.watchers.delete(watcher);
  }

  #finishCommits(): void {
    this.#show(this.transactions.length);
    this.executed = this.transactions.length;
    this.notify();
  }

  /** Commits are ordered, so a transaction becomes visible with all before it. */
  #show(count: number): void {
    const transaction = this.transactions[count - 1];
    if (count <= this.#visible || !transaction) return;
    this.#visible = count;
    this.#timeline.show(transaction.step);
    this.#network.scheduler.note("mysql", `shows ${count}`);
  }

  #dataAfter(count: number): Data {
    return this.transactions[count - 1]?.data ?? this.#inherited.data;
  }

  get seconds(): number {
    return 1_000_000 + Math.floor(this.#network.scheduler.now / 1000);
  }
}
