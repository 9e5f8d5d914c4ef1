import type { Socket } from "node:net";
import type { Writable } from "node:stream";
import { BYTES } from "../store/body.ts";
import { type Claim, PIECE_BYTES, UNCOUNTED_BYTES } from "./reply-budget.ts";

const SHORT_BYTES = 16 << 10;

/** A reply whose values count against the budget. Its parts are never joined, since that would copy them all. */
export interface LongReply {
  /** Strings with one character for each byte. */
  readonly parts: readonly string[];
  readonly claim: Claim;
}

/** Gives a reply that has turned out short as one string, which is cheaper to send. */
export function inOneIfShort(reply: LongReply): string | LongReply {
  if (reply.parts.reduce((bytes, part) => bytes + part.length, 0) > UNCOUNTED_BYTES) return reply;
  reply.claim.release();
  return reply.parts.join("");
}

/**
 * Writes a reply as fast as the client takes it, and then releases its claim. `stream` is the socket, or a response on
 * it. It ends early if the socket closes, and never rejects.
 */
export async function writeLongReply({ parts, claim }: LongReply, stream: Writable, socket: Socket): Promise<void> {
  for (const piece of piecesOf(parts)) {
    if (socket.destroyed) break;
    claim.progress();
    // Node copies the texts into one write. To join them first would copy them twice.
    stream.cork();
    for (const text of piece) stream.write(text, BYTES);
    stream.uncork();
    if (stream.writableNeedDrain) await drained(stream, socket);
  }
  claim.release();
}

function* piecesOf(parts: readonly string[]): Generator<string[]> {
  let [piece, bytes] = [[] as string[], 0];
  for (const part of parts) {
    for (let at = 0; at < part.length; ) {
      const text = part.slice(at, at + PIECE_BYTES - bytes);
      // Each text of a write has a cost of its own, so a short one is joined to a short one.
      const last = piece.at(-1);
      if (last !== undefined && Math.max(last.length, text.length) < SHORT_BYTES) piece[piece.length - 1] = last + text;
      else piece.push(text);
      at += text.length;
      bytes += text.length;
      if (bytes < PIECE_BYTES) break;
      yield piece;
      [piece, bytes] = [[], 0];
    }
  }
  if (bytes > 0) yield piece;
}

/** The waits on each socket. Pipelined HTTP responses can be many, and they share one listener for its close. */
const waitsOn = new WeakMap<Socket, Set<() => void>>();

function drained(stream: Writable, socket: Socket): Promise<void> {
  const waits = waitsOn.get(socket) ?? new Set<() => void>();
  if (!waitsOn.has(socket)) socket.once("close", () => waits.forEach((end) => end()));
  waitsOn.set(socket, waits);
  return new Promise((resolve) => {
    const end = (): void => {
      waits.delete(end);
      stream.off("drain", end);
      resolve();
    };
    waits.add(end);
    stream.on("drain", end);
  });
}
