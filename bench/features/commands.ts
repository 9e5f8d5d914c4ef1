import { fileURLToPath } from "node:url";
import type { Settings } from "../../test/support/cachetail.ts";
import { runChild } from "../../test/support/servers/child.ts";
import { OWNED, setKeys } from "../backlog.ts";
import { alternate, record, seconds } from "../measure.ts";
import { ITEM, items, type Rig, withRig } from "../rig.ts";

const CHORES = fileURLToPath(new URL("../peers/chores.mjs", import.meta.url));
const PEER = "a plain script";
/** The default rates would hide all else. */
const UNLIMITED = ["--rate", "1000000"];

/** Each command is timed from its start to its end, beside a script with the same drivers. */
export async function commands(): Promise<void> {
  for (const rows of [1000, 50_000]) await withRig(items(rows), (rig) => timeCommands(rig, rows));
}

async function timeCommands(rig: Rig, rows: number): Promise<void> {
  const { mysql, stack, direct } = rig;
  const settings: Settings = { ...direct, caches: [ITEM], sweepRate: 10_000_000 };
  const chore = (name: string): Promise<number> =>
    seconds(() => runChild(process.execPath, [CHORES, name, stack.redis.url, stack.mysqlUrl(mysql.port)]));
  const command = (args: readonly string[], expected: string, overrides = settings): Promise<number> =>
    seconds(async () => {
      const { stdout, stderr } = await stack.command(args, overrides);
      if (!stdout.includes(expected)) throw new Error(stdout + stderr);
    });
  const start = (): Promise<number> => {
    const started = stack.start(settings);
    return seconds(() => started).finally(async () => (await started).kill("SIGTERM"));
  };
  if (rows === 1000)
    record(
      "From the start to the first cached read",
      "s",
      await alternate({ cachetail: start, [`${PEER} that connects`]: () => chore("start") }),
    );

  const proxy = await stack.start(settings);
  const warm = async (): Promise<number> => {
    await command(["purge", "--cache", "item", "--yes"], "Done");
    return command(["warm", "--cache", "item", ...UNLIMITED], `${rows} filled`);
  };
  record(`warm, ${rows} keys`, "s", await alternate({ cachetail: warm, [PEER]: () => chore("warm") }));
  const audit = (): Promise<number> =>
    command(["audit", "--cache", "item", "--full", ...UNLIMITED], `${rows} checked, 0 stale`);
  record(`audit, ${rows} keys`, "s", await alternate({ cachetail: audit, [PEER]: () => chore("audit") }));
  await proxy.kill("SIGTERM");

  const swept = 10 * rows;
  await stack.redis.client.flushall();
  const afterFilling = (sweep: () => Promise<number>) => async (): Promise<number> => {
    await setKeys(rig, swept);
    const took = await sweep();
    if (await stack.redis.client.exists("item:0", `item:${swept - 1}`)) throw new Error("The sweep left keys.");
    return took;
  };
  record(
    `A sweep of ${swept} app-owned keys`,
    "s",
    await alternate({
      cachetail: afterFilling(() =>
        command(["purge", "--cache", "item", "--yes"], "Done", { ...settings, caches: [OWNED] }),
      ),
      [PEER]: afterFilling(() => chore("sweep")),
    }),
  );
}
