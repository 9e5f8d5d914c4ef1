import { expect, test } from "vitest";
import { deferred } from "../../../src/runtime/async.ts";
import { Overloaded, Semaphore, type SemaphoreLimits, type Tenant } from "../../../src/runtime/semaphore.ts";
import { ManualClock } from "../../support/manual-clock.ts";

interface Job {
  state: "waiting" | "running" | "refused";
  readonly finish: () => Promise<void>;
}

interface Bench {
  readonly clock: ManualClock;
  readonly semaphore: Semaphore;
  /** Submits jobs that run until they are told to finish. */
  readonly submit: (count: number, tenant: Tenant, slots?: number) => Promise<Job[]>;
}

function bench(limits: Partial<SemaphoreLimits> = {}): Bench {
  const clock = new ManualClock();
  const semaphore = new Semaphore({ poolSize: 16, queueLimit: 100, queryTimeoutMs: 1000, ...limits }, "MySQL", clock);
  const submitOne = (tenant: Tenant, slots?: number): Job => {
    const done = deferred<void>();
    const job: Job = {
      state: "waiting",
      finish() {
        done.resolve();
        return clock.advance(0);
      },
    };
    const work = (): Promise<void> => {
      job.state = "running";
      return done.promise;
    };
    semaphore.run(work, tenant, slots).catch((error: unknown) => {
      if (error instanceof Overloaded) job.state = "refused";
    });
    return job;
  };
  return {
    clock,
    semaphore,
    async submit(count, tenant, slots) {
      const jobs = Array.from({ length: count }, () => submitOne(tenant, slots));
      await clock.advance(0);
      return jobs;
    },
  };
}

const cache = (name: string, ...resources: string[]): Tenant => ({ name, resources });
const count = (jobs: Job[], state: Job["state"]): number => jobs.filter((job) => job.state === state).length;

test.for([
  [1, 1],
  [2, 1],
  [4, 3],
  [16, 12],
  [100, 75],
])("of %i slots, a tenant that is alone gets %i", async ([poolSize, share]) => {
  expect(count(await bench({ poolSize }).submit(100, cache("a", "t")), "running")).toBe(share);
});

test("five caches on one table have one share", async () => {
  const { semaphore, submit } = bench();
  for (const name of "abcde") await submit(10, cache(name, "locked"));
  expect(semaphore.running).toBe(12);
  expect(count(await submit(3, cache("calm", "calm")), "running")).toBe(3);
});

test("two stuck tables leave a slot for a third", async () => {
  const { submit } = bench();
  await submit(20, cache("a", "first"));
  await submit(20, cache("b", "second"));
  expect(count(await submit(1, cache("calm", "calm")), "running")).toBe(1);
});

test("a stuck join does not shut out the caches of its other table", async () => {
  const { submit } = bench();
  await submit(20, cache("join", "calm", "locked"));
  await submit(20, cache("plain", "locked"));
  const calm = await submit(2, cache("calm", "calm"));
  expect(calm.map(({ state }) => state)).toEqual(["running", "waiting"]);
  await calm[0]?.finish();
  expect(calm[1]?.state).toBe("running");
});

test("no number of joins with a locked table takes the last slot", async () => {
  const { submit } = bench();
  for (const name of "abcdef") await submit(15, cache(name, name, "locked"));
  expect(count(await submit(1, cache("calm", "calm")), "running")).toBe(1);
});

test("the caches of one table take turns", async () => {
  const { submit } = bench({ poolSize: 1 });
  const busy = await submit(10, cache("busy", "t"));
  const [rare] = await submit(1, cache("rare", "t"));
  await busy[0]?.finish();
  await busy[1]?.finish();
  expect([rare?.state, busy[2]?.state]).toEqual(["running", "waiting"]);
});

test("a full queue takes its places back from the table that has most", async () => {
  const { semaphore, submit } = bench({ poolSize: 1, queueLimit: 20 });
  const stuck: Job[] = [];
  for (let index = 0; index < 21; index++) stuck.push(...(await submit(1, cache(`stuck-${index}`, "locked"))));
  const calm = await submit(15, cache("calm", "calm"));
  expect([count(calm, "waiting"), count(stuck, "waiting"), count(stuck, "refused")]).toEqual([10, 10, 10]);
  expect(semaphore.waiting).toBe(20);
});

test("a wait ends with the timeout, and leaves nothing behind", async () => {
  const { clock, semaphore, submit } = bench({ poolSize: 1 });
  const [first, second] = await submit(2, cache("a", "t"));
  await clock.advance(1000);
  await first?.finish();
  expect([second?.state, semaphore.running, semaphore.waiting]).toEqual(["refused", 0, 0]);
});

test("heavy work takes several slots", async () => {
  expect(count(await bench().submit(10, cache("a", "t"), 4), "running")).toBe(3);
});

test("waiters start when slots are added", async () => {
  const { clock, semaphore, submit } = bench();
  semaphore.resize(1);
  const jobs = await submit(5, cache("a", "t"));
  expect(count(jobs, "running")).toBe(1);
  semaphore.resize(16);
  await clock.advance(0);
  expect(count(jobs, "running")).toBe(5);
});
