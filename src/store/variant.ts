import type { ServedDefinition } from "../plan/definition.ts";
import type { Param } from "../plan/param.ts";

/**
 * Whether a parameter is part of the variant. One that does not select the entry always is. So is any text, because the
 * entry's name is the same for `Bob` and `bob` if the collation says so, while a query can still tell them apart.
 * An entry with guards has no variants, since its name has all its parameters as they are spelled.
 */
function inVariant({ guarding }: ServedDefinition, param: Param | undefined): boolean {
  return !guarding && (!param?.selects || param.type.kind === "text");
}

/** Where a parameter stands among the parts of a variant, counted from 1. It is 0 if there is no such parameter. */
export function partOfVariant(definition: ServedDefinition, name: string | undefined): number {
  return (
    definition.params.filter((param) => inVariant(definition, param)).findIndex((param) => param.name === name) + 1
  );
}

/**
 * Names the variant that these parameter values ask for. One entry holds a body for each variant, such as each page of
 * a list, so that one DEL invalidates them all.
 */
export function variantOf(definition: ServedDefinition, values: readonly string[]): string {
  return values
    .filter((_, index) => inVariant(definition, definition.params[index]))
    .map(encodeURIComponent)
    .join(":");
}

/** Picks the values of the parameters that name the entry. */
export function selecting({ params }: ServedDefinition, values: readonly string[]): string[] {
  return values.filter((_, index) => params[index]?.selects);
}

/** Recovers all the parameter values of a stored body. It is the inverse of `selecting` and `variantOf`. */
export function valuesOf(definition: ServedDefinition, selectors: readonly string[], variant: string): string[] {
  const selectorsLeft = [...selectors];
  const variantValuesLeft = variant.split(":").map(decodeURIComponent);
  return definition.params.map((param) => {
    const selector = param.selects ? selectorsLeft.shift() : undefined;
    return (inVariant(definition, param) ? variantValuesLeft.shift() : selector) ?? "";
  });
}
