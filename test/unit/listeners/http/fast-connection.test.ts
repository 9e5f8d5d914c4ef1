// Simple reads are answered without node:http. A client must not be able to tell.

import { once } from "node:events";
import type { Socket } from "node:net";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { SimpleRequestReader } from "../../../../src/listeners/http/simple-request.ts";
import { deferred } from "../../../../src/runtime/async.ts";
import { listen } from "../../../support/text-listener.ts";

const get = (key: string | number, headers = "") => `GET /v1/caches/text/${key} HTTP/1.1\r\nHost: x\r\n${headers}\r\n`;
const CLOSE = "Connection: close\r\n";
const reply = async (socket: Socket) => String((await once(socket, "data"))[0]);
const sizesIn = (replies: string) => [...replies.matchAll(/<(~*)>/g)].map(([, value = ""]) => value.length);

/** Holds every read until it is opened. */
function gate() {
  const [reached, opened] = [deferred<void>(), deferred<void>()];
  const beforeRead = () => {
    reached.resolve();
    return opened.promise;
  };
  return { beforeRead, reached: reached.promise, open: () => opened.resolve() };
}

test.for([
  ["a value", 3, "authorization:  Bearer secret \r\n", 200],
  ["a known value", 3, "Authorization: Bearer secret\r\nIf-None-Match: *\r\n", 304],
  ["a bad parameter", "x?y", "Authorization: Bearer secret\r\nConnection: Keep-Alive\r\n", 400],
  ["a wrong token", 3, "Authorization: Bearer guess\r\n", 401],
  ["no token", 3, "", 401],
] as const)("the reply for %s is the one that node:http sends", async ([, key, headers, status]) => {
  const { send } = await listen("http", { token: "secret" });
  const requests = [get(key, headers), get(key, `${headers}Content-Length: 0\r\n`)];
  expect(requests.map((request) => new SimpleRequestReader().read(request) !== undefined)).toEqual([true, false]);
  const replies = await Promise.all(requests.map((request) => reply(send(request))));
  const [fast, node] = replies.map((each) => each.replace(/(?<=\r\nDate: )\w+, \d+ \w+ \d+ [\d:]+ GMT/, ""));
  expect(fast).toBe(node);
  expect(fast).toContain(`HTTP/1.1 ${status} `);
});

test.for([
  get(1, "Content-Length: 5\r\n"),
  get(1, "transfer-ENCODING: chunked\r\n"),
  get(1, "Content-Length : 5\r\n"),
  get(1, "A: b\r\n Content-Length: 5\r\n"),
  get(1, "A: b\nContent-Length: 5\r\n"),
  get(1, "A: b\rContent-Length: 5\r\n"),
  get(1, "Cache-Control: max-age=0\r\nCache-Control: no-cache\r\n"),
  get(1, "Upgrade: h2c\r\n"),
  get(1, "Expect: 100-continue\r\n"),
  get(1, CLOSE),
  get(1) + get(2),
  `${get(1)}\r\n`,
  get(1).slice(0, -1),
  get(1).replace("Host", "Guest"),
  get(1).replace("1.1", "1.0"),
  get(1).replace("GET", "HEAD"),
  get("é"),
  get("a b"),
])("%j is left to node:http", (request) => {
  const reader = new SimpleRequestReader();
  expect(reader.read(get(1))?.url).toBe("/v1/caches/text/1");
  expect(reader.read(request)).toBeUndefined();
});

test("each request on a connection is judged by its own headers", async () => {
  const { send } = await listen("http", { token: "secret" });
  const socket = send(get(1, "Authorization: Bearer secret\r\n"));
  expect(await reply(socket)).toContain(" 200 ");
  socket.write(get(1));
  expect(await reply(socket)).toContain(" 401 ");
});

test("node:http takes a connection over with no byte lost, and a body is never read as a request", async () => {
  const { send } = await listen("http");
  const socket = send(get(1));
  expect(sizesIn(await reply(socket))).toEqual([1]);
  socket.write(get(2, `Content-Length: ${get(9).length}\r\n`));
  expect(sizesIn(await reply(socket))).toEqual([2]);
  socket.write(get(9));
  socket.write(get(3, CLOSE));
  expect(sizesIn(await text(socket))).toEqual([3]);
});

test.for([4, 5 << 20])("a request that comes during a read of %i bytes is answered after it", async (bytes) => {
  const { beforeRead, reached, open } = gate();
  const { send } = await listen("http", { beforeRead });
  const socket = send(get(bytes));
  await reached;
  socket.write(get(2) + get(3, CLOSE));
  // The answer on another connection shows that the server has had its turn to read those bytes.
  await reply(send(get("bad")));
  open();
  expect(sizesIn(await text(socket))).toEqual([bytes, 2, 3]);
});

test("a stop answers the read in hand and the first of a new connection, and closes idle connections at once", async () => {
  const { beforeRead, reached, open } = gate();
  const { send, close } = await listen("http", { beforeRead });
  const [busy, fresh, idle] = [send(get(1)), send(""), send(get("bad"))];
  await Promise.all([reached, reply(idle)]);
  const closed = close();
  await once(idle, "close");
  open();
  fresh.write(get(1));
  for (const socket of [busy, fresh]) expect(await text(socket)).toMatch(/Connection: close\r\n\r\n<~>$/);
  await closed;
});
