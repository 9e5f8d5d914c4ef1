import { expect, test } from "vitest";
import { Pacer } from "../../../src/listeners/pacer.ts";
import { ManualClock } from "../../support/manual-clock.ts";

/** A clock on which the test ends each turn of the event loop. */
class TurnClock extends ManualClock {
  readonly #due: (() => void)[] = [];

  override soon(action: () => void): void {
    this.#due.push(action);
  }

  get idle(): boolean {
    return this.#due.length === 0;
  }

  endTurn(): void {
    for (const action of this.#due.splice(0)) action();
  }
}

function flood(pacer: Pacer, count: number, answer: unknown, line = "flood"): number[] {
  const started: number[] = [];
  for (let index = 0; index < count; index++) {
    void pacer.run(line, 1, () => {
      started.push(index);
      return answer;
    });
  }
  return started;
}

test.for([
  { kind: "from memory", answer: "hit", perTurn: 512 },
  { kind: "from Redis", answer: Promise.resolve("hit"), perTurn: 64 },
])("of reads $kind, $perTurn start in a turn, in order, and then the pacer rests", ({ answer, perTurn }) => {
  const clock = new TurnClock();
  const started = flood(new Pacer(clock), 1400, answer);
  expect(started).toHaveLength(perTurn);
  clock.endTurn();
  expect(started).toHaveLength(2 * perTurn);
  for (let turn = 0; turn < 30; turn++) clock.endTurn();
  expect(started).toEqual(Array.from({ length: 1400 }, (_, index) => index));
  expect(clock.idle).toBe(true);
});

test("while connections arrive, reads only trickle, and afterwards they flow again", () => {
  const clock = new TurnClock();
  const pacer = new Pacer(clock);
  pacer.accepted();
  clock.endTurn();
  const started = flood(pacer, 1000, "hit");
  for (let turn = 0; turn < 9; turn++) {
    pacer.accepted();
    clock.endTurn();
  }
  expect(started).toHaveLength(10);
  clock.endTurn();
  expect(started).toHaveLength(522);
});

test("reads do not starve when connections arrive in turns that are long anyway", async () => {
  const clock = new TurnClock();
  const pacer = new Pacer(clock);
  const started = flood(pacer, 1000, "hit");
  pacer.accepted();
  await clock.advance(300);
  clock.endTurn();
  expect(started).toHaveLength(512 + 76);
});

test("a batch starts whole, and later turns make up for it", () => {
  const clock = new TurnClock();
  const pacer = new Pacer(clock);
  expect(pacer.run("flood", 1500, () => "batch")).toBe("batch");
  const started = flood(pacer, 1, "hit");
  clock.endTurn();
  expect(started).toEqual([]);
  clock.endTurn();
  expect(started).toEqual([0]);
});

test("work that fails after a wait fails alone, and too many waiters are refused", async () => {
  const clock = new TurnClock();
  const pacer = new Pacer(clock);
  flood(pacer, 512, "hit");
  const failing = pacer.run("flood", 1, () => {
    throw new Error("bad parameter");
  });
  const started = flood(pacer, 49_999, "hit");
  expect(() => pacer.run("flood", 1, () => "hit")).toThrow("50000 requests");
  clock.endTurn();
  await expect(failing).rejects.toThrow("bad parameter");
  expect(started).toHaveLength(511);
});

test("a read of another line waits neither behind a flood nor for a batch to be made up for", () => {
  const clock = new TurnClock();
  const pacer = new Pacer(clock);
  void pacer.run("batches", 1000, async () => "batch");
  flood(pacer, 5000, Promise.resolve("miss"));
  const calm = flood(pacer, 2, Promise.resolve("miss"), "calm");
  clock.endTurn();
  expect(calm).toEqual([0, 1]);
});
