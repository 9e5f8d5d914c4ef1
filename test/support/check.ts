import type { Settings } from "./cachetail.ts";
import type { Stack } from "./stack.ts";

export interface Report {
  readonly exit: number | null;
  readonly ok: boolean;
  readonly problems: readonly Readonly<Record<"severity" | "code" | "where" | "message" | "fix", string>>[];
}

/** Runs `cachetail check --json`. It throws if the password is printed, so that every caller tests that too. */
export async function check(stack: Stack, overrides: Settings = {}): Promise<Report> {
  const { code, stdout, stderr } = await stack.command(["check", "--json"], overrides);
  if (`${stdout}${stderr}`.includes(stack.password)) throw new Error("cachetail check printed the password.");
  return { exit: code, ...(JSON.parse(stdout) as Omit<Report, "exit">) };
}

export function errorsOf(report: Report): Report["problems"] {
  return report.problems.filter(({ severity }) => severity === "error");
}
