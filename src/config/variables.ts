import { resolve } from "node:path";
import { readText } from "./file.ts";
import { nearest } from "./suggest.ts";

/** A stretch of a value: typed in the file, or taken from the environment. */
export interface Piece {
  readonly text: string;
  readonly fromVariable: boolean;
}

export interface VariableFault {
  readonly code: string;
  readonly message: string;
  readonly fix: string;
}

/** What a value can refer to. `folder` is that of the config file. */
export interface Surroundings {
  readonly env: NodeJS.ProcessEnv;
  readonly folder: string;
}

const REFERENCE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\}|\$\{file:([^}]+)\}|\$\{/g;

/** Expands `${NAME}`, `${NAME:-default}` and `${file:PATH}`; `$${` is a literal `${`. What a variable holds is not expanded again. */
export function expand(text: string, { env, folder }: Surroundings): { pieces: Piece[]; faults: VariableFault[] } {
  const pieces: Piece[] = [];
  const faults: VariableFault[] = [];
  let end = 0;
  for (const match of text.matchAll(REFERENCE)) {
    const [reference, name, fallback, file] = match;
    pieces.push({ text: text.slice(end, match.index), fromVariable: false });
    end = match.index + reference.length;
    if (reference === "$${") {
      pieces.push({ text: "${", fromVariable: false });
    } else if (file !== undefined) {
      const read = readText(resolve(folder, file));
      // Editors and `echo` end a secret with a line break.
      if ("text" in read) pieces.push({ text: read.text.replace(/[\r\n]+$/, ""), fromVariable: true });
      else
        faults.push({
          code: "config-secret-file",
          message: read.fault,
          fix: `${read.fix} A relative path starts at ${folder}.`,
        });
    } else if (name === undefined) {
      faults.push({
        code: "config-bad-variable",
        message: 'It has a "${" that does not start a variable.',
        fix: "Write ${NAME}, ${NAME:-default} or ${file:PATH}, without nesting, or $${ for a literal ${.",
      });
    } else {
      const held = Object.hasOwn(env, name) ? env[name] : undefined;
      const value = fallback === undefined ? held : held || fallback;
      if (value === undefined) faults.push(unset(name, env));
      else pieces.push({ text: value, fromVariable: true });
    }
  }
  pieces.push({ text: text.slice(end), fromVariable: false });
  return { pieces, faults };
}

function unset(name: string, env: NodeJS.ProcessEnv): VariableFault {
  const near = nearest(name, Object.keys(env));
  return {
    code: "config-unset-variable",
    message: `The environment variable ${name} is not set.${near ? ` Did you mean ${near}?` : ""}`,
    fix: `Set it, or give a default: \${${name}:-value}`,
  };
}

/**
 * Joins a URL's pieces, percent-encoding the variables that stand in its `user:password@`, so that they arrive as
 * they are. Colons stay: only the first one splits, and one variable may hold `user:password`. Other variables may
 * hold URL syntax: a host with its port, or the whole URL.
 */
export function joinUrl(pieces: readonly Piece[]): string {
  const lastAt = pieces.findLastIndex((piece) => !piece.fromVariable && piece.text.includes("@"));
  let url = "";
  for (const [index, { text, fromVariable }] of pieces.entries()) {
    const inCredentials = fromVariable && index < lastAt && url.includes("://");
    url += inCredentials ? text.replace(/[%@/?#\s]/g, encodeURIComponent) : text;
  }
  return url;
}
