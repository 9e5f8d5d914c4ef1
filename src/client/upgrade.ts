import { request as httpRequest } from "node:http";
import { request as httpsRequest } from "node:https";
import type { Socket } from "node:net";
import { STREAM_PATH, STREAM_PROTOCOL } from "../runtime/stream-protocol.ts";
import type { BatchOptions } from "./batches.ts";

/** Reads wait for the upgrade, and must still have time to go by plain HTTP. */
const SHARE_OF_TIMEOUT = 1 / 4;
const MOST_WAIT_MS = 2000;

/** Gives undefined for any failure. Plain HTTP then either works, or meets the same failure and reports it. */
export function upgrade({ url, headers, timeoutMs }: BatchOptions): Promise<Socket | undefined> {
  return new Promise((resolve) => {
    const request = (url.startsWith("https:") ? httpsRequest : httpRequest)(url + STREAM_PATH, {
      agent: false,
      headers: { ...headers, connection: "Upgrade", upgrade: STREAM_PROTOCOL },
      timeout: Math.min(timeoutMs * SHARE_OF_TIMEOUT, MOST_WAIT_MS),
    });
    const giveUp = (): void => {
      request.destroy();
      resolve(undefined);
    };
    request.on("upgrade", (_, socket: Socket) => resolve(socket.setTimeout(0).setNoDelay(true)));
    request.on("response", giveUp).on("timeout", giveUp).on("error", giveUp).end();
  });
}
