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

const REFERENCE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-((?:(?!\$\{)[^}])*))?\}|\$\{/g;

/** Expands `${NAME}` and `${NAME:-default}`; `$${` is a literal `${`. What a variable holds is not expanded again. */
export function expand(text: string, env: NodeJS.ProcessEnv): { pieces: Piece[]; faults: VariableFault[] } {
  const pieces: Piece[] = [];
  const faults: VariableFault[] = [];
  let end = 0;
  for (const match of text.matchAll(REFERENCE)) {
    const [reference, name, fallback] = match;
    pieces.push({ text: text.slice(end, match.index), fromVariable: false });
    end = match.index + reference.length;
    if (reference === "$${") {
      pieces.push({ text: "${", fromVariable: false });
    } else if (name === undefined) {
      faults.push({
        code: "config-bad-variable",
        message: 'It has a "${" that does not start a variable.',
        fix: "Write ${NAME} or ${NAME:-default}, without nesting, or $${ for a literal ${.",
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
