// The faults of the clients that have a near cache, and of their connections. Those of their proxies are in faults.ts.
import { LONGEST_FAULT_MS } from "./faults.ts";
import type { NearClient } from "./near-client.ts";
import type { Link } from "./network.ts";
import type { World } from "./world.ts";

/** Starts a fault, and says whether it hit anything. Each ends by itself. */
type ClientFault = (client: NearClient, world: World) => boolean;

/** Most that matter last longer than `maxStaleness`. */
const duration = ({ chance }: World): number => chance.between(200, LONGEST_FAULT_MS);

function pause(client: NearClient, world: World): void {
  const { scheduler } = world;
  client.pausedUntil = Math.max(client.pausedUntil, scheduler.now + duration(world));
  scheduler.note("fault", `${client.name} is paused until ${client.pausedUntil.toFixed(0)}`);
}

function onLink(act: (link: Link, world: World) => void): ClientFault {
  return ({ link }, world) => {
    if (!link?.open) return false;
    act(link, world);
    return true;
  };
}

export const CLIENT_FAULTS = {
  "pause a client"(client, world) {
    pause(client, world);
    return true;
  },
  "pause a client as its ping is answered"(client, world) {
    client.atNextTrust = () => pause(client, world);
    return true;
  },
  "cut a client off silently": onLink((link) => link.lose()),
  "close a client's connection": onLink((link) => link.reset()),
  "stall a client's connection": onLink((link, world) => link.stall(duration(world))),
  "slow clients"(_, world) {
    const { network, scheduler, chance } = world;
    network.congestionMs.client = chance.between(5, 400);
    scheduler.after(duration(world), () => (network.congestionMs.client = 0));
    return true;
  },
} satisfies Record<string, ClientFault>;

export type ClientFaultName = keyof typeof CLIENT_FAULTS;
