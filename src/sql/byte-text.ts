// A client's statement is read with one character for each byte, since its character set may be any.

export function isAscii(text: string): boolean {
  return !/[\u0080-\uffff]/.test(text);
}

/** Decodes a text that has one character for each byte. */
export function fromUtf8(bytes: string): string {
  return isAscii(bytes) ? bytes : Buffer.from(bytes, "latin1").toString();
}
