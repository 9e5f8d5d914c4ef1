// What a Redmine's admin and its readers do.

import { readPages } from "../php-sites/reads.ts";
import { failure, type Visit } from "../php-sites/visit.ts";

/** The issues from 1 to this have their pages read. */
export const ISSUES_READ = 4;

/** A page of each kind that a reader can ask for. */
export const PATHS = [
  "/",
  "/projects",
  "/projects/soups",
  "/projects/soups/issues",
  "/projects/salads/issues?page=2",
  "/projects/soups/roadmap",
  "/projects/soups/wiki",
  "/projects/soups/news",
  ...Array.from({ length: ISSUES_READ }, (_, index) => `/issues/${index + 1}`),
];

/** Renames an issue and adds a note to it, through the REST API. */
export async function updateIssue(visit: Visit, apiKey: string, issue: number, text: string): Promise<void> {
  const page = await visit(`/issues/${issue}.json`, {
    form: { _method: "put", "issue[subject]": text, "issue[notes]": text },
    headers: { "x-redmine-api-key": apiKey },
  });
  if (page.status !== 204) throw failure(`The update of issue ${issue}`, page);
}

/** The HTML of each page, without its random tokens and form names, and without ages such as "2 minutes". */
export async function browse(visit: Visit): Promise<Record<string, string>> {
  const pages = Object.entries(await readPages(visit, PATHS));
  const ofTheRequest =
    /"csrf-token" content="[^"]+"|"authenticity_token" value="[^"]+"|name="[\w-]+-[0-9a-f]{8}"|(less than a|\d+) minutes?(?=<)/g;
  return Object.fromEntries(pages.map(([path, html]) => [path, html.replace(ofTheRequest, "")]));
}
