// What a wiki's editor and its readers do.

import { readPages } from "../php-sites/reads.ts";
import { cookiesFrom, failure, type Page, type Visit } from "../php-sites/visit.ts";
import { ADMIN } from "./site.ts";

const API = "/api.php?format=json";
export const ARTICLES = 8;

/** Creates a page, or replaces its text. */
export type Edit = (title: string, text: string) => Promise<void>;

/** The articles, and a page of each other kind that a reader can ask for. */
export const PATHS = [
  "Main_Page",
  ...Array.from({ length: ARTICLES }, (_, index) => `Recipe_${index + 1}`),
  "Category:Soups",
  "Recipe_1&action=history",
  "Recipe_1&diff=cur",
  "Special:WhatLinksHere/Recipe_2",
  "Special:AllPages",
].map((title) => `/index.php?title=${title}`);

/** An article with a template, a category, a link to the next article, and a link to a page that may be missing. */
export function recipe(number: number, advice: string): string {
  const next = (number % ARTICLES) + 1;
  return `{{Note}}\n== Method ==\n${advice} 🍜 See [[Recipe ${next}]] and [[Broth]].\n[[Category:Soups]]`;
}

export async function writeArticles(edit: Edit): Promise<void> {
  await edit("Template:Note", "Serves two.");
  await edit("Category:Soups", "All soups.");
  for (let number = 1; number <= ARTICLES; number++)
    await edit(`Recipe ${number}`, recipe(number, "Boil the noodles."));
}

/** Logs in to the API. */
export async function logIn(visit: Visit): Promise<Edit> {
  const tokenIn = (page: Page, name: string): string => JSON.parse(page.text).query.tokens[name];
  const greeting = await visit(`${API}&action=query&meta=tokens&type=login`);
  const login = await visit(`${API}&action=login`, {
    form: { lgname: ADMIN.name, lgpassword: ADMIN.password, lgtoken: tokenIn(greeting, "logintoken") },
    headers: { cookie: cookiesFrom(greeting) },
  });
  if (!login.text.includes('"result":"Success"')) throw failure("The login", login);
  const headers = { cookie: cookiesFrom(greeting, login) };
  const token = tokenIn(await visit(`${API}&action=query&meta=tokens`, { headers }), "csrftoken");

  return async (title, text) => {
    const saved = await visit(`${API}&action=edit`, { form: { title, text, token }, headers });
    if (!saved.text.includes('"result":"Success"')) throw failure(`The edit of ${title}`, saved);
  };
}

/** The HTML of each page, without the request's id and MediaWiki's reports of how long it took. */
export async function browse(visit: Visit): Promise<Record<string, string>> {
  const pages = Object.entries(await readPages(visit, PATHS));
  const ofTheRequest = /"wgRequestId":"\w+"|"wgBackendResponseTime":\d+|"wgPageParseReport":.*?\}\);/g;
  return Object.fromEntries(pages.map(([path, html]) => [path, html.replace(ofTheRequest, "")]));
}
