// Which sessions of one account may share entries.

import { expect, test } from "vitest";
import { Eras, type Privileges } from "../../../../../src/listeners/mysql/cache/privileges.ts";
import type { Gate } from "../../../../../src/read/gate.ts";
import type { Random } from "../../../../../src/runtime/random.ts";
import { ManualClock } from "../../../../support/manual-clock.ts";

const BOUND_MS = 5000;

function setUp(generation: string | undefined) {
  const clock = new ManualClock();
  const server = { generation, verifiedAt: 0, grants: ["GRANT SELECT"], asked: 0 };
  const gate = {
    get verified() {
      return server.generation !== undefined;
    },
    coverage: () => ({ of: () => server.generation && { generation: server.generation } }),
    verifiedAsOf: () => server.verifiedAt,
  };
  let tokens = 0;
  const eras = new Eras(gate as unknown as Gate, BOUND_MS, clock, { token: () => `own ${tokens++}` } as Random);
  const logIn = async () => {
    await clock.advance(1);
    const session = eras.beginLogin();
    await session.noteLogin("app", async () => server.grants);
    await clock.advance(1);
    return session;
  };
  const nameOf = async (session: Privileges) => {
    if (session.grantsAreDue("app", clock.now())) {
      server.asked++;
      await session.checkGrants("app", async () => server.grants);
    }
    return session.name("app");
  };
  const share = async (one: Privileges, other: Privileges) => (await nameOf(one)) === (await nameOf(other));
  return { clock, server, logIn, nameOf, share };
}

test("sessions of one era share, and ask for their grants once in each bound between them", async () => {
  const { clock, server, logIn, share } = setUp("first");
  const [one, other] = [await logIn(), await logIn()];
  expect([await share(one, other), server.asked]).toEqual([true, 1]);
  await clock.advance(BOUND_MS + 1);
  expect([await share(one, other), server.asked]).toEqual([true, 2]);
});

test("a statement about accounts parts the earlier sessions from the later ones", async () => {
  const { clock, server, logIn, share } = setUp("first");
  const [one, other] = [await logIn(), await logIn()];
  server.verifiedAt = clock.now();
  await share(one, other);
  server.generation = "second";
  expect([await share(one, other), await share(one, await logIn())]).toEqual([true, false]);
  // MySQL reads the privileges on a database again at each USE.
  one.noteRead("use");
  expect(await share(one, other)).toBe(false);
});

test("a session that logged in just before the era's end was heard of shares with nobody", async () => {
  const { server, logIn, share } = setUp("first");
  const [one, other] = [await logIn(), await logIn()];
  server.generation = "second";
  expect(await share(one, other)).toBe(false);
});

test("grants that change with no statement end the old entries, and the sharing of all earlier sessions", async () => {
  const { clock, server, logIn, nameOf, share } = setUp("first");
  const early = await logIn();
  const before = await nameOf(early);
  server.grants = ["GRANT USAGE"];
  const between = await logIn();
  await clock.advance(BOUND_MS);
  expect(await nameOf(early)).not.toBe(before);
  expect([await share(early, between), await share(await logIn(), await logIn())]).toEqual([false, true]);
});

test.for([
  [["GRANT SELECT"], true],
  [["GRANT USAGE"], false],
] as const)("a login before any era joins the first if the account then has %j: %s", async ([grants, joins]) => {
  const { server, logIn, share } = setUp(undefined);
  const early = await logIn();
  Object.assign(server, { generation: "first", grants });
  expect(await share(early, await logIn())).toBe(joins);
});

test("a change before any session has read parts them too, even if a logged statement follows", async () => {
  for (const generation of ["first", "second"]) {
    const { clock, server, logIn, share } = setUp("first");
    const early = await logIn();
    server.grants = ["GRANT USAGE"];
    const [soonAfter] = [await logIn(), await clock.advance(BOUND_MS)];
    const late = await logIn();
    server.verifiedAt = clock.now();
    await share(late, late);
    server.generation = generation;
    expect([await share(early, soonAfter), await share(early, late)]).toEqual([false, false]);
  }
});

test("sessions share again after a SET ROLE", async () => {
  const { server, logIn, share } = setUp("first");
  const [one, other] = [await logIn(), await logIn()];
  server.grants = ["GRANT SELECT", "GRANT INSERT"];
  for (const session of [one, other]) session.noteRead("set-role");
  expect(await share(one, other)).toBe(true);
});
