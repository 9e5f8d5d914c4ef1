import { resolve } from "node:path";
import { TOO_LARGE } from "./document.ts";
import { type ConfigPlace, Fault } from "./findings.ts";
import { nearest } from "./suggest.ts";

/** Aliases multiply, and can refer to themselves, so the file's size does not bound these. */
const MAX_VALUES = 200_000;
const MAX_DEPTH = 32;

const REFERENCE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\}|\$\{file:([^}]+)\}|\$\{/g;

/** A stretch of a value: typed in the file, or taken from a variable. */
interface Piece {
  readonly text: string;
  readonly fromVariable: boolean;
}

/** Turns a parsed file into plain data, with `${NAME}`, `${NAME:-default}` and `${file:PATH}` expanded. */
export class Expansion {
  /** The environment variables that the file refers to. */
  readonly usedVariables = new Set<string>();
  readonly #env: NodeJS.ProcessEnv;
  readonly #folder: string;
  #values = 0;
  #tooLarge = false;

  /** `folder` is where the relative path of a `${file:PATH}` starts. */
  constructor(env: NodeJS.ProcessEnv, folder: string) {
    this.#env = env;
    this.#folder = folder;
  }

  /** Reports each `Fault`, and leaves it in place of its value. Returns undefined if the document is too large. */
  expand(document: unknown, root: ConfigPlace): unknown {
    const data = this.#value(document, root);
    return this.#tooLarge ? root.report(TOO_LARGE) : data;
  }

  #value(value: unknown, place: ConfigPlace): unknown {
    this.#tooLarge ||= ++this.#values > MAX_VALUES || place.path.length > MAX_DEPTH;
    if (this.#tooLarge) return undefined;
    if (typeof value === "string") return this.#text(value, place);
    if (Array.isArray(value)) return value.map((item, index) => this.#value(item, place.at(index)));
    if (value instanceof Fault) place.report(value);
    if (!(value instanceof Map)) return value;
    const entries: [string, unknown][] = [];
    for (const [key, item] of value as Map<string | Fault, unknown>) {
      if (key instanceof Fault) place.report(key);
      // A top-level `x-` key holds anchors. They are expanded where they are used, so an unused one needs no variables.
      else if (place.path.length > 0 || !key.startsWith("x-")) entries.push([key, this.#value(item, place.at(key))]);
    }
    return Object.fromEntries(entries);
  }

  #text(text: string, place: ConfigPlace): string | Fault {
    const pieces: Piece[] = [];
    const faults: Fault[] = [];
    let end = 0;
    for (const match of text.matchAll(REFERENCE)) {
      pieces.push({ text: text.slice(end, match.index), fromVariable: false });
      end = match.index + match[0].length;
      const held = this.#lookUp(match, place);
      if (held instanceof Fault) faults.push(held);
      else pieces.push({ text: held, fromVariable: match[0] !== "$${" });
    }
    pieces.push({ text: text.slice(end), fromVariable: false });
    for (const fault of faults) place.report(fault);
    const [section, key] = place.path;
    const isServerUrl = section !== "caches" && (key === "url" || key === "replicas");
    return faults[0] ?? (isServerUrl ? joinUrl(pieces) : pieces.map((piece) => piece.text).join(""));
  }

  /** What one reference stands for. That text is not expanded again. */
  #lookUp([reference, name, fallback, file]: RegExpExecArray, place: ConfigPlace): string | Fault {
    if (reference === "$${") return "${";
    if (file !== undefined) {
      const read = place.findings.read(resolve(this.#folder, file));
      // Editors and `echo` end a secret with a line break.
      if ("text" in read) return read.text.replace(/[\r\n]+$/, "");
      return new Fault("config-secret-file", read.fault, `${read.fix} A relative path starts at ${this.#folder}.`);
    }
    if (name === undefined) {
      const fix = "Write ${NAME}, ${NAME:-default} or ${file:PATH}, without nesting, or $${ for a literal ${.";
      return new Fault("config-bad-variable", 'It has a "${" that does not start a variable.', fix);
    }
    this.usedVariables.add(name);
    const held = Object.hasOwn(this.#env, name) ? this.#env[name] : undefined;
    if (fallback !== undefined) return held || fallback;
    if (held !== undefined) return held;
    const near = nearest(name, Object.keys(this.#env));
    const message = `The environment variable ${name} is not set.${near ? ` Did you mean ${near}?` : ""}`;
    return new Fault("config-unset-variable", message, `Set it, or give a default: \${${name}:-value}`);
  }
}

/**
 * Joins a URL's pieces, percent-encoding the variables that stand in its `user:password@`, so that they arrive as
 * they are. Colons stay: only the first one splits, and one variable may hold `user:password`. Other variables may
 * hold URL syntax: a host with its port, or the whole URL.
 */
function joinUrl(pieces: readonly Piece[]): string {
  const lastAt = pieces.findLastIndex((piece) => !piece.fromVariable && piece.text.includes("@"));
  let url = "";
  for (const [index, { text, fromVariable }] of pieces.entries()) {
    const inCredentials = fromVariable && index < lastAt && url.includes("://");
    url += inCredentials ? text.replace(/[%@/?#\s]/g, encodeURIComponent) : text;
  }
  return url;
}
