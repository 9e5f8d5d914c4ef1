import type { IncomingMessage } from "node:http";
import { z } from "zod";
import type { ReadRequest } from "../../read/configured/request.ts";
import { requestByName } from "../../read/configured/request.ts";
import type { Answer } from "../../read/read.ts";
import { disclose, ReadError } from "../../read/read-error.ts";
import type { Log } from "../../runtime/log.ts";
import { bytesOf, EMPTY_BODY, etagOf } from "../../store/body.ts";
import { MAX_READS_AT_ONCE } from "../listen.ts";
import { inOneIfShort } from "../long-reply.ts";
import { ReadBatch } from "../read-batch.ts";
import { type LoadLimits, type ReadService, remembering } from "../read-service.ts";
import { type ReplyBudget, UNCOUNTED_BYTES } from "../reply-budget.ts";
import {
  bytesReply,
  parseJson,
  problemOf,
  problemReply,
  type Reply,
  type RequestHead,
  type Route,
  readBody,
  toBytes,
} from "./reply.ts";

export const CACHES = "/v1/caches/";

const CACHE_STATUS: Readonly<Record<Answer["outcome"], string>> = {
  hit: "cachetail; hit",
  miss: "cachetail; fwd=miss",
  bypass: "cachetail; fwd=bypass",
  stale: "cachetail; hit; detail=stale",
};
/** About what one read takes in the body of a batch. */
const BYTES_PER_READ = 32;
/** In the pacer, single reads wait by their cache. No cache's name has a space. */
const BATCH_LINE = "all batches";
const NO_ROW = new ReadError("no-such-row", "The query found no row.");

const item = z.union([z.string(), z.int()]);
const param = z.union([item, z.array(item)], "A parameter must be a string, an integer below 2^53, or a list of those");
export const batchFormat = z.strictObject({
  reads: z.array(z.strictObject({ cache: z.string(), params: z.array(param).default([]) })).max(MAX_READS_AT_ONCE),
});

/** `new URL` is not used, because it would resolve a parameter of "." or "..". */
export function pathOf({ url = "" }: RequestHead): string {
  const end = url.indexOf("?");
  const target = end < 0 ? url : url.slice(0, end);
  // A client that takes cachetail for its proxy sends the absolute form, with a scheme and a host before the path.
  return target.startsWith("/") ? target : target.replace(/^https?:\/\/[^/]*/i, "") || "/";
}

function isStrong({ headers }: RequestHead): boolean {
  const control = headers["cache-control"];
  return control !== undefined && /\bno-cache\b/i.test(control);
}

export function readRoute(service: ReadService, { pacer, budget }: LoadLimits): Route<RequestHead> {
  const requestAt = remembering(service, (plan, path) => {
    const [first = "", ...segments] = path.slice(CACHES.length).split("/");
    const cache = decodeSegment(first);
    const params = plan.servedNamed(cache)?.params;
    // A comma that is percent-encoded belongs to an item.
    const texts = segments.map((text, at) =>
      params?.[at]?.list ? text.split(",").map(decodeSegment) : decodeSegment(text),
    );
    return requestByName(plan, cache, texts);
  });
  const answerTo = (request: RequestHead, read: ReadRequest): Reply | Promise<Reply> => {
    const answer = service.read(read, isStrong(request), budget);
    if (answer instanceof Promise) return answer.then((found) => replyOf(found, request, budget));
    return replyOf(answer, request, budget);
  };
  const handle = (request: RequestHead): Reply | Promise<Reply> => {
    const read = requestAt(pathOf(request));
    return pacer.run(read.definition.cache.name, 1, () => answerTo(request, read));
  };
  return { method: "GET", needs: "read", handle };
}

function replyOf({ outcome, body }: Answer, { headers, socket }: RequestHead, budget: ReplyBudget): Reply {
  const status = CACHE_STATUS[outcome];
  if (body === EMPTY_BODY) return problemReply(NO_ROW, "Cache-Status", status);
  const etag = etagOf(body);
  const known = headers["if-none-match"];
  if (known !== undefined && (known === "*" || known.includes(etag))) {
    return { status: 304, headers: ["Cache-Status", status, "ETag", etag, "Cache-Control", "no-cache"], bytes: "" };
  }
  if (body.length <= UNCOUNTED_BYTES)
    return bytesReply(200, "application/json", bytesOf(body), "Cache-Status", status, "ETag", etag);
  const claim = budget.claim(socket, "next");
  const held = claim.hold(body);
  const bytes = { parts: [bytesOf(held)], claim };
  // `etag` is a slice of `body`, and would keep that copy in memory for as long as the reply takes.
  return bytesReply(200, "application/json", bytes, "Cache-Status", status, "ETag", etagOf(held));
}

function decodeSegment(segment: string): string {
  try {
    // Bytes that were not escaped would be read as Latin-1, and name another key.
    if (!/[\x80-\xff]/.test(segment)) return decodeURIComponent(segment);
  } catch {
    // The error below says what is wrong.
  }
  throw new ReadError("bad-parameter", 'The path is not percent-encoded UTF-8. Write "%" as "%25".');
}

/** The reads start in one turn of the event loop, so they share one trip to Redis. Each has its own result. */
export function batchRoute(service: ReadService, load: LoadLimits, log: Log): Route {
  const answer = async (request: IncomingMessage, json: Buffer): Promise<Reply> => {
    const { reads } = parseJson(json, batchFormat, '{"reads":[{"cache":"shop","params":["1"]}]}');
    const batch = new ReadBatch(load);
    const claim = load.budget.claim(request.socket, "next");
    const pending = reads.map(async ({ cache, params }): Promise<string[]> => {
      try {
        const read = requestByName(
          service.plan(),
          cache,
          params.map((given) => (Array.isArray(given) ? given.map(String) : String(given))),
        );
        const { outcome, body } = await service.read(read, isStrong(request), batch);
        if (body === EMPTY_BODY) return [`{"status":404,"outcome":"${outcome}","value":null}`];
        return [`{"status":200,"outcome":"${outcome}","value":`, bytesOf(batch.hold(body, claim)), "}"];
      } catch (thrown) {
        batch.requireFit();
        const error = disclose(thrown, log);
        return [toBytes(JSON.stringify({ status: error.status, error: problemOf(error) }))];
      }
    });
    try {
      const parts = ['{"results":['];
      for (const [index, result] of (await Promise.all(pending)).entries()) parts.push(index > 0 ? "," : "", ...result);
      parts.push("]}");
      return bytesReply(200, "application/json", inOneIfShort({ parts, claim }));
    } catch (error) {
      claim.release();
      throw error;
    }
  };
  return {
    method: "POST",
    needs: "read",
    async handle(request) {
      const json = await readBody(request);
      // Parsing is a good part of a batch's cost, so its turn comes first, and its length stands for its reads.
      return load.pacer.run(BATCH_LINE, Math.ceil(json.length / BYTES_PER_READ), () => answer(request, json));
    },
  };
}
