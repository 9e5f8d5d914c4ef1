import { Client } from "../src/client/index.ts";
import type { Child } from "../test/support/servers/child.ts";
import { checkpointed, drain, OWNED, TOUCH, writeBacklog } from "./backlog.ts";
import { alternate, ROUNDS, range, record, seconds } from "./measure.ts";
import { items, readEach, residentMegabytes, withRig } from "./rig.ts";

const SMALL = 10_000;
const LARGE = SMALL * 10;

/** Each ratio is what ten times as much costs. */
export function growth(): Promise<void> {
  return withRig(`${items(LARGE)}; ${TOUCH}`, async (rig) => {
    const { stack, direct } = rig;
    const rounds = Math.min(ROUNDS, 3);
    const memory = new Map<string, number[]>();
    const fill = (count: number) => async (): Promise<number> => {
      await stack.redis.client.flushall();
      const proxy = await stack.start(direct);
      const client = new Client({ url: proxy.url });
      const took = await seconds(async () => {
        for (let pass = 0; pass < 2; pass++) await readEach((id) => client.get("item", id), range(count));
      });
      memory.set(`${count} keys`, [...(memory.get(`${count} keys`) ?? []), await residentMegabytes(proxy)]);
      await proxy.kill();
      return took;
    };
    record(
      "Filling keys and reading them again",
      "s",
      await alternate({ [`${LARGE} keys`]: fill(LARGE), [`${SMALL} keys`]: fill(SMALL) }, rounds),
    );
    record("Resident memory afterwards", "MB", memory);

    await stack.redis.client.flushall();
    // All watch the one table, so each change is mapped for every cache.
    const caches = (count: number) =>
      range(count).map((index) => (index === 0 ? OWNED : { ...OWNED, name: `c${index}`, key: `c${index}:{id}` }));
    const [one, ten, hundred] = [
      await checkpointed(rig, caches(1)),
      await checkpointed(rig, caches(10), "ten"),
      await checkpointed(rig, caches(100), "hundred"),
    ];
    await writeBacklog(rig, LARGE);
    const took = (count: number, start: () => Promise<Child>) => async () => count / (await drain(rig, count, start));
    record(
      "A backlog",
      "s",
      await alternate(
        { [`${LARGE} transactions`]: took(LARGE, one), [`${SMALL} transactions`]: took(SMALL, one) },
        rounds,
      ),
    );
    record(
      `A backlog of ${SMALL}`,
      "s",
      await alternate({ "100 caches": took(SMALL, hundred), "10 caches": took(SMALL, ten) }, rounds),
    );
  });
}
