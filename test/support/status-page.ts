import type { Browser, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { startBrowser } from "./browser.ts";
import { eventually } from "./eventually.ts";

export const PHONE = { width: 375, height: 700 };
const DESKTOP = { width: 1400, height: 1200 };

export interface StatusPage {
  readonly page: Page;
  /** Waits until the element has this text. */
  readonly shows: (selector: string, text: string | RegExp) => Promise<void>;
  readonly inspect: (key: string) => Promise<void>;
  /** Waits until the page has drawn a status that it asked for after this call. */
  readonly refreshed: () => Promise<void>;
}

/** Keeps one Chromium for a file, and gives what opens the status page. An error in its script fails the test. */
export function statusPages(): (url: string, viewport?: typeof PHONE) => Promise<StatusPage> {
  let browser: Browser;
  beforeAll(async () => {
    browser = await startBrowser();
  });
  afterAll(() => browser.close());

  return async (url, viewport = DESKTOP) => {
    const page = await browser.newPage({ viewport });
    const errors: Error[] = [];
    const origins = new Set<string>();
    page.on("pageerror", (error) => errors.push(error));
    page.on("request", (request) => origins.add(new URL(request.url()).origin));
    onTestFinished(async () => {
      await page.close();
      expect([errors, [...origins]]).toEqual([[], [url]]);
    });
    await page.goto(url);
    return {
      page,
      shows: (selector, text) => eventually(async () => expect(await page.innerText(selector)).toMatch(text)),
      async inspect(key) {
        await page.fill("#key", key);
        await page.press("#key", "Enter");
      },
      async refreshed() {
        // The page asks again only after it has drawn the answer.
        for (let request = 0; request < 2; request++) await page.waitForRequest("**/v1/status");
      },
    };
  };
}

/** The elements that lie off to the side or are cut, and the controls that are too small for a finger. */
export function misfitsOf(page: Page): Promise<string[]> {
  return page.evaluate(`[...document.querySelectorAll("main *")].filter((node) => {
    const { width, height, right } = node.getBoundingClientRect();
    if (!node.checkVisibility() || node.matches(".unseen, svg *")) return false;
    const isSmall = node.matches("button, input, select, summary") && Math.min(width, height) < 44;
    return isSmall || right > innerWidth || (!node.matches("input, select") && node.scrollWidth > node.clientWidth + 1);
  }).map((node) => node.outerHTML.slice(0, 80))`);
}
