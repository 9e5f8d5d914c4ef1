import type { Child } from "../support/servers/child.ts";

/** Sends the program a line of "SERIAL WORD...", and gives the reply from its line of "SERIAL=REPLY". */
export type Ask = (...words: readonly (string | number)[]) => Promise<string>;

export function asking(child: Child): Ask {
  let serial = 0;
  return async (...words) => {
    const reply = new RegExp(`^${++serial}=(.*)\n`, "m");
    child.input.write(`${serial} ${words.join(" ")}\n`);
    await child.printed(reply, 120_000);
    return reply.exec(child.stdout())?.[1] ?? "";
  };
}
