import convict from "convict";
import type { z } from "zod";
import { checkKeys, isMap, readValue } from "./fields.ts";
import type { Findings, Path } from "./findings.ts";
import { isSetting, type Section, type Setting, settings } from "./settings.ts";

type Values<S> = {
  -readonly [K in keyof S]: S[K] extends Setting ? z.output<S[K]["format"]> | undefined : Values<S[K]>;
};

export interface Settings {
  /** A bad value is undefined. */
  readonly values: Values<typeof settings>;
  /** The dotted names that the file gives or misspells, good or not. */
  readonly given: ReadonlySet<string>;
}

/** Lays the file over the defaults, and passes each result through its format. */
export function readSettings(data: Readonly<Record<string, unknown>>, findings: Findings): Settings {
  const schema: convict.Schema<Record<string, unknown>> = {};
  const overlay: Record<string, unknown> = {};
  const given = new Set<string>();

  const declare = (section: Section, content: unknown, path: Path): Record<string, unknown> => {
    const values: Record<string, unknown> = {};
    const known = [...Object.keys(section), ...(path.length === 0 ? ["caches"] : [])];
    const noun = path.length === 0 ? "a top-level setting" : `a setting of ${path.join(".")}`;
    // A section whose lines are all commented out is null.
    const keys = checkKeys(known, noun, content ?? {}, path, findings);
    for (const name of keys ?? []) given.add([...path, name].join("."));
    // What a misspelt or malformed section lacks is not a second problem.
    const excused = !keys || (content === undefined && given.has(path.join(".")));

    for (const [name, node] of Object.entries(section)) {
      const here = [...path, name];
      const value = isMap(content) ? content[name] : undefined;
      if (!isSetting(node)) {
        values[name] = declare(node, value, here);
      } else if (value !== undefined || !(excused || keys.has(name))) {
        // convict guesses at the type of text, and walks into maps and throws on their dotted keys. It leaves a list
        // alone, so each value travels in one. Its errors quote values, so the format reports instead of throwing.
        const id = here.join("/");
        schema[id] = {
          doc: node.doc,
          default: [node.default],
          format: ([layered]: unknown[]) => {
            values[name] = readValue(node.format.describe(node.doc), layered, here, findings);
          },
        };
        if (value !== undefined) overlay[id] = [value];
      }
    }
    return values;
  };

  const values = declare(settings, data, []);
  convict(schema, { env: {}, args: [] }).load(overlay).validate({ allowed: "strict" });
  return { values: values as Settings["values"], given };
}
