import iconv from "iconv-lite";
import { ENCODINGS, isReadable } from "../../schema/charsets.ts";

/** Decodes a column's bytes, or returns undefined if MySQL might read them differently. */
export function decodeText(bytes: Buffer, charset: string): string | undefined {
  if (charset.startsWith("utf8")) return bytes.toString();
  const text = iconv.decode(bytes, ENCODINGS[charset] ?? "ascii", { stripBOM: false });
  if (text.includes("\ufffd") || !isReadable(text, charset)) return undefined;
  // In gb18030, iconv-lite reads a few sequences as a character that belongs to other bytes. One is A3A0, which it
  // takes for the ideographic space A1A1, while MySQL has U+E5E5 there.
  return charset === "gb18030" && !iconv.encode(text, charset).equals(bytes) ? undefined : text;
}
