// Three applications as Debian packages them. Each is a benchmark of its own.

import * as wikiSite from "../../test/support/mediawiki/site.ts";
import * as wiki from "../../test/support/mediawiki/wiki.ts";
import { readPages } from "../../test/support/php-sites/reads.ts";
import * as redmineSite from "../../test/support/redmine/site.ts";
import * as tracker from "../../test/support/redmine/tracker.ts";
import { installBlog } from "../../test/support/wordpress/blog.ts";
import * as blogSite from "../../test/support/wordpress/site.ts";
import { compare } from "./compare.ts";

/** Nobody writes to the blog. */
export function wordpress(): Promise<void> {
  return compare("WordPress", async (account, ports) => {
    const site = await blogSite.startSite(account, ports);
    const { paths } = await installBlog(site.through);
    return { site, paths, browse: (visit) => readPages(visit, paths), leastSavedPercent: 80 };
  });
}

/** A write is the edit of an article, with the jobs that it causes. */
export function mediawiki(): Promise<void> {
  return compare("MediaWiki", async (account, ports) => {
    const site = await wikiSite.startSite(account, ports);
    const editors = { through: await wiki.logIn(site.through), straight: await wiki.logIn(site.straight) };
    await wiki.writeArticles(editors.through);
    await site.runJobs();
    return {
      site,
      paths: wiki.PATHS,
      browse: wiki.browse,
      readsTheClock: true,
      async write(side, serial) {
        const article = (serial % wiki.ARTICLES) + 1;
        await editors[side](`Recipe ${article}`, wiki.recipe(article, `Stir ${serial} times.`));
        await site.runJobs(side === "through" ? ports.listener : ports.mysql);
      },
    };
  });
}

/** A write renames an issue and adds a note to it. */
export function redmine(): Promise<void> {
  return compare("Redmine", async (account, ports) => {
    const site = await redmineSite.startSite(account, ports);
    return {
      site,
      paths: tracker.PATHS,
      browse: tracker.browse,
      write: (side, serial) =>
        tracker.updateIssue(site[side], site.apiKey, (serial % tracker.ISSUES_READ) + 1, `Stir ${serial} times`),
    };
  });
}
