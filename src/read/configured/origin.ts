import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { BodyPattern, OriginConfig } from "../../config/config.ts";
import { renderTemplate } from "../../config/template.ts";
import { MAX_VALUE_BYTES, type Value } from "../../database/value.ts";
import type { Clock } from "../../runtime/clock.ts";
import { LARGE_RESULT_BYTES } from "../../runtime/large-results.ts";
import { ReadError } from "../read-error.ts";

const NOTHING: Value = { json: undefined, empty: true };

let undici: typeof import("undici") | undefined;

/**
 * Asks an application for a value. Nothing of the caller's request but the parameters reaches it. `takeTurn` is awaited
 * before the rest of a large body is read.
 */
export async function fetchValue(
  origin: OriginConfig,
  values: readonly string[],
  timeoutMs: number,
  takeTurn: () => Promise<void>,
  clock: Clock,
): Promise<Value> {
  const url = urlOf(origin, values);
  // Most processes have no origin, and the library takes a while to load.
  undici ??= await import("undici");
  const limit = new AbortController();
  const timer = clock.after(timeoutMs, () => limit.abort());
  try {
    const response = await undici.request(url, {
      headers: headersOf(origin),
      signal: limit.signal,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    if (response.statusCode !== 200 || origin.emptyStatuses.includes(200)) {
      await response.body.dump();
      if (origin.emptyStatuses.includes(response.statusCode)) return NOTHING;
      throw new Error(`The origin answered ${response.statusCode}`);
    }
    const json = await readText(unpacked(response.body, response.headers["content-encoding"]), takeTurn);
    const body: unknown = JSON.parse(json);
    // "No such row" is often a failure with one more field, such as a code.
    if (fits(body, origin.emptyBody)) return NOTHING;
    if (fits(body, origin.errorBody)) throw new Error("The origin's body matches errorBody");
    return { json, empty: false };
  } catch (error) {
    if (error instanceof ReadError) throw error;
    if (limit.signal.aborted)
      throw new ReadError("query-timeout", "The origin took longer than mysql.queryTimeout.", error);
    const cause =
      error instanceof SyntaxError ? new Error("The origin's body is not JSON") : ((error as Error).cause ?? error);
    throw new ReadError(
      "origin-failed",
      "The origin gave no value as JSON with status 200. cachetail's log has the reason.",
      cause,
    );
  } finally {
    timer.cancel();
  }
}

/** The body is stored as plain text, so compressing it would only cost both sides time. */
function headersOf({ headers }: OriginConfig): Record<string, string> {
  const own = Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]);
  return {
    accept: "application/json",
    "user-agent": "cachetail",
    ...Object.fromEntries(own),
    "accept-encoding": "identity",
  };
}

function urlOf({ url }: OriginConfig, values: readonly string[]): string {
  const filled = renderTemplate(url, values.map(encodeURIComponent));
  const segmentsOf = (text: string): string[] => text.split("?", 1).join().split("/");
  const fixed = segmentsOf(url.literals.join("x"));
  // Some servers decode %2F before they route, and all take ".." for the folder above.
  const reshapes = (segment: string, index: number): boolean =>
    segment !== fixed[index] && /^\.{0,2}(%3B.*)?$|%2F|%5C/.test(segment);
  if (segmentsOf(filled).some(reshapes)) {
    throw new ReadError(
      "bad-parameter",
      'A parameter in the path of an origin cannot be empty, "." or "..", or hold a slash.',
    );
  }
  return filled;
}

/** Some origins hold their values compressed, and send them so whatever is asked for. */
function unpacked(body: Readable, encoding: string | string[] = "identity"): Readable {
  if (!/^((x-)?gzip|deflate|br)$/i.test(String(encoding))) return body;
  // An error reaches whoever reads the last stream.
  return pipeline(body, /^br$/i.test(String(encoding)) ? createBrotliDecompress() : createUnzip(), () => {});
}

async function readText(body: AsyncIterable<Uint8Array>, takeTurn: () => Promise<void>): Promise<string> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    if (bytes < LARGE_RESULT_BYTES && bytes + chunk.length >= LARGE_RESULT_BYTES) await takeTurn();
    bytes += chunk.length;
    if (bytes > MAX_VALUE_BYTES)
      throw new ReadError("result-too-large", `The origin's body has more than ${MAX_VALUE_BYTES} bytes.`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** A missing field counts as null. */
function fits(body: unknown, pattern: BodyPattern | undefined): boolean {
  const matches = ([path, wanted]: [string, unknown]): boolean => {
    const found = path
      .split(".")
      .reduce((value, name) => (value as Record<string, unknown> | null)?.[name] ?? null, body);
    return (typeof found === "number" ? String(found) : found) === wanted;
  };
  return pattern !== undefined && Object.entries(pattern).every(matches);
}
