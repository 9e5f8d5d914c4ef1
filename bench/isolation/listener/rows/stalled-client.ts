import { atMost, reported } from "../../../claim.ts";
import { alternate, figure, MANY_ROUNDS, quantile } from "../../../measure.ts";
import { listenerRow } from "../scene.ts";
import { WIDE_ROW_BYTES, widePage, wideTable } from "../tables.ts";

/** The reply must be larger than the sockets' buffers, or the kernel would read it for the client. */
const ROWS = 16_000_000 / WIDE_ROW_BYTES;
/** Room for the noise between two medians. */
const NOISE_MS = 10;

export const stalledClient = listenerRow({
  name: "listener-stalled-client",
  title: "One client stops reading a 16 MB reply, and another sends the same statement",
  schema: wideTable(ROWS),
  async play(scene) {
    const listener = await scene.start();
    const reader = await scene.connect(listener);
    await scene.warm([reader], "wide", [widePage(0, 1)]);

    // A LIMIT above the count of rows makes another statement with the same reply.
    let limit = ROWS;
    const newStatement = (): string => widePage(0, ++limit);
    const timeToFirstRow = async (sql: string): Promise<number> => {
      const startedAt = performance.now();
      let firstRowAt = Number.NaN;
      const rows = await reader.run(sql, () => {
        firstRowAt = performance.now();
      });
      if (rows !== ROWS) throw new Error(`The reply had ${rows} of ${ROWS} rows.`);
      return firstRowAt - startedAt;
    };
    const besideStalled = async (): Promise<number> => {
      const sql = newStatement();
      // A new connection, because the kernel gives ever larger buffers to one that has read much.
      const stalled = await (await scene.connect(listener)).stallIn(sql);
      return timeToFirstRow(sql).finally(stalled.resume);
    };

    const times = await alternate({ besideStalled, alone: () => timeToFirstRow(newStatement()) }, MANY_ROUNDS);
    const [besideMs = Number.NaN, aloneMs = Number.NaN] = [...times.values()].map((side) => quantile(side, 0.5));
    return [
      atMost("added to the other's wait for its first row", besideMs - aloneMs, NOISE_MS, " ms"),
      reported("that wait with no stalled client", `${figure(aloneMs)} ms`),
    ];
  },
});
