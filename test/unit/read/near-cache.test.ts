import { expect, test } from "vitest";
import { NearCache } from "../../../src/read/near-cache.ts";
import type { EntryKey } from "../../../src/store/entries.ts";

const MAX_BYTES = 100_000;

function setUp() {
  const near = new NearCache(MAX_BYTES);
  const set = (id: string, bytes = 500) => {
    const key = { entry: `entry ${id}`, guards: [`guard ${id}`, "any row"], bucket: 0 } as unknown as EntryKey;
    near.set(id, key, "stamp", { outcome: "miss", body: "x".repeat(bytes), until: 1 }, 0);
  };
  return { near, set };
}

test("a scan does not push out what has been read again, and memory stays within its limit", () => {
  const { near, set } = setUp();
  const hot = Array.from({ length: 40 }, (_, index) => `hot ${index}`);
  for (const id of hot) set(id);
  for (const id of hot) near.get(id);
  for (let row = 0; row < 1000; row++) set(`scan ${row}`);
  expect(hot.filter((id) => !near.get(id))).toEqual([]);
  expect([near.get("scan 0"), near.get("scan 999")?.id]).toEqual([undefined, "scan 999"]);
  expect(near.bytes).toBeLessThanOrEqual(MAX_BYTES);
});

test("what is hot now takes the place of what was hot before", () => {
  const { near, set } = setUp();
  for (let index = 0; index < 1000; index++) {
    set(`key ${index}`);
    expect(near.get(`key ${index}`)).toBeDefined();
  }
  expect(near.get("key 0")).toBeUndefined();
  expect(near.bytes).toBeLessThanOrEqual(MAX_BYTES);
});

test.for(["entry a", "guard a", "any row"])("a delete of %s removes the value, proven or not", (name) => {
  for (const isProven of [false, true]) {
    const { near, set } = setUp();
    set("a");
    if (isProven) near.get("a");
    near.drop(name);
    expect([near.get("a"), near.bytes]).toEqual([undefined, 0]);
  }
});

test("a value that is too large is not taken", () => {
  const { near, set } = setUp();
  set("large", MAX_BYTES / 16);
  expect(near.get("large")).toBeUndefined();
});
