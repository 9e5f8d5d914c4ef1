// Lets one phase settle, and measures it. Every side plays as many operations as the others, so that their tables grow alike.

import type { Running } from "../../test/support/cachetail.ts";
import { ROUNDS } from "../measure.ts";
import { hitRatioOf } from "../sql/sides.ts";
import type { Phase } from "./rows.ts";
import { playRound, type Sample, type Side } from "./sides.ts";

/** How long the relay plays in a round. */
const ROUND_SECONDS = 2;
/** The peers play this many operations before the rounds, so that the relay's code is compiled. */
const WARM_UP_OPERATIONS = 2000;

export interface Sides {
  readonly cachetail: Side & { readonly proxy: Running };
  readonly relay: Side;
  readonly direct: Side | undefined;
}

export interface Measured {
  readonly hitRatio: number;
  readonly cachetail: readonly Sample[];
  readonly relay: readonly Sample[];
  /** Empty if that side is left out. */
  readonly direct: readonly Sample[];
}

const lasting = (seconds: number): string[] => [`--time=${seconds}`];
const counting = (operations: number): string[] => ["--time=0", `--events=${operations}`];

export async function measurePhase(
  sides: Sides,
  phase: Phase,
  phaseIndex: number,
  settleSeconds: number,
): Promise<Measured> {
  // Each run has a seed of its own, or it would repeat the reads of the run before.
  let seed = 1000 * phaseIndex;
  const nextLoad = (): string[] => [...phase.options, `--rand-seed=${++seed}`];
  const peers = sides.direct ? [sides.relay, sides.direct] : [sides.relay];

  const settling = nextLoad();
  const { operations } = await playRound(sides.cachetail, [...settling, ...lasting(settleSeconds)]);
  const sameWrites = [...settling, ...phase.withoutReads, ...counting(operations)];
  await Promise.all(peers.map(({ mysql }) => playRound({ mysql, port: mysql.port }, sameWrites)));
  const warmUp = [...nextLoad(), ...counting(WARM_UP_OPERATIONS)];
  for (const side of [...peers, sides.cachetail]) await playRound(side, warmUp);

  const samples = { cachetail: [] as Sample[], relay: [] as Sample[], direct: [] as Sample[] };
  const hitRatio = await hitRatioOf(sides.cachetail.proxy, async () => {
    for (let round = 0; round < ROUNDS; round++) {
      const load = nextLoad();
      const lead = await playRound(sides.relay, [...load, ...lasting(ROUND_SECONDS)]);
      const same = [...load, ...counting(lead.operations)];
      samples.relay.push(lead);
      samples.cachetail.push(await playRound(sides.cachetail, same));
      if (sides.direct) samples.direct.push(await playRound(sides.direct, same));
    }
  });
  return { hitRatio, ...samples };
}
