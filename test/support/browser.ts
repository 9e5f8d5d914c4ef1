import { type Browser, chromium } from "playwright-core";
import { findProgram } from "./servers/programs.ts";

const CHROMIUM = {
  title: "Chromium",
  command: "chromium",
  version: /Chromium/,
  advice: "  Debian  sudo apt install chromium",
};

/** CHROME_BIN names another browser of the family. */
export async function startBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: process.env.CHROME_BIN ?? (await findProgram(CHROMIUM)) });
}
