import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterExit } from "./reaper.ts";

export interface TempDir {
  readonly path: string;
  readonly remove: () => void;
}

/** A private folder that does not outlive this process. */
export function tempDir(label: string): TempDir {
  const path = mkdtempSync(join(tmpdir(), `cachetail-${label}-`));
  // A server that is being killed at the same moment can still add a file, hence the second try.
  const callOff = afterExit('rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }', path);
  return {
    path,
    remove() {
      rmSync(path, { recursive: true, force: true });
      callOff();
    },
  };
}
