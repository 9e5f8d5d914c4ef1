import { expect, test } from "vitest";
import { differences } from "../../../src/store/compare/values.ts";

const areSame = (cached: unknown[], truth: unknown[], loosely: boolean) =>
  differences(cached, truth, { loosely, ordered: false }).length === 0;

test.for([true, false])("rows in no order are the same only if each comes as often (loosely: %s)", (loosely) => {
  const [a, b] = [{ id: 1 }, { id: 2 }];
  expect(areSame([a, b, a], [a, a, b], loosely)).toBe(true);
  expect(areSame([a, b, b], [a, a, b], loosely)).toBe(false);
  expect(areSame([a, b], [b, a, a], loosely)).toBe(false);
});

test("rows in the application's spelling find their partners among rows in ours", () => {
  const truth = [{ user_id: 1 }, { user_id: 2 }, { user_id: 3 }];
  expect(areSame([{ userId: "3" }, { user_id: 1 }, { userId: 2 }], truth, true)).toBe(true);
  expect(areSame([{ userId: "1" }, { user_id: 1 }, { userId: 2 }], truth, true)).toBe(false);
  expect(areSame([{ userId: "3" }, { user_id: 1 }, { userId: 2 }], truth, false)).toBe(false);
});

test("names that differ only in their spelling are each compared with their own", () => {
  const truth = { doc: { _id: "a", id: 7 } };
  const how = { loosely: true, exactColumns: true, ordered: true };
  expect(differences({ doc: { _id: "a", id: 7 } }, truth, how)).toEqual([]);
  expect(differences({ doc: { _id: "b", id: 7 } }, truth, how)).toEqual(["doc._id"]);
});

test("a long list in another order is not compared row against row", () => {
  let looks = 0;
  const rowOf = (id: number) => ({
    get id() {
      looks++;
      return id;
    },
  });
  const truth = Array.from({ length: 500 }, (_, id) => ({ id }));
  expect(
    areSame(
      truth.map(({ id }) => rowOf((id * 7) % 500)),
      truth,
      true,
    ),
  ).toBe(true);
  expect(looks).toBeLessThan(5 * truth.length);
});
