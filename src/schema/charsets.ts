/** MySQL's character sets whose bytes iconv-lite reads as MySQL does. A test compares them, character by character. */
export const ENCODINGS: Readonly<Record<string, string>> = {
  latin1: "cp1252",
  latin2: "iso-8859-2",
  cp1250: "cp1250",
  cp1251: "cp1251",
  gb2312: "gb2312",
  gb18030: "gb18030",
  gbk: "gbk",
  euckr: "cp949",
  cp932: "cp932",
  ucs2: "utf-16be",
  utf16: "utf-16be",
  utf16le: "utf-16le",
  utf32: "utf-32be",
};

/** The exceptions: each character that either of the two gives for bytes on which they disagree. */
const DISPUTED: Readonly<Record<string, RegExp>> = {
  gb2312: /[\u00b7\u30fb\u2014\u2015]/,
  gb18030: /\ue5e5/,
};

/**
 * Says how much of a character set can be read from the binlog. One without an encoding above is trusted only for
 * ASCII, and swe7, which redefines part of ASCII, not at all.
 */
export function readablePart(charset: string): "all" | "ascii" | "none" {
  if (charset.startsWith("utf8") || charset === "ascii" || charset in ENCODINGS) return "all";
  return charset === "swe7" ? "none" : "ascii";
}

/** Whether this text, in a column of this character set, can be read from the binlog. */
export function isReadable(text: string, charset: string): boolean {
  const part = readablePart(charset);
  if (part === "all") return !DISPUTED[charset]?.test(text);
  return part === "ascii" && !/[^\0-\x7f]/.test(text);
}
