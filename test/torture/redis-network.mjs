// Loaded into each process under test, to break its network to Redis and nobody else's. A relay cannot do that, because
// Sentinel and Cluster tell every client the servers' own addresses.
//
// At each SIGUSR2 it reads its new state from a file:
//   whole        all is well
//   partitioned  no bytes pass either way; they arrive late once the network is whole, as with TCP
//   deaf         subscribers hear nothing; they are cut once the network is whole, so their messages are lost

import cluster from "node:cluster";
import { subscribe } from "node:diagnostics_channel";
import { readFileSync } from "node:fs";

const REDIS_COMMAND = /^\*\d+\r\n/;
const SUBSCRIBE = /\r\ns?subscribe\r\n/i;

const sockets = new Set();
const subscribers = new WeakSet();
/** What ends the trouble of each socket that has some. */
const mends = new Map();
let state = "whole";

function disturb(socket) {
  if (mends.has(socket)) return;
  if (state === "partitioned") {
    socket.pause().cork();
    mends.set(socket, () => socket.resume().uncork());
  } else if (state === "deaf" && subscribers.has(socket)) {
    socket.pause();
    mends.set(socket, () => socket.destroy());
  }
}

function watch(socket) {
  const write = socket.write.bind(socket);
  socket.once("close", () => sockets.delete(socket));
  socket.write = (bytes, ...rest) => {
    const start = String(bytes.slice(0, 32));
    if (REDIS_COMMAND.test(start)) {
      sockets.add(socket);
      if (SUBSCRIBE.test(start)) subscribers.add(socket);
      disturb(socket);
    }
    return write(bytes, ...rest);
  };
}

// Connecting puts the socket's own `write` back, so it can be replaced only afterwards.
subscribe("net.client.socket", ({ socket }) => socket.once("connect", () => watch(socket)));

process.on("SIGUSR2", () => {
  state = readFileSync(process.env.TORTURE_NETWORK_FILE, "utf8");
  for (const mend of mends.values()) mend();
  mends.clear();
  for (const socket of sockets) disturb(socket);
  const isSupervisor = Object.keys(cluster.workers ?? {}).length > 0;
  if (state !== "whole" && mends.size === 0 && !isSupervisor)
    throw new Error("No connection to Redis was found, so the fault would do nothing.");
});
