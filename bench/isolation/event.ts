import { monitorEventLoopDelay } from "node:perf_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../../test/support/cachetail.ts";
import type { MysqlServer } from "../../test/support/servers/mysql.ts";
import { startStack } from "../../test/support/stack.ts";
import { atMost, type Claim, reported } from "../claim.ts";
import { CALM_TABLE } from "./calm.ts";
import { Processes } from "./processes.ts";
import type { Outcome, Row } from "./row.ts";
import { Scene } from "./scene.ts";
import { TROUBLED, troubledTable } from "./tables.ts";
import { LIGHT_LOAD, type WitnessLoad } from "./witness.ts";

export const MAX_MEGABYTES = 500;
const SET_UP_MS = 30_000;
/** A shorter event is followed by quiet reading, since a tailer that hangs shows only once `maxStaleness` has passed. */
const LEAST_READING_MS = 10_000;

/** Something that happens to the table `troubled`, or to a server, while `calm` is being read. */
export interface TroubleEvent {
  readonly name: string;
  readonly title: string;
  /** It must create `troubled`, with every `version` at 0. The default is that table alone, with 1,000 rows. */
  readonly schema?: string;
  /** All but calm. They must include `troubled`, which is the default. */
  readonly caches?: readonly Settings[];
  readonly load?: WitnessLoad;
  /** The first process is the tailer, and the last gets the reads. The default is one for both. */
  readonly processCount?: number;
  /** The elections that the event itself calls for, by stopping the tailer. */
  readonly elections?: number;
  /** Causes the trouble, ends it as an operator would, and gives the claims that are the event's own. */
  readonly play: (scene: Scene) => Promise<Claim[]>;
}

export function eventRow(event: TroubleEvent): Row {
  return { name: event.name, title: event.title, run: (mysql) => run(event, mysql) };
}

async function run(event: TroubleEvent, mysql: MysqlServer): Promise<Outcome> {
  const { schema = troubledTable(1000), caches = [TROUBLED], load = LIGHT_LOAD, processCount = 1 } = event;
  const stack = await startStack(mysql, { schema: CALM_TABLE + schema, caches });
  const scene = new Scene(mysql, stack, new Processes(stack, mysql.port, caches), load);
  try {
    for (let started = 0; started < processCount; started++) await scene.processes.start();
    if (!(await scene.hitsWithin(SET_UP_MS, TROUBLED.name))) throw new Error("The troubled cache never hit.");
    await scene.calm.warm();
    return await measure(event, scene);
  } catch (error) {
    console.log(stack.diagnostics().slice(-3000));
    throw error;
  } finally {
    await scene.close();
  }
}

async function measure(event: TroubleEvent, scene: Scene): Promise<Outcome> {
  const { calm, witness, processes } = scene;
  const [flushesBefore, electionsBefore] = [await processes.calmFlushes(), processes.timesLogged("elected")];
  const stalls = monitorEventLoopDelay();
  await witness.startWriting(() => scene.connect());
  stalls.enable();
  scene.startReading();

  const [ownClaims] = await Promise.all([event.play(scene), sleep(LEAST_READING_MS)]);
  await witness.stopWriting();
  // Calm is still being read, because an event is not over until cachetail has worked off what it left behind.
  const recovery = await witness.recover();
  await scene.stopReading();
  stalls.disable();

  return {
    headline: { ...calm.claims(), memory: atMost("peak memory", processes.peakMegabytes(), MAX_MEGABYTES, " MB") },
    claims: [
      atMost("flushes of calm", (await processes.calmFlushes()) - flushesBefore, 0),
      atMost("elections", processes.timesLogged("elected") - electionsBefore, event.elections ?? 0),
      ...witness.claims(),
      recovery,
      ...ownClaims,
      reported("the load generator's longest stall", `${Math.round(stalls.max / 1e6)} ms`),
    ],
  };
}
