import { failure, type Problem, warning } from "../runtime/problem.ts";
import { type FileText, readText } from "./file.ts";
import { stampSync } from "./stamp.ts";

export type Path = readonly (string | number)[];

export interface TextPosition {
  readonly line: number;
  readonly col: number;
}

export const FILE_START: TextPosition = { line: 1, col: 1 };

/** A mistake in the file that stands in for the key or value that it spoils. `position` defaults to that of its key. */
export class Fault {
  readonly code: string;
  readonly message: string;
  readonly fix: string;
  readonly position: TextPosition | undefined;

  constructor(code: string, message: string, fix: string, position?: TextPosition) {
    this.code = code;
    this.message = message;
    this.fix = fix;
    this.position = position;
  }
}

/**
 * Collects the problems of one config. No message quotes a value: a password can be pasted or expanded into any of
 * them, and the position already shows which one is meant.
 */
export class Findings {
  readonly root: ConfigPlace = new ConfigPlace(this, []);
  /** Gives the position of a key in the file. It is set once the file has been parsed. */
  locate: (path: Path) => TextPosition = () => FILE_START;
  /** The environment variable that is named for a setting's problems in place of the file, by the setting's name. */
  readonly variables = new Map<string, string>();
  /** The stamps of the files that were read: the config file, and the certificates and secrets that it names. */
  readonly files = new Map<string, string>();
  /** The top-level keys under which an error was reported. */
  readonly spoiltSections = new Set<Path[number] | undefined>();
  readonly #file: string;
  readonly #found: { position: TextPosition; problem: Problem }[] = [];

  constructor(file: string) {
    this.#file = file;
  }

  /** The stamp comes before the file's first reading, so that a change at any later moment shows as a new stamp. */
  read(path: string): FileText {
    if (!this.files.has(path)) this.files.set(path, stampSync(path));
    return readText(path);
  }

  /** `file:line:column path`, or `VARIABLE path`. */
  where(path: Path, position = this.locate(path)): string {
    const name = path.filter((step) => typeof step === "string").join(".");
    // A problem of a whole section is laid to the first variable that sets something in it.
    const [, inSection] = [...this.variables].find(([setting]) => setting.startsWith(`${name}.`)) ?? [];
    const source = this.variables.get(name) ?? inSection ?? `${this.#file}:${position.line}:${position.col}`;
    return `${source} ${pathText(path)}`.trimEnd();
  }

  add(problem: Problem, position = FILE_START): void {
    this.#found.push({ position, problem });
  }

  /** In the order of the file. */
  get problems(): Problem[] {
    return this.#found
      .toSorted((a, b) => a.position.line - b.position.line || a.position.col - b.position.col)
      .map(({ problem }) => problem);
  }
}

/** A key of the config, at which problems can be reported. The key need not be present. */
export class ConfigPlace {
  readonly findings: Findings;
  readonly path: Path;

  constructor(findings: Findings, path: Path) {
    this.findings = findings;
    this.path = path;
  }

  at(...steps: Path): ConfigPlace {
    return new ConfigPlace(this.findings, [...this.path, ...steps]);
  }

  get where(): string {
    return this.findings.where(this.path);
  }

  get position(): TextPosition {
    return this.findings.locate(this.path);
  }

  error(code: string, message: string, fix?: string, position = this.position): void {
    this.findings.spoiltSections.add(this.path[0]);
    this.findings.add(failure(code, this.findings.where(this.path, position), message, fix), position);
  }

  report({ code, message, fix, position }: Fault): void {
    this.error(code, message, fix, position);
  }

  warn(code: string, message: string, fix: string): void {
    this.findings.add(warning(code, this.where, message, fix), this.position);
  }

  conflict(message: string, fix: string): void {
    this.error("config-conflict", message, fix);
  }

  missing(message: string, fix: string): void {
    this.error("config-missing-key", message, fix);
  }
}

function pathText(path: Path): string {
  return path.map((step, index) => (typeof step === "number" ? `[${step}]` : index > 0 ? `.${step}` : step)).join("");
}
