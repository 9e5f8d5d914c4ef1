/** A key such as `cache:shop:{id}`. `literals` has one more item than `slots`, and the two alternate. */
export interface Template {
  readonly text: string;
  readonly literals: readonly string[];
  readonly slots: readonly string[];
  /** The slots' names, each once, in order of first use. */
  readonly params: readonly string[];
}

/** Returns what is wrong as a string. `{{` and `}}` are literal braces. */
export function parseTemplate(text: string): Template | string {
  const literals: string[] = [];
  const slots: string[] = [];
  let literal = "";
  for (const [piece, name] of text.matchAll(/\{\{|\}\}|\{([\p{L}_][\p{L}\p{N}_]*)\}|[^{}]+|[{}]/gu)) {
    if (name !== undefined) {
      literals.push(literal);
      slots.push(name);
      literal = "";
    } else if (piece === "{" || piece === "}") {
      return `It has a "${piece}" that is not part of a {parameter}. Write "${piece}${piece}" for a literal brace.`;
    } else {
      literal += piece === "{{" || piece === "}}" ? piece.charAt(0) : piece;
    }
  }
  return { text, literals: [...literals, literal], slots, params: [...new Set(slots)] };
}

/** `values` are in the order of `template.params`. */
export function renderTemplate(template: Template, values: readonly string[]): string {
  let key = template.literals[0] ?? "";
  template.slots.forEach((slot, index) => {
    key += `${values[template.params.indexOf(slot)]}${template.literals[index + 1]}`;
  });
  return key;
}

/** The template with one more parameter, for whatever follows it. */
export function withAnyEnd({ text, literals, slots, params }: Template): Template {
  return { text, literals: [...literals, ""], slots: [...slots, "*"], params: [...params, "*"] };
}

const MAX_SPLITS = 1000;

/**
 * Each way in which the text fills the template, as values in the order of `template.params`. A parameter that the
 * template does not use is undefined. Gives undefined if there are too many ways to try.
 */
export function splitByTemplate(
  { literals, slots, params }: Template,
  text: string,
): (string | undefined)[][] | undefined {
  const [first = "", ...rest] = literals;
  const last = rest.at(-1) ?? "";
  if (slots.length === 0) return text === first ? [params.map(() => undefined)] : [];
  if (!text.startsWith(first) || !text.endsWith(last) || text.length < first.length + last.length) return [];

  const ways: (string | undefined)[][] = [];
  let tries = 0;
  const split = (left: string, parts: string[]): void => {
    if (parts.length === slots.length - 1) {
      const all = [...parts, left];
      const agree = slots.every((slot, index) => all[index] === all[slots.indexOf(slot)]);
      if (agree) ways.push(params.map((param) => all[slots.indexOf(param)]));
      return;
    }
    const separator = rest[parts.length] ?? "";
    for (let at = left.indexOf(separator); at >= 0 && ++tries <= MAX_SPLITS; at = left.indexOf(separator, at + 1)) {
      split(left.slice(at + separator.length), [...parts, left.slice(0, at)]);
      if (at === left.length) break;
    }
  };
  split(text.slice(first.length, text.length - last.length), []);
  return tries > MAX_SPLITS ? undefined : ways;
}
