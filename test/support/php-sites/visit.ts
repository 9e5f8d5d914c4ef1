import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { LOOPBACK } from "../servers/free-port.ts";

export interface Page {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

export interface PageOptions {
  /** Makes the request a POST of this form. */
  readonly form?: Readonly<Record<string, string>>;
  readonly headers?: Readonly<Record<string, string>>;
}

export type Visit = (path: string, options?: PageOptions) => Promise<Page>;

/** Asks the web server on `port` for pages of the site whose address is `host`. */
export function visitor(port: number, host: string): Visit {
  return async (path, { form, headers } = {}) => {
    const outgoing = request({
      host: LOOPBACK,
      port,
      path,
      method: form ? "POST" : "GET",
      headers: { host, ...(form && { "content-type": "application/x-www-form-urlencoded" }), ...headers },
    }).end(form && new URLSearchParams(form).toString());
    const [response] = (await once(outgoing, "response")) as [IncomingMessage];
    return { status: response.statusCode ?? 0, headers: response.headers, text: await text(response) };
  };
}

export function failure(step: string, { status, text }: Page): Error {
  return new Error(`${step} failed with status ${status}:\n${text.slice(-2000)}`);
}

/** The `Cookie` header that a browser would send after these pages. */
export function cookiesFrom(...pages: Page[]): string {
  const pairs = pages.flatMap((page) => page.headers["set-cookie"] ?? []).map((line) => line.split(";")[0] ?? "");
  const latestByName = new Map(pairs.map((pair) => [pair.split("=")[0], pair]));
  return [...latestByName.values()].join("; ");
}
