import type { ErrorCode } from "yaml";

const QUOTE = 'Put quotes around a value that holds ": " or " #", or that starts with one of { [ * & ! | > % @ `.';
const INDENT = "Indent the keys of one level by the same number of spaces, and write each as `key: value`.";

// The parser's own messages quote the source, which may be a password.
const BY_CODE: Partial<Record<ErrorCode, readonly [string, string]>> = {
  TAB_AS_INDENT: ["The line is indented with a tab, which YAML forbids.", "Indent with spaces."],
  BAD_INDENT: ["The indentation is uneven, or a bracket above is not closed.", INDENT],
  BAD_DQ_ESCAPE: ["A backslash in double quotes starts an escape that YAML does not know.", "Use single quotes."],
  BAD_SCALAR_START: ["The value starts with a character that YAML reserves.", QUOTE],
  BLOCK_AS_IMPLICIT_KEY: ['The value holds ": ", or the next line is indented too far.', `${INDENT} ${QUOTE}`],
  MISSING_CHAR: ["A closing quote, a comma, a dash, or a colon and its space is missing.", INDENT],
  MULTILINE_IMPLICIT_KEY: ["A key lacks its colon, or the space after it.", INDENT],
  MULTIPLE_DOCS: ["The file holds more than one YAML document.", 'Remove the "---" between them.'],
  TAG_RESOLVE_FAILED: ['A value that starts with "!" is a YAML tag, and this one means nothing here.', QUOTE],
};

/** Characters that look like YAML's own and are not. They are only blamed on a line that does not parse. */
const BY_LINE: readonly (readonly [RegExp, string, string])[] = [
  [/^ *\t/, "The line is indented with a tab, which YAML forbids.", "Indent with spaces."],
  [/^[^:]*：/, "The line has a full-width colon (：).", 'Write ":" and a space.'],
  [/^[^:]*:?[\u00a0\u3000]/, "The line has a no-break or full-width space.", "Replace it with an ordinary space."],
  [/[{[][^"']*\$\{/, "A variable stands inside { } or [ ] without quotes.", 'Write "${NAME}" in quotes there.'],
];

/** Lines of another language. Each derails the parser for the rest of the file, so its own errors would mislead. */
const FOREIGN_LINES: readonly (readonly [RegExp, string, string])[] = [
  [/^\s*```/, "The line is a Markdown code fence.", "Remove it."],
  [/^\s*(\/\/|\/\*)/, "Neither YAML nor JSON has // or /* comments.", 'Start a comment with "#".'],
];

export function explainForeignLine(line: string): readonly [string, string] | undefined {
  const [, message, fix] = FOREIGN_LINES.find(([pattern]) => pattern.test(line)) ?? [];
  return message && fix ? [message, fix] : undefined;
}

/** A message and a fix for a YAML error, with none of the file's text in them. */
export function explainSyntax(code: ErrorCode, line: string): readonly [string, string] {
  const [, message, fix] = BY_LINE.find(([pattern]) => pattern.test(line)) ?? [];
  if (message && fix) return [message, fix];
  return BY_CODE[code] ?? ["This is not valid YAML.", `${INDENT} ${QUOTE}`];
}
