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
export function fillTemplate(template: Template, values: readonly string[]): string {
  let key = template.literals[0] ?? "";
  template.slots.forEach((slot, index) => {
    key += `${values[template.params.indexOf(slot)]}${template.literals[index + 1]}`;
  });
  return key;
}
