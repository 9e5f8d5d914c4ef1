import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fromStored } from "../../../../src/listeners/mysql/session/stored-reply.ts";
import { cacheNameOf, sharedRuleFormat, textOfRule } from "../../../../src/plan/shapes/shared-rule.ts";

// The file was written by the release that brought in these formats. It is never changed.
const { reply, rule } = JSON.parse(
  readFileSync(new URL("../../../fixtures/listener-1/stored.json", import.meta.url), "utf8"),
);
const bytes = (hex: string) => Buffer.from(hex, "hex").toString("latin1");

test("a reply of format 1 gives its packets, with the status of the session that reads it", () => {
  const [autocommit, inTransaction] = [2, 1];
  expect(fromStored(bytes(reply.body), autocommit)).toEqual({ rows: 1, offset: 3, packets: bytes(reply.packets) });
  expect(fromStored(bytes(reply.body), inTransaction).packets).toBe(
    bytes(reply.packets.replaceAll("fe00000200", "fe00000100")),
  );
});

test("a rule of format 1 keeps its text and its cache's name", () => {
  const read = sharedRuleFormat.parse(JSON.parse(rule.text));
  expect([textOfRule(read), cacheNameOf(read)]).toEqual([rule.text, rule.cache]);
});
