/** Something an operator must or should mend: where, what was found, why it matters, what to do. Never holds a secret. */
export interface Problem {
  readonly severity: "error" | "warning";
  /** Stable, such as `config-unknown-key`. */
  readonly code: string;
  /** Such as `shop.yaml:14:5 caches[0].tll`. */
  readonly where: string;
  readonly message: string;
  readonly fix?: string;
}

export function failure(code: string, where: string, message: string, fix?: string): Problem {
  return { severity: "error", code, where, message, ...(fix && { fix }) };
}

export function warning(code: string, where: string, message: string, fix?: string): Problem {
  return { ...failure(code, where, message, fix), severity: "warning" };
}

export function hasErrors(problems: readonly Problem[]): boolean {
  return problems.some((problem) => problem.severity === "error");
}

export function inOneLine({ message, fix }: Problem): string {
  return `${message.replace(/(?<!\.)$/, ".")}${fix ? ` Fix: ${fix}` : ""}`;
}

export function formatProblems(problems: readonly Problem[]): string {
  const blocks = problems.map(
    ({ severity, code, where, message, fix }) =>
      `${severity}[${code}] ${where}\n  ${message}\n${fix ? `  Fix: ${fix}\n` : ""}`,
  );
  return `${blocks.join("")}${problems.length} problem${problems.length === 1 ? "" : "s"}.\n`;
}

/** The text of anything thrown. A failed connection to a name with several addresses has only a code. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A cluster's client says only that it could not refresh its slots.
  if ("lastNodeError" in error && error.lastNodeError) return messageOf(error.lastNodeError);
  // ioredis's words for it name an option that users cannot set.
  if (/enableOfflineQueue|maxRetriesPerRequest/.test(error.message)) return "Redis is not connected";
  return error.message || ((error as NodeJS.ErrnoException).code ?? error.name);
}

/** Whether JavaScript or Node threw the error because of a value that it was given. */
export function isAboutValue(error: unknown): error is Error {
  return [SyntaxError, RangeError, TypeError, URIError].some((kind) => error instanceof kind);
}

/**
 * The same as `messageOf`, for work that handles rows. JavaScript's own errors quote their input, as in "Cannot convert
 * abc to a BigInt", so only the error's class and the line that threw it are told.
 */
export function messageWithoutValues(error: unknown): string {
  if (!isAboutValue(error)) return messageOf(error);
  const { name, message, stack = "" } = error;
  const frames = stack.includes(message) ? stack.slice(stack.indexOf(message) + message.length) : "";
  const line = /[\w.-]+\.[cm]?[jt]s:\d+/.exec(frames)?.[0];
  return line ? `${name} at ${line}` : name;
}
