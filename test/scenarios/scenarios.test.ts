import { afterAll, describe, test } from "vitest";
import { startMysql } from "../support/servers/mysql.ts";
import { play } from "./play.ts";
import { readScenarios } from "./scenario.ts";

// The server is as installed, unless CACHETAIL_TEST_GTID turns on GTIDs and full row metadata.
const gtid = Boolean(process.env.CACHETAIL_TEST_GTID);
const mysql = await startMysql({ gtid });
afterAll(() => mysql.stop());

describe.for(readScenarios())("%s", ([, scenarios]) => {
  for (const scenario of scenarios) {
    const applies = (scenario.servers?.includes(mysql.flavor) ?? true) && (scenario.gtid ?? gtid) === gtid;
    test.runIf(applies)(scenario.name, () => play(mysql, scenario));
  }
});
