// An application's endpoint that costs next to nothing, and gives about 400 bytes of JSON.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

const server = createServer(({ url }, response) => {
  response.setHeader("Content-Type", "application/json").end(JSON.stringify({ url, text: "x".repeat(380) }));
}).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`));
