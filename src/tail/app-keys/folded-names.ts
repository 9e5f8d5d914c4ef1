import { splitByTemplate, type Template } from "../../config/template.ts";
import type { Weights } from "../../database/weights.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { canonicalParam } from "../../plan/lists.ts";
import { foldTexts } from "../../store/fold.ts";

/** Whether a parameter of the template is a text, which MySQL may take as equal to other spellings. */
export function hasText({ params }: AppDefinition, template: Template | undefined): boolean {
  return params.some(({ name, type }) => type.kind === "text" && template?.slots.includes(name));
}

/** Whether an application can have put a row's value under another name than the row spells. */
export function hasSpellings(definition: AppDefinition): boolean {
  return hasText(definition, definition.cache.key) || hasText(definition, definition.cache.field);
}

/**
 * For each text that fills the template, gives names that it shares with every spelling of the same values. A text has one
 * name for each way to fill the template, and none if it does not fit.
 */
export async function foldedNames(
  { params }: AppDefinition,
  template: Template,
  texts: readonly string[],
  weights: Weights,
): Promise<string[][]> {
  const waysOf = (text: string): string[][] =>
    (splitByTemplate(template, text) ?? [])
      .map((parts) => params.map((param, at) => (parts[at] === undefined ? "" : canonicalParam(param, parts[at]))))
      .filter((values): values is string[] => !values.includes(undefined));
  const ways = texts.map(waysOf);
  const folded = await foldTexts(
    params.map(({ type }) => type),
    ways.flat(),
    weights,
  );
  let next = 0;
  return ways.map((own) => own.map(() => JSON.stringify(folded[next++])));
}
