// Recognises the one kind of request that is answered without node:http. Whatever is in the least unusual is not
// refused here, but left to Node's parser, so the two can never disagree on where a request ends.

import type { IncomingHttpHeaders } from "node:http";
import { STREAM_PATH, STREAM_PROTOCOL } from "../../runtime/stream-protocol.ts";

/** A longer head is left to Node. */
export const MAX_HEAD_BYTES = 8192;
const REQUEST_LINE = /^GET (\/v1\/caches\/[!-~]*) HTTP\/1\.1\r\n/;
const HEADER = /^([\w-]+):([\t -~]*)$/;
/** These announce a body, or change how the connection goes on. */
const UNUSUAL = new Set(["content-length", "transfer-encoding", "expect", "upgrade"]);

export interface SimpleRequest {
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
}

/** Reads the requests of one connection. */
export class SimpleRequestReader {
  /** A client sends the same headers again and again, so the last ones are kept, with their text. */
  #headerText = "";
  #headers: IncomingHttpHeaders | undefined;

  /** Undefined unless `text` is exactly one whole GET of a cache, with no body, on a connection that stays open. */
  read(text: string): SimpleRequest | undefined {
    const line = REQUEST_LINE.exec(text);
    if (!line) return undefined;
    const headerText = text.slice(line[0].length);
    if (headerText !== this.#headerText) {
      this.#headerText = headerText;
      this.#headers = headersIn(headerText);
    }
    return this.#headers && { url: line[1] as string, headers: this.#headers };
  }
}

/** Undefined unless `text` is exactly the request with which `cachetail/client` asks for a stream. */
export function readUpgrade(text: string): IncomingHttpHeaders | undefined {
  const line = `GET ${STREAM_PATH} HTTP/1.1\r\n`;
  const headers = text.startsWith(line) ? headersIn(text.slice(line.length), "upgrade") : undefined;
  return headers?.upgrade === STREAM_PROTOCOL ? headers : undefined;
}

function headersIn(text: string, connection: "keep-alive" | "upgrade" = "keep-alive"): IncomingHttpHeaders | undefined {
  const end = "\r\n\r\n";
  if (!text.endsWith(end)) return undefined;
  const headers: Record<string, string> = Object.create(null);
  for (const line of text.slice(0, -end.length).split("\r\n")) {
    const [, given, value = ""] = HEADER.exec(line) ?? [];
    const name = given?.toLowerCase();
    if (name === undefined || name in headers || (UNUSUAL.has(name) && name !== connection)) return undefined;
    headers[name] = value.trim();
  }
  const staysOpen = (headers.connection ?? "keep-alive").toLowerCase() === connection;
  return staysOpen && headers.host !== undefined ? headers : undefined;
}
