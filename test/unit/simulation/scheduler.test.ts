import { expect, test } from "vitest";
import { Scheduler } from "../../simulation/scheduler.ts";

test("events keep their order through a pause that is made longer, as the bytes of a connection do", async () => {
  const scheduler = new Scheduler();
  const actor = { name: "client", alive: true, pausedUntil: 10 };
  const heard: [string, number][] = [];
  scheduler.after(1, () => heard.push(["first", scheduler.now]), actor);
  scheduler.after(2, () => (actor.pausedUntil = 20));
  scheduler.after(3, () => heard.push(["second", scheduler.now]), actor);

  await scheduler.runFor(30, () => false);

  expect(heard).toEqual([
    ["first", 20],
    ["second", 20],
  ]);
});
