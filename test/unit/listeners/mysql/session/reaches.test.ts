import { expect, test } from "vitest";
import { reaches } from "../../../../../src/listeners/mysql/session/settings.ts";

const TAILED = { id: "one", boot: 1000 };

test.for([
  ["the tailed run", { id: "one", boot: 1000 }, 1000, true],
  ["the tailed run, after 50 million calls of UUID_SHORT", { id: "one", boot: 1003 }, 90_000, true],
  ["an earlier run", { id: "one", boot: 500 }, 900, false],
  ["a later run", { id: "one", boot: 89_998 }, 90_000, false],
  ["another server", { id: "two", boot: 1000 }, 90_000, false],
] as const)("a session of %s", ([, server, askedAt, isTailed]) => {
  expect(reaches({ server, askedAt } as never, TAILED)).toBe(isTailed);
});
