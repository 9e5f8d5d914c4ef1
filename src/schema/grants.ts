/** Whether the lines of `SHOW GRANTS` give every one of the privileges on a whole database. */
export function grantsAll(lines: readonly string[], database: string, privileges: readonly string[]): boolean {
  if (lines.some((line) => line.startsWith("REVOKE "))) return false;
  const granted = lines.flatMap((line) => {
    const [, list = "", scope = ""] = /^GRANT ([A-Z_, ]+) ON (\*|`[^`]+`)\.\* TO /.exec(line) ?? [];
    return scope === "*" || scope.slice(1, -1).replaceAll("\\", "") === database ? list.split(", ") : [];
  });
  return granted.includes("ALL PRIVILEGES") || privileges.every((privilege) => granted.includes(privilege));
}
