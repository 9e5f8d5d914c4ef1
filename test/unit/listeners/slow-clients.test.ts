import { once } from "node:events";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { eventually } from "../../support/eventually.ts";
import { listen } from "../../support/text-listener.ts";

/** Five of these fit the budget, and no socket's buffer takes one. */
const LARGE = 15 << 20;
const PROTOCOLS = [
  {
    protocol: "http",
    request: (bytes: number) => `GET /v1/caches/text/${bytes} HTTP/1.1\r\nHost: x\r\n\r\n`,
    last: "GET /v1/caches/text/1 HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n",
    served: /^HTTP\/1.1 200/,
    refused: /^HTTP\/1.1 503/,
  },
  {
    protocol: "resp",
    request: (bytes: number) => `GET text:${bytes}\r\n`,
    last: "GET text:1\r\nQUIT\r\n",
    served: /^\$\d+/,
    refused: /^-ERR overloa/,
  },
] as const;

/** Gives the start of a reply, and never takes the rest. */
async function startOf(socket: Socket): Promise<string> {
  await once(socket, "readable");
  return String(socket.read(12));
}

test.for(PROTOCOLS)("over $protocol, clients that take no replies fill only a budget", async (speech) => {
  const { request, served, refused } = speech;
  const { budget, clock, send } = await listen(speech.protocol);
  const stalled = [0, 1, 2, 3, 4].map((index) => send(request(LARGE + index)));
  for (const start of await Promise.all(stalled.map(startOf))) expect(start).toMatch(served);

  expect(await startOf(send(request(LARGE + 5)))).toMatch(refused);
  expect(await startOf(send(request(10_000)))).toMatch(served);

  await clock.advance(5000);
  const later = send(request(LARGE + 5));
  expect(await startOf(later)).toMatch(served);

  for (const socket of [...stalled, later]) socket.destroy();
  await eventually(() => expect(budget.bytes).toBe(0));
});

test.for(PROTOCOLS)("over $protocol, long and short replies of a pipeline come whole and in order", async (speech) => {
  const { budget, send } = await listen(speech.protocol);
  const sizes = [9 << 20, 5, (9 << 20) + 1, 65_536, 5000, 7];
  const replies = await text(send(sizes.map(speech.request).join("") + speech.last));
  const values = replies.split("<").slice(1);
  expect(values.map((value) => value.indexOf(">"))).toEqual([...sizes, 1]);
  expect(budget.bytes).toBe(0);
});

test.for(PROTOCOLS)("over $protocol, a client that leaves in a pipeline gives all back", async (speech) => {
  const { budget, send } = await listen(speech.protocol);
  const socket = send([LARGE, 100_000, 200_000, 5000].map(speech.request).join(""));
  await startOf(socket);
  expect(budget.bytes).toBeGreaterThan(LARGE);
  socket.destroy();
  await eventually(() => expect(budget.bytes).toBe(0));
});
