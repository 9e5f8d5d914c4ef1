// Debian's WordPress, installed and run through the MySQL listener. A second web server reads the same database straight
// from MySQL, and gives the pages that are expected.

import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { readPages, selectsOf, warmPages } from "../support/php-sites/reads.ts";
import { startMysql } from "../support/servers/mysql.ts";
import { createAccount, SQL_LISTENER, sqlPort } from "../support/sql-listener.ts";
import { startStack } from "../support/stack.ts";
import { installBlog, leaveComment } from "../support/wordpress/blog.ts";
import { startSite } from "../support/wordpress/site.ts";

async function startWordpress() {
  const mysql = await startMysql();
  const stack = await startStack(mysql, { schema: "DO 0", caches: [] });
  // With these, a write marks only the tables that it can reach, and the others go on hitting.
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const account = await createAccount(stack);
  const proxy = await stack.start({ sql: SQL_LISTENER, maxStaleness: "10m" });
  const site = await startSite(account, { listener: await sqlPort(proxy), mysql: mysql.port });
  return { mysql, stack, account, proxy, site, ...(await installBlog(site.through)) };
}

let wordpress: Awaited<ReturnType<typeof startWordpress>>;
const hits = () => wordpress.proxy.metric("cachetail_reads_total", { cache: "sql", outcome: "hit" });

beforeAll(async () => {
  wordpress = await startWordpress();
  await warmPages(wordpress.proxy, wordpress.site.through, wordpress.paths);
});

beforeEach(({ onTestFailed }) => onTestFailed(() => console.error(wordpress.stack.diagnostics())));

afterAll(async () => {
  await wordpress?.site.stop();
  await wordpress?.stack.stop();
  await wordpress?.mysql.stop();
});

test("a warm site has the same pages, and at least 80% of its SELECTs never reach MySQL", async () => {
  const { stack, account, site, paths } = wordpress;
  const start = await selectsOf(stack, account.user);
  const pages = await readPages(site.through, paths);
  const between = await selectsOf(stack, account.user);
  expect(pages).toEqual(await readPages(site.straight, paths));
  const [through, straight] = [between - start, (await selectsOf(stack, account.user)) - between];

  expect(1 - through / straight, `${through} of ${straight} reached MySQL`).toBeGreaterThanOrEqual(0.8);
  expect(pages["/"]).toContain("Recipe 24");
  expect(pages["/?paged=3"]).toContain("Recipe 1<");
  expect(site.errors()).toEqual([]);
});

test("every page shows each write at once, before the tailer has seen it and after", async () => {
  const { stack, proxy, site, owner, posts, paths } = wordpress;
  const [oldest = 0, newest = 0] = [posts[0], posts.at(-1)];
  const writes = {
    publish: () => owner.save("posts", { title: "Fresh", content: "More noodles", status: "publish" }),
    async comment() {
      const comment = await leaveComment(site.through, oldest, "Too salty");
      await owner.save(`comments/${comment}`, { status: "approved" });
    },
    edit: () => owner.save(`posts/${newest}`, { title: "Ramen", content: "Other noodles", categories: 1 }),
    "rename the site": () => owner.save("settings", { title: "Dumplings" }),
    trash: () => owner.remove(`posts/${posts[10]}`),
  };

  let before = await readPages(site.through, paths);
  for (const [name, write] of Object.entries(writes)) {
    const thaw = stack.relay.freezeBinlog();
    await write();
    const hitsBefore = await hits();
    const atOnce = await readPages(site.through, paths);
    const expected = await readPages(site.straight, paths);
    expect(atOnce, name).toEqual(expected);
    expect(expected, name).not.toEqual(before);
    expect(await hits(), `${name} leaves other tables cached`).toBeGreaterThan(hitsBefore);

    thaw();
    await proxy.caughtUp();
    // This pass also fills the entries that the next write makes stale.
    before = await readPages(site.through, paths);
    expect(before, name).toEqual(expected);
  }
  expect(site.errors()).toEqual([]);
});

test("a page that races the tailer shows the edit before it", async () => {
  const { site, owner, posts } = wordpress;
  const paths = [`/?p=${posts.at(-1)}`];
  for (let edit = 1; edit <= 10; edit++) {
    await owner.save(`posts/${posts.at(-1)}`, { title: `Edit ${edit} of ten` });
    const pages = await readPages(site.through, paths);
    expect(Object.values(pages).join()).toContain(`Edit ${edit} of ten`);
    expect(pages).toEqual(await readPages(site.straight, paths));
  }
  expect(site.errors()).toEqual([]);
});
