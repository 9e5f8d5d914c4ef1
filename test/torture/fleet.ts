import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Cachetail, listening, type Settings, writeConfig } from "../support/cachetail.ts";
import { startChild } from "../support/servers/child.ts";
import { tempDir } from "../support/servers/temp-dir.ts";

export const MAX_STALENESS_MS = 1000;
const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const ITEM = "SELECT version FROM item WHERE id = :id";
/** All give the version of the item with their id. */
export const CACHES = [
  { name: "item", key: "item:{id}", query: ITEM },
  { name: "hot", key: "hot:{id}", query: ITEM, logicalExpiry: true, ttl: "2s", lock: "lock:{id}", bloom: true },
  {
    name: "linked",
    key: "linked:{id}",
    query: "SELECT version FROM link JOIN item ON item.id = link.item_id WHERE link.id = :id",
  },
];

/** A step of the protocol, and the edit that takes it out of a copy of the build. */
export const MUTANTS = {
  "no-barrier": ["dist/source/barrier.js", /(?<=function barrier\(.*\{)/, "return;"],
  "no-lease": ["lua/save.lua", /return "revoked"/, ""],
  "no-min": ["lua/read.lua", / or epoch ~= minEpoch or tonumber\(count\) < minCount/, ""],
} as const;

export type Subject = "cachetail" | "textbook" | keyof typeof MUTANTS;

function buildOf(subject: Subject): string {
  if (subject === "cachetail" || subject === "textbook") return ROOT;
  const { path } = tempDir("mutant");
  for (const name of ["dist", "lua", "page", "package.json"])
    cpSync(join(ROOT, name), join(path, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(path, "node_modules"));
  const [file, pattern, replacement] = MUTANTS[subject];
  const source = readFileSync(join(path, file), "utf8");
  if (!pattern.test(source)) throw new Error(`${file} has no ${pattern}, so the mutant would be no mutant.`);
  writeFileSync(join(path, file), source.replace(pattern, replacement));
  return path;
}

/** The three processes under test. The last has no near cache, so that its reads meet Redis. */
export class Fleet {
  readonly processes: Cachetail[] = [];
  readonly subject: Subject;
  readonly #settings: Settings;
  readonly #build: string;

  constructor(subject: Subject, settings: Settings) {
    this.subject = subject;
    this.#settings = settings;
    this.#build = buildOf(subject);
  }

  /** The first, if none leads. */
  get leader(): number {
    const leads = ({ logs }: Cachetail): boolean => logs("elected").length > logs("stepped down").length;
    return Math.max(0, this.processes.findIndex(leads));
  }

  /** Kills what runs in this place. `otherConfig` gives one cache another definition. */
  async start(index: number, otherConfig = false): Promise<void> {
    await this.processes[index]?.kill();
    const caches = CACHES.map((cache) =>
      otherConfig && cache.name === "item" ? { ...cache, query: `${ITEM} LIMIT 1` } : cache,
    );
    const own = {
      http: { listen: "127.0.0.1:0" },
      maxStaleness: `${MAX_STALENESS_MS}ms`,
      nearCache: index < 2 && "8MB",
      caches,
    };
    const file = writeConfig({ ...this.#settings, ...own });
    const args =
      this.subject === "textbook"
        ? ["--import", "tsx", join(ROOT, "test/torture/textbook.ts"), JSON.stringify(this.#settings)]
        : [join(this.#build, "dist/cli/main.js"), "run", "-c", file.path];
    const child = startChild(process.execPath, args);
    void child.exited.finally(file.remove);
    this.processes[index] = await listening({ ...child, file: file.path });
  }

  async stop(): Promise<void> {
    await Promise.all(this.processes.map((child) => child.kill()));
  }
}
