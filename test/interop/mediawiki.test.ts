// Debian's MediaWiki, installed and run through the MySQL listener. It reads in REPEATABLE READ transactions. A second web
// server reads the same database straight from MySQL, and gives the pages that are expected.

import { expect, onTestFinished } from "vitest";
import { startSite } from "../support/mediawiki/site.ts";
import { browse, logIn, recipe, writeArticles } from "../support/mediawiki/wiki.ts";
import { createAccount, SQL_LISTENER, sqlPort } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({ schema: "DO 0", caches: [] });

const EDITS = [
  { title: "Recipe 1", text: recipe(1, "Fry the noodles.") },
  // Every article has this template.
  { title: "Template:Note", text: "Serves four." },
  // Every article has a red link to this page.
  { title: "Broth", text: "Simmer the bones. [[Category:Soups]]" },
  { title: "Recipe 5", text: recipe(5, "Steam the noodles.") },
];
const PASSES_PER_EDIT = 2;

test("a wiki that is browsed and edited has the same pages, and most of its SELECTs are hits", async ({
  stack,
  mysql,
}) => {
  // With these, a write marks only the tables that it can reach, and the others go on hitting.
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const account = await createAccount(stack);
  const proxy = await stack.embed({ sql: SQL_LISTENER });
  const site = await startSite(account, { listener: await sqlPort(proxy), mysql: mysql.port });
  onTestFinished(site.stop);
  const edit = await logIn(site.through);
  await writeArticles(edit);
  await site.runJobs();
  await browse(site.through);
  let before = await browse(site.through);

  const countReads = async () => ({
    hits: await proxy.metric("cachetail_reads_total", { cache: "sql", outcome: "hit" }),
    all: await proxy.metric("cachetail_reads_total", { cache: "sql" }),
    ofNoTable: await proxy.metric("cachetail_sql_bypasses_total", { reason: "statement" }),
  });
  const start = await countReads();
  for (const { title, text } of EDITS) {
    await edit(title, text);
    // Otherwise a job could change a page between the two servers' readings of it.
    await site.runJobs();
    const expected = await browse(site.straight);
    expect(expected, title).not.toEqual(before);
    for (let pass = 0; pass < PASSES_PER_EDIT; pass++) expect(await browse(site.through), title).toEqual(expected);
    before = expected;
  }
  const end = await countReads();

  expect(site.errors()).toEqual([]);
  const [hits, all] = [end.hits - start.hits, end.all - start.all];
  // These are its locks, and its reads of global variables.
  const ofTables = all - (end.ofNoTable - start.ofNoTable);
  console.log(`${hits} hits of ${all} SELECTs, of which ${ofTables} were plain reads of tables`);
  expect(hits / ofTables).toBeGreaterThanOrEqual(0.6);
});
