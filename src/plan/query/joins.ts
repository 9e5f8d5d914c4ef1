import type { Join } from "../../sql/syntax.ts";
import type { Nest } from "./facts.ts";
import { type Field, type Scope, sameName, useAll, withoutOrigin } from "./scope.ts";

/**
 * Returns the fields of a join. USING merges each pair of columns that it names into one field, and the equality of
 * that pair is added to `nest`.
 */
export function joinFields({ natural, using, keeps }: Join, left: Scope, right: Scope, nest: Nest): readonly Field[] {
  let fields = [...left.fields, ...right.fields];
  if (natural) {
    useAll(fields);
    // NATURAL merges columns of the same name. If one name is unknown, so are the pairs, and no origin is certain.
    return fields.some(({ name }) => name === undefined) ? fields.map(withoutOrigin) : fields;
  }
  for (const name of using) {
    const named = (side: Scope): Field[] => side.fields.filter((field) => sameName(field.name, name));
    const lefts = named(left);
    const rights = named(right);
    useAll([...lefts, ...rights]);
    const leftOrigin = lefts[0]?.origin;
    const rightOrigin = rights[0]?.origin;
    const isUnambiguous = lefts.length === 1 && rights.length === 1;
    if (leftOrigin && rightOrigin && isUnambiguous) nest.equalities.push([leftOrigin, rightOrigin]);
    const hidden = keeps === "right" ? lefts : rights;
    fields = fields.filter((field) => !hidden.includes(field));
  }
  return fields;
}
