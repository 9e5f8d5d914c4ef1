import { type Claim, printClaims, reported } from "../claim.ts";
import { figure } from "../measure.ts";
import { withRig } from "../rig.ts";
import { type Reads, shop } from "./shop.ts";
import { type Compare, comparer, createTables, LISTENER, MYSQL, startListener } from "./sides.ts";

/** The search ends at a mix that runs within this share of MySQL's rate, or else after so many mixes. */
const CLOSE_ENOUGH = 0.04;
const MAX_MIXES = 4;

interface Mix {
  readonly missPercent: number;
  /** The time of a read through the listener, as a multiple of MySQL's. */
  readonly cost: number;
}

/** Finds the hit ratio at which the MySQL listener is as fast as MySQL alone. */
export function breakEven(): Promise<void> {
  return withRig("", async (rig) => {
    await createTables(rig.mysql);
    const { proxy, port } = await startListener(rig, 1);
    const compare = comparer(rig.mysql, { [LISTENER]: proxy }, { [LISTENER]: port, [MYSQL]: rig.mysql.port });
    const claims = [await search(compare, "point"), await search(compare, "join")];
    console.log("\nWhere the MySQL listener starts to pay");
    printClaims(claims);
  });
}

/** The cost is not linear in the misses, so each guess is run, and the next lies between the nearest mixes on either side. */
async function search(compare: Compare, reads: Reads): Promise<Claim> {
  const run = async (missPercent: number): Promise<Mix> => {
    const title = `A ${reads} read as text, ${missPercent}% of them new`;
    const { rateOver: ratioTo } = await compare(title, shop(reads, { missPercent }), [MYSQL]);
    return { missPercent, cost: 1 / ratioTo(MYSQL) };
  };
  const what = `The hit ratio for a ${reads} read`;
  let [faster, slower] = [await run(0), await run(100)];
  if (faster.cost >= 1) return reported(what, "none");
  if (slower.cost <= 1) return reported(what, "any");

  for (let mixes = 1; ; mixes++) {
    const share = (1 - faster.cost) / (slower.cost - faster.cost);
    const mix = await run(Math.round(faster.missPercent + share * (slower.missPercent - faster.missPercent)));
    if (Math.abs(mix.cost - 1) <= CLOSE_ENOUGH || mixes === MAX_MIXES)
      return reported(what, `${100 - mix.missPercent}%, where it ran at ${figure(1 / mix.cost)} times MySQL`);
    if (mix.cost < 1) faster = mix;
    else slower = mix;
  }
}
