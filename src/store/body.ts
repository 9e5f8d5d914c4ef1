import { hash } from "node:crypto";

/**
 * A cached value as it is stored: an ETag of fixed length, then JSON in UTF-8. It is never parsed or decoded on its way
 * to a reader. It is held as a string with one character for each byte, which takes less memory than a Buffer and can
 * be sent in one write with its headers. The empty string means "no such row".
 */
export type Body = string;

/** The encoding that maps each byte to one character and back. */
export const BYTES = "latin1";
export const EMPTY_BODY: Body = "";
const TAG_LENGTH = 22;
const FINGERPRINT_MASK = 2 ** 30 - 1;

export function toBody(json: string | undefined): Body {
  if (json === undefined) return EMPTY_BODY;
  const tag = hash("sha256", json, "base64url").slice(0, TAG_LENGTH);
  return Buffer.from(tag + json).toString(BYTES);
}

export function etagOf(body: Body): string {
  return `"${body.slice(0, TAG_LENGTH)}"`;
}

/**
 * Condenses the body's tag into 30 bits, which is enough to count equal bodies, but not to decide what is served. A
 * slice of the body would not do, because it keeps the whole body in memory.
 */
export function fingerprintOf(body: Body): number {
  const length = Math.min(body.length, TAG_LENGTH);
  let fingerprint = 0;
  for (let index = 0; index < length; index++)
    fingerprint = (Math.imul(fingerprint, 67) + body.charCodeAt(index)) & FINGERPRINT_MASK;
  return fingerprint;
}

/** Returns the bytes of the body's JSON. They must be written with the encoding `BYTES`. */
export function bytesOf(body: Body): string {
  return body.slice(TAG_LENGTH);
}

export function jsonOf(body: Body): string | undefined {
  return body === EMPTY_BODY ? undefined : Buffer.from(bytesOf(body), BYTES).toString();
}
