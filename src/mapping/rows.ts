import type { Condition, Coverable, Rule } from "../plan/definition.ts";
import { keyOfTarget } from "../plan/definition.ts";
import type { Filter, MayEqual } from "../plan/filter.ts";
import { allOf, anyOf, mayPass } from "../plan/filter.ts";
import { zeroDateOf } from "../schema/canonical.ts";
import type { Cell, Image, Row, RowsChange } from "../schema/change.ts";
import { type Column, displayName } from "../schema/table.ts";
import type { Batch, TextPair } from "./batch.ts";
import { operationFor } from "./versioning.ts";

/** Applies one rule to the rows of a change. Returns the count of rows that may have concerned the cache. */
export function mapRows(change: RowsChange, definition: Coverable, rule: Rule, batch: Batch): number {
  const operation = operationFor(rule, change.operation);
  if (rule.operations && !rule.operations.includes(operation)) return 0;
  const rows = change.read(rule.table);
  if (typeof rows === "string") {
    batch.flush(definition, rows, displayName(rule.table), change);
    return 0;
  }
  const keyColumns = keyColumnsOf(rule);
  const isFiltered = rule.when.length > 0 || rule.filter !== undefined;
  const add = (images: readonly Image[]): void => {
    for (const own of images)
      for (const image of withZeroDateKeys(own, rule, change)) addImage(image, definition, rule, batch, change);
  };
  /** Says whether the row may concern the cache. */
  const mapRow = (row: Row): boolean => {
    if (operation === "update" && rule.columns && !hasChangedAny(row, rule.columns)) return false;
    if (!isFiltered) {
      // Most updates leave the key alone, and then the image before and the one after give the same key.
      add(keyColumns.length > 0 && !hasChangedAny(row, keyColumns) ? row.images.slice(0, 1) : row.images);
      return true;
    }
    const texts: TextPair[] = [];
    const images = imagesThatMatter(row, rule, change, (type, one, other) => texts.push({ type, one, other }) > 0);
    if (images.length === 0) return false;
    if (texts.length === 0) add(images);
    else {
      const decide = (mayEqual: MayEqual): void => add(imagesThatMatter(row, rule, change, mayEqual));
      batch.addUndecided({ definition, cause: change, texts, decide });
    }
    return true;
  };
  let count = 0;
  for (const row of rows) {
    try {
      if (mapRow(row)) count++;
    } catch (error) {
      // An app-owned cache still needs the keys of the other rows, since its sweep takes time, or is turned off.
      batch.fail(definition, error, change);
    }
  }
  return count;
}

/** All the columns that `addImage` reads. */
function keyColumnsOf({ target }: Rule): readonly Column[] {
  if (target.kind === "flush") return [];
  if (target.kind === "lookup") return target.inputs;
  return target.narrowedBy ? [...target.columns, target.narrowedBy] : target.columns;
}

function hasChangedAny(row: Row, columns: readonly Column[]): boolean {
  for (const column of columns) if (row.changed(column)) return true;
  return false;
}

/** The images of the row, before and after, that can be part of a result. */
function imagesThatMatter(
  { images }: Row,
  { when, filter }: Rule,
  change: RowsChange,
  mayEqual: MayEqual,
): readonly Image[] {
  // A `watch` with `when` takes the keys of both images if either meets it.
  const conditions = allOf(when.map(filterOfCondition));
  if (!images.map((image) => mayPass(conditions, image, mayEqual)).includes(true)) return [];
  return images.filter((image) => mayPass(filter, withZeroDatesUnknown(image, change), mayEqual));
}

/** The image without the cells that may stand for a zero date, which lies in ranges, and is not NULL. */
function withZeroDatesUnknown(image: Image, { hidesZeroDates }: RowsChange): Image {
  if (!hidesZeroDates) return image;
  return (column) => {
    const cell = image(column);
    return mayHideZeroDate(column, cell) ? undefined : cell;
  };
}

/** The image, and one more for each way in which its key's cells may stand for zero dates. */
function withZeroDateKeys(image: Image, { target }: Rule, { hidesZeroDates }: RowsChange): Image[] {
  let images = [image];
  if (!hidesZeroDates || target.kind === "flush" || target.guard !== undefined) return images;
  for (const column of new Set(target.kind === "exact" ? target.columns : target.inputs)) {
    const zero = mayHideZeroDate(column, image(column)) ? zeroDateOf(column.type) : undefined;
    if (zero) images = images.flatMap((own): Image[] => [own, (other) => (other === column ? zero : own(other))]);
  }
  return images;
}

/** The start of 1970 is still in 1969 west of Greenwich. */
function mayHideZeroDate({ dataType }: Column, cell: Cell): boolean {
  return /^(date|datetime|timestamp)$/.test(dataType) && (!cell || /^(1970-01-01|1969-12-31)/.test(cell));
}

function filterOfCondition({ column, values }: Condition): Filter | undefined {
  return anyOf(
    values.map((value) => ({ kind: "test", column, operator: value === null ? "null" : "=", value: value ?? "" })),
  );
}

function addImage(image: Image, definition: Coverable, rule: Rule, batch: Batch, cause: RowsChange): void {
  const { target } = rule;
  if (target.kind === "flush") return batch.flush(definition, target.reason, displayName(rule.table), cause);
  const compared = withZeroDatesUnknown(image, cause);
  const cells = (target.kind === "exact" ? target.columns : target.inputs).map(
    target.guard === undefined ? image : compared,
  );
  const inRange = target.kind === "exact" && target.narrowedBy ? compared(target.narrowedBy) : undefined;
  // NULL equals nothing and lies in no range, so no key leads to this image.
  if (cells.includes(null) || inRange === null) return;
  if (!cells.every((cell) => typeof cell === "string"))
    batch.flush(definition, "partial-row", displayName(rule.table), cause);
  else if (target.kind === "lookup") batch.addLookup(definition, rule, target, cells, cause);
  else batch.addKey(definition, keyOfTarget(target, inRange === undefined ? cells : [...cells, inRange]), cause);
}
