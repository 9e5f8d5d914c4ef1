import type { Link, LinkKind } from "./network.ts";
import type { SimulatedProcess } from "./process.ts";
import { USUAL_TURN_MS } from "./redis-tracking.ts";
import type { TableName } from "./shop.ts";
import { bulkRows, randomDdl } from "./shop.ts";
import type { World } from "./world.ts";

/** No fault lasts longer than this. */
export const LONGEST_FAULT_MS = 6000;
/** Too short to count as trouble with Redis. */
const BRIEF_STALL_MS = 50;

/** Starts a fault, and gives a word on what it hit. Each ends by itself. */
type Fault = (world: World) => string | undefined | Promise<string | undefined>;

const duration = ({ chance }: World): number => chance.between(20, LONGEST_FAULT_MS);

/** The leader is hit half the time. */
function victim({ processes, chance }: World): SimulatedProcess {
  const leader = processes.find(({ running }) => running?.candidate.election.leads);
  return leader && chance.happens(0.5) ? leader : chance.pick(processes);
}

function onLink(act: (link: Link, world: World) => void, kind?: LinkKind): Fault {
  return (world) => {
    const links = [...world.network.links].filter((link) => link.open && (kind ?? link.kind) === link.kind);
    const link = world.chance.pick<Link | undefined>(links);
    if (link) act(link, world);
    return link && `${link.kind} of ${link.client.name}`;
  };
}

function congest(kind: LinkKind): Fault {
  return (world) => {
    const { network, scheduler, chance } = world;
    network.congestionMs[kind] = chance.between(5, 400);
    scheduler.after(duration(world), () => (network.congestionMs[kind] = 0));
    return `up to ${network.congestionMs[kind].toFixed(0)} ms`;
  };
}

/** Takes a snapshot now, and a little later goes back to it. */
function rollBack(then: (world: World) => void): Fault {
  return async (world) => {
    const { redis, scheduler, chance, buckets } = world;
    const shard = buckets > 1 && chance.happens(0.7) ? chance.below(3) : undefined;
    await redis.snapshot();
    scheduler.after(chance.between(5, 2000), async () => {
      scheduler.note("fault", "Redis goes back to its snapshot");
      await (shard === undefined ? redis.rollBackAll() : redis.rollBackShard(shard, buckets));
      then(world);
    });
    return shard === undefined ? "all" : `shard ${shard}`;
  };
}

/** Nothing tells the process. What it sends arrives when the partition heals, or never. */
function cutOff(world: World, process: SimulatedProcess, how: "stall" | "lose" = "stall"): string {
  const { network, redis, scheduler } = world;
  const durationMs = duration(world);
  redis.unreachableUntil.set(process, scheduler.now + durationMs);
  for (const link of network.linksTo(redis).filter(({ client }) => client === process)) {
    if (how === "lose") link.lose();
    else link.stall(durationMs);
  }
  return `${process.name} is cut off for ${durationMs.toFixed(0)} ms`;
}

function interruptRedis({ redis, scheduler, chance }: World, mostMs: number): void {
  redis.stop();
  scheduler.after(chance.between(5, mostMs), () => (redis.up = true));
}

/** Only one of MySQL's outages is under way at a time. */
function ofPrimary(act: (world: World) => string | undefined): Fault {
  return (world) => (world.address.server.up && !world.address.server.readOnly ? act(world) : undefined);
}

/** These concern one table, and must cost the caches of the others nothing. */
export const TABLE_FAULTS = {
  DDL: ofPrimary(({ address: { server }, scheduler, chance }) => {
    const count = chance.happens(0.5) ? 1 : 2 + chance.below(4);
    for (let done = 0; done < count; done++)
      scheduler.after(chance.between(0.1, 100), () => server.write(randomDdl(server.loggedData, chance)));
    return `${count} statements`;
  }),
  "DDL waits behind a transaction": ofPrimary((world) => {
    const { address, scheduler, chance } = world;
    const { server } = address;
    if (server.locked) return undefined;
    server.locked = chance.pick<TableName>(["shop", "kind"]);
    scheduler.after(duration(world), () => {
      server.locked = undefined;
      server.write(randomDdl(server.loggedData, chance));
      server.notify();
    });
    return server.locked;
  }),
  "slow lookups": ofPrimary((world) => {
    const { server } = world.address;
    server.lookupMs = world.chance.between(30, 900);
    world.scheduler.after(duration(world), () => (server.lookupMs = 0));
    return `${server.lookupMs.toFixed(0)} ms`;
  }),
  "a bulk write": ofPrimary(({ address: { server }, timeline, scheduler, chance }) => {
    // Its keys take more real time than anything else in a world.
    if (chance.happens(0.7)) return undefined;
    const count = 2 + chance.below(20);
    for (let done = 0; done < count; done++)
      scheduler.after(done * 10, () => server.write(bulkRows(server.loggedData, timeline.length, chance)));
    return `${count} transactions`;
  }),
} satisfies Record<string, Fault>;

/** These leave the processes and Redis alone, and so end no membership. */
export const MYSQL_FAULTS = {
  ...TABLE_FAULTS,
  "reset the binlog": onLink((link) => link.reset(), "binlog"),
  "stall the binlog": onLink((link, world) => link.stall(duration(world)), "binlog"),
  "slow MySQL": congest("mysql"),
  "slow binlog": congest("binlog"),
  "the binlog lags steadily"(world) {
    const { network, scheduler, chance } = world;
    network.binlogLagMs = chance.between(60, 200);
    scheduler.after(duration(world), () => (network.binlogLagMs = 0));
    return `${network.binlogLagMs.toFixed(0)} ms`;
  },
  "binlog far ahead of the commit"(world) {
    const { server } = world.address;
    server.commitLagMs = world.chance.between(10, 500);
    world.scheduler.after(duration(world), () => (server.commitLagMs = 2));
    return `up to ${server.commitLagMs.toFixed(0)} ms`;
  },
  "rotate the binlog": ofPrimary(({ address }) => {
    address.server.rotate();
    return "";
  }),
  "restart MySQL": ofPrimary(({ address: { server }, scheduler, chance }) => {
    const isPlanned = chance.happens(0.5);
    if (isPlanned) server.shutDown();
    else server.crash(chance.happens(0.5));
    scheduler.after(chance.between(50, 2000), () => server.restart());
    return isPlanned ? "after a shutdown" : "after a crash";
  }),
  "MySQL fails over": ofPrimary((world) => {
    const { address, scheduler, chance } = world;
    const old = address.server;
    const planned = chance.happens(0.5);
    if (planned) old.demote();
    else old.crash(chance.happens(0.5));
    const lost = chance.happens(0.5) ? 0 : chance.below(20);
    const next = world.addServer(old.replicated(lost));
    // For a moment the address leads to a server that is still a replica.
    scheduler.after(chance.between(5, 1000), () => {
      address.server = next;
      scheduler.after(chance.between(1, 500), () => next.promote());
    });
    return `${planned ? "demoted" : "crashed"}, ${lost} transactions lost`;
  }),
} satisfies Record<string, Fault>;

/** These leave Redis and the ways to it alone. */
export const PROCESS_FAULTS = {
  "crash a process"(world) {
    const process = victim(world);
    if (!process.alive) return undefined;
    process.crash();
    world.scheduler.after(world.chance.between(20, 2000), () => world.startProcess(world.processes.indexOf(process)));
    return process.name;
  },
  "pause a process"(world) {
    const process = victim(world);
    process.pause(world.scheduler.now, duration(world));
    return `${process.name} until ${process.pausedUntil.toFixed(0)}`;
  },
  "pause a process as it passes a write on"(world) {
    const { processes, scheduler, chance } = world;
    const process = chance.pick(processes);
    process.atNextWrite = () => {
      process.pause(scheduler.now, chance.between(500, 1500));
      scheduler.note(
        "fault",
        `${process.name} is paused until ${process.pausedUntil.toFixed(0)}, with a write in hand`,
      );
      // When it wakes, its write reaches MySQL sooner than its mark reaches Redis.
      scheduler.after(process.pausedUntil - scheduler.now - 1, () => {
        for (const link of world.network.linksTo(world.redis)) if (link.client === process) link.stall(BRIEF_STALL_MS);
      });
    };
    return process.name;
  },
} satisfies Record<string, Fault>;

export const FAULTS = {
  ...MYSQL_FAULTS,
  ...PROCESS_FAULTS,
  "cut a process off from Redis": (world) => cutOff(world, world.chance.pick(world.processes)),
  "lose the messages about marks"(world) {
    const process = world.chance.pick(world.processes);
    const until = world.scheduler.now + duration(world);
    world.redis.deafUntil.set(process, until);
    return `${process.name} until ${until.toFixed(0)}`;
  },
  "a process lapses unawares while the binlog is stalled"({ processes, network, redis, scheduler, chance }) {
    const process = chance.pick(processes);
    const deafMs = chance.between(800, 1200);
    redis.deafUntil.set(process, scheduler.now + deafMs);
    for (const link of network.links) if (link.kind === "binlog") link.stall(deafMs * 2);
    return `${process.name} for ${deafMs.toFixed(0)} ms`;
  },
  "a process lapses, and rejoins unheard"({ processes, redis, scheduler, chance }) {
    const process = chance.pick(processes);
    if (processes.some(({ pausedUntil }) => pausedUntil > scheduler.now)) return undefined;
    process.pause(scheduler.now, chance.between(900, 1100));
    for (const other of processes) if (other !== process) redis.deafUntil.set(other, process.pausedUntil + 300);
    return `${process.name} until ${process.pausedUntil.toFixed(0)}`;
  },
  "reset a connection": onLink((link) => link.reset()),
  "lose a connection silently": onLink((link) => link.lose()),
  "stall a connection": onLink((link, world) => link.stall(duration(world))),
  "slow Redis": congest("redis"),
  "Redis has long turns"(world) {
    const { tracking } = world.redis;
    tracking.longestTurnMs = world.chance.between(10, 50);
    world.scheduler.after(duration(world), () => (tracking.longestTurnMs = USUAL_TURN_MS));
    return `up to ${tracking.longestTurnMs.toFixed(0)} ms`;
  },
  "reset the tracking connection"({ redis }) {
    const hadAny = redis.tracking.trackers.size > 0;
    redis.tracking.loseTrackers();
    return hadAny ? "" : undefined;
  },
  "evict an entry, a guard or a filter": ({ redis }) => redis.evict("cachetail:{*}:[egb]*"),
  "evict any key": ({ redis, chance }) => redis.evict(chance.pick(["*", "*:state", "*leader*"])),
  "Redis fails over": rollBack((world) => interruptRedis(world, 2000)),
  "Redis fails over, and one process is not told": rollBack((world) => {
    cutOff(world, world.chance.pick(world.processes), "lose");
    interruptRedis(world, 100);
  }),
  "Redis fails over as a process starts, and another is not told": rollBack((world) => {
    const { processes, chance } = world;
    const place = chance.below(processes.length);
    const replaced = processes[place] as SimulatedProcess;
    cutOff(world, chance.pick(processes.filter((process) => process !== replaced)), "lose");
    interruptRedis(world, 100);
    if (!replaced.alive) return;
    replaced.crash();
    world.startProcess(place);
  }),
  async "Redis restarts empty"(world) {
    const untold = world.chance.happens(0.5) ? cutOff(world, world.chance.pick(world.processes), "lose") : "";
    interruptRedis(world, 300);
    await world.redis.loseAll();
    return untold;
  },
  "Redis rolls back behind a proxy": rollBack(() => {}),
} satisfies Record<string, Fault>;

export type TableFaultName = keyof typeof TABLE_FAULTS;
export type FaultName = keyof typeof FAULTS;
