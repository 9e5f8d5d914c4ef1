/** A column as `information_schema.COLUMNS` describes it. */
export interface Generation {
  readonly name: string;
  readonly dataType: string;
  readonly extra: string;
  readonly expression: string | null;
}

/** Functions whose value depends on the connection's zone, language or week format. MariaDB allows the clock too. */
const SESSION_FUNCTION =
  /\b(FROM_UNIXTIME|UNIX_TIMESTAMP|CONVERT_TZ|WEEK|DAYNAME|MONTHNAME|NOW|CUR(DATE|TIME)|CURRENT_\w+|SYSDATE|RAND|UUID)\s*\(/i;

/**
 * The names of the virtual columns that two connections may compute differently. The binlog has the value that the
 * writer computed: for `day DATE AS (DATE(at))` over a TIMESTAMP, the day in the writer's zone.
 */
export function computedPerSession(columns: readonly Generation[]): Set<string> {
  const sources = columns.filter(
    (column) =>
      column.dataType === "timestamp" || (isVirtual(column) && SESSION_FUNCTION.test(column.expression ?? "")),
  );
  return virtualColumnsFrom(sources, columns);
}

export function isVirtual({ extra }: Generation): boolean {
  return extra.includes("VIRTUAL GENERATED");
}

/** The names of the virtual columns that are among the sources, or that are computed from them. */
export function virtualColumnsFrom(sources: readonly Generation[], columns: readonly Generation[]): Set<string> {
  const virtual = columns.filter(isVirtual);
  const reached = new Set(sources.map(({ name }) => name));
  // Iterating a Set also visits what is added during the loop, so this follows chains of any length.
  for (const source of reached) {
    const quoted = `\`${source.replaceAll("`", "``")}\``.toLowerCase();
    for (const { name, expression } of virtual) {
      // The catalog garbles non-ASCII names inside expressions, so assume that every expression uses such a column.
      if (expression?.toLowerCase().includes(quoted) || /[^ -~]/.test(source)) reached.add(name);
    }
  }
  return new Set(virtual.map(({ name }) => name).filter((name) => reached.has(name)));
}
