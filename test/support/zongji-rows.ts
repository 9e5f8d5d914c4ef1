import ZongJi from "@vlasky/zongji";
import type { Place } from "../../src/source/checkpoint.ts";
import type { MysqlServer } from "./servers/mysql.ts";

/** The first inserted rows after a place in the binlog, as zongji decodes them. */
export function zongjiRows(
  { host, port }: MysqlServer,
  from: Place,
  count: number,
): Promise<Record<string, unknown>[]> {
  const zongji = new ZongJi({ host, port, user: "root", charset: "utf8mb4", dateStrings: true });
  const rows: Record<string, unknown>[] = [];
  return new Promise<typeof rows>((resolve, reject) => {
    zongji.on("error", reject);
    zongji.on("binlog", (event) => {
      if (event.getEventName() === "writerows" && rows.push(...(event as { rows: typeof rows }).rows) >= count)
        resolve(rows);
    });
    zongji.start({
      serverId: 77,
      filename: from.file,
      position: from.offset,
      includeEvents: ["tablemap", "writerows"],
    });
  }).finally(() => zongji.stop());
}
