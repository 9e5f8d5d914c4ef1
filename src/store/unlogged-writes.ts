import { z } from "zod";
import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Names } from "./names.ts";

/** The tailer takes this many reports for one commit. */
const MAX_TAKEN = 100;
const script = new Script("unlogged");

const reportFormat = z.object({
  format: z.literal(1),
  /** Tells two reports of the same tables apart. */
  token: z.string(),
  /** Left out for all tables. */
  tables: z.array(z.object({ database: z.string(), name: z.string() })).optional(),
  /** Whether the tables' definitions, or accounts, may have changed too. */
  isDdl: z.boolean(),
});

/** Says that the MySQL listener has passed on writes which are not in the binlog. */
export type UnloggedReport = z.infer<typeof reportFormat>;

/** The reports that the tailer has yet to handle. */
export class UnloggedWriteStore {
  readonly #redis: Redis;
  readonly #keys: readonly string[];

  constructor(redis: Redis, names: Names) {
    this.#redis = redis;
    this.#keys = [names.unloggedWrites];
  }

  async add(report: UnloggedReport): Promise<void> {
    await script.run(this.#redis, this.#keys, ["add", JSON.stringify(report)]);
  }

  async has(report: UnloggedReport): Promise<boolean> {
    return (await script.run<string[]>(this.#redis, this.#keys, ["find", JSON.stringify(report)])).length > 0;
  }

  /** Call `remove` once they are committed. A report of a later format counts as one of anything. */
  async take(): Promise<{ reports: Omit<UnloggedReport, "format" | "token">[]; remove: () => Promise<unknown> }> {
    const texts = await script.run<string[]>(this.#redis, this.#keys, ["list", MAX_TAKEN]);
    return {
      reports: texts.map((text) => reportFormat.safeParse(JSON.parse(text)).data ?? { isDdl: true }),
      remove: () => script.run(this.#redis, this.#keys, ["remove", ...texts]),
    };
  }
}
