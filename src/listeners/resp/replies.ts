// The Redis protocol's replies, as strings with one character for each byte.

import { type Body, BYTES, bytesOf, EMPTY_BODY } from "../../store/body.ts";
import type { LongReply } from "../long-reply.ts";
import { PIECE_BYTES } from "../reply-budget.ts";

export type Protocol = 2 | 3;
export type Reply = string | LongReply;

/**
 * A read whose values there was no room to keep, as in a long pipeline of large values. It is to be run again when the
 * replies before it have been sent.
 */
export interface PutOff {
  readonly retry: () => Promise<Reply>;
}

export type Outcome = Reply | PutOff;

export const OK = "+OK\r\n";

export const bulk = (bytes: string): string => `$${bytes.length}\r\n${bytes}\r\n`;
export const nil = (protocol: Protocol): string => (protocol === 3 ? "_\r\n" : "$-1\r\n");

/** The reply for some values. A long value stays a part of its own, since a text that has it would copy it when it is cut. */
export function partsOf(head: string, bodies: readonly Body[], protocol: Protocol): string[] {
  const parts: string[] = [];
  let text = head;
  for (const body of bodies) {
    const bytes = bytesOf(body);
    if (body === EMPTY_BODY) text += nil(protocol);
    else if (text.length + bytes.length < PIECE_BYTES) text += bulk(bytes);
    else {
      parts.push(`${text}$${bytes.length}\r\n`, bytes);
      text = "\r\n";
    }
  }
  parts.push(text);
  return parts;
}

export function errorLine(message: string): string {
  return Buffer.from(`-ERR ${message.replace(/\p{Cc}/gu, " ")}\r\n`).toString(BYTES);
}
