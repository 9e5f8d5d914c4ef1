// Random sessions go through the MySQL listener and straight to a twin server, and every reply must be the same.

import { expect, onTestFinished } from "vitest";
import { seeded } from "../support/random.ts";
import { startMysql } from "../support/servers/mysql.ts";
import { SQL_LISTENER, sqlPort } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";
import { RandomSessions } from "../support/twins/random-sessions.ts";
import { tablesWith } from "../support/twins/statements.ts";
import type { Twins } from "../support/twins/twin-session.ts";

const SEEDS = (process.env.CACHETAIL_TEST_SEEDS ?? "1").split(",");
const STEPS = 12_000;
/** Statistics that are renewed in the background could give the twins different plans, and so different warnings. */
const args = ["--innodb-stats-auto-recalc=OFF", "--lock-wait-timeout=5", "--innodb-lock-wait-timeout=5"];
const test = stackTest({ schema: "", caches: [] }, { args });

test.for(SEEDS)(
  "random sessions get MySQL's own bytes (seed %s)",
  { timeout: 180_000 },
  async (seed, { stack, mysql }) => {
    const twin = await startMysql({ args });
    onTestFinished(twin.stop);
    const databases = [stack.name, `${stack.name}_other`] as const;
    const users = { owner: `${stack.name}_owner`, guest: `${stack.name}_guest` };
    const onBoth = (sql: string) => Promise.all([mysql.sql(sql), twin.sql(sql)]);
    await onBoth(`CREATE USER ${users.owner}, ${users.guest}`);
    for (const [index, database] of databases.entries()) {
      await onBoth(`CREATE DATABASE IF NOT EXISTS ${database}; USE ${database}; ${tablesWith(`first of ${index}`)}
      GRANT ALL ON ${database}.* TO ${users.owner}; GRANT SELECT ON setting TO ${users.guest};
      GRANT SELECT ON author TO ${users.guest}`);
      await mysql.sql(`GRANT SELECT, SHOW VIEW, TRIGGER ON ${database}.* TO ${stack.name}`);
    }

    const proxy = await stack.embed({ sql: SQL_LISTENER, maxStaleness: "30s" });
    const inTransactions = { selects: 0, hits: 0 };
    const ports = { listenerPort: await sqlPort(proxy), twinPort: twin.port };
    const twins: Twins = { ...ports, history: [], selects: 0, inTransactions, countHits: proxy.hits };
    await new RandomSessions({
      twins,
      random: seeded(seed),
      databases,
      users,
      async writeOutside(sql) {
        twins.history.push(`outside: ${sql}`);
        await onBoth(sql);
        await proxy.caughtUp();
      },
      async unseen(work) {
        const thaw = stack.relay.freezeBinlog();
        await work();
        thaw();
      },
    }).run(STEPS);

    const hits = await proxy.metric("cachetail_reads_total", { cache: "sql", outcome: "hit" });
    const bypasses = (await proxy.get("/metrics")).text.match(/(?<=^cachetail_sql_bypasses_total).*/gm);
    console.log(`${twins.history.length} commands, ${twins.selects} SELECTs, ${hits} hits; ${bypasses?.join(", ")}`);
    const ownAnswers = await proxy.metric("cachetail_sql_own_answers_total");
    console.log(`${inTransactions.hits} hits of ${inTransactions.selects} in transactions; ${ownAnswers} own answers`);
    expect(inTransactions.hits / inTransactions.selects).toBeGreaterThanOrEqual(0.3);
    expect(ownAnswers).toBeGreaterThan(STEPS / 20);
    expect(hits / twins.selects).toBeGreaterThanOrEqual(0.3);
  },
);
