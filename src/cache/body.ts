import { createHash } from "node:crypto";

/**
 * A body as it is stored: a tag of fixed length, then JSON. It is passed on as bytes and never parsed.
 * With no bytes at all it is the empty value, "no such row".
 */
export type Body = Buffer;

const TAG_LENGTH = 22;

export const EMPTY_BODY: Body = Buffer.alloc(0);

export function toBody(json: string): Body {
  return Buffer.from(createHash("sha256").update(json).digest("base64url").slice(0, TAG_LENGTH) + json);
}

export function etagOf(body: Body): string {
  return `"${body.toString("latin1", 0, TAG_LENGTH)}"`;
}

export function jsonOf(body: Body): Buffer {
  return body.subarray(TAG_LENGTH);
}
