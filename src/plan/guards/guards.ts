import { canonical } from "../../schema/canonical.ts";
import type { ValueType } from "../../schema/table.ts";
import { itemsOf } from "../lists.ts";
import type { Param } from "../param.ts";
import type { ParamUse } from "../query/facts.ts";
import { cellsOfRange, cellsOfValue } from "./cells.ts";

// An entry whose parameters no single row can name, as with IN, OR or a range, depends on guards instead. A guard stands
// for one thing that a change can touch: some values of columns, and perhaps a cell of a range. A changed row deletes
// the guards that it lies in, and an entry is a hit only while all of its own are as they were when it was filled.

/** An entry that would need more depends on `ANY_ROW` instead. */
export const MAX_GUARDS = 2000;

export interface GuardPart {
  /** The column as an operator knows it, such as `doc.author`. */
  readonly label: string;
  readonly type: ValueType;
  /** Whether only the date of its value counts. */
  readonly byDate: boolean;
}

/** What all guards of one kind are named for. */
export interface GuardKind {
  readonly parts: readonly GuardPart[];
  /** Whether the last part is cut into cells. The others are taken by their values. */
  readonly ranged: boolean;
}

/** How an entry's parameters name its guards of one kind. */
export interface Dependency {
  /** An index into `kinds`. */
  readonly kind: number;
  readonly equals: readonly ParamUse[];
  readonly from?: ParamUse;
  readonly to?: ParamUse;
}

export interface Guarding {
  readonly kinds: readonly GuardKind[];
  readonly dependencies: readonly Dependency[];
}

export interface Guard {
  readonly kind: number;
  /** One canonical value for each part that is not ranged. */
  readonly values: readonly string[];
  /** "" for a kind that has no range. */
  readonly cell: string;
}

/** Every row that deletes any guard of a cache deletes this one too. */
export const ANY_ROW: Guard = { kind: -1, values: [], cell: "" };

const DATE: ValueType = { kind: "date" };

function typeOfPart({ type, byDate }: GuardPart): ValueType {
  return byDate ? DATE : type;
}

/** `key` has the index of a kind, and then the row's value for each of its parts. */
export function guardsOfRow({ kinds }: Guarding, [index, ...cells]: readonly string[]): Guard[] {
  const kind = Number(index);
  const { parts, ranged } = kinds[kind] as GuardKind;
  const values = cells.map((cell, at) => (parts[at]?.byDate ? cell.slice(0, "2024-01-31".length) : cell));
  if (!ranged) return [{ kind, values, cell: "" }];
  const inRange = values.pop() ?? "";
  return cellsOfValue(typeOfPart(parts.at(-1) as GuardPart), inRange).map((cell) => ({ kind, values, cell }));
}

/** Undefined if there would be too many, or if a parameter is spelled in a way that only MySQL can read. */
export function guardsOfRead(
  guarding: Guarding,
  params: readonly Param[],
  values: readonly string[],
): Guard[] | undefined {
  const guards: Guard[] = [];
  const valuesOf = (use: ParamUse, part: GuardPart): (string | undefined)[] => {
    const at = params.findIndex(({ name }) => name === use.name);
    const texts = params[at]?.list ? itemsOf(values[at] ?? "") : [values[at] ?? ""];
    return [...new Set(texts)].map((text) => columnValue(use, part, text));
  };
  for (const { kind, equals, from, to } of guarding.dependencies) {
    const { parts, ranged } = guarding.kinds[kind] as GuardKind;
    const last = parts.at(-1) as GuardPart;
    const choices = equals.map((use, at) => valuesOf(use, parts[at] as GuardPart));
    const [low, high] = [from, to].map((use) => (use ? valuesOf(use, last) : []));
    if ([...choices, low, high].flat().includes(undefined)) return undefined;

    const cells = ranged ? cellsOfRange(typeOfPart(last), low?.[0], high?.[0]) : [""];
    if (guards.length + choices.reduce((count, { length }) => count * length, cells.length) > MAX_GUARDS)
      return undefined;
    let tuples: string[][] = [[]];
    for (const texts of choices) tuples = tuples.flatMap((tuple) => texts.map((text) => [...tuple, text as string]));
    for (const tuple of tuples) for (const cell of cells) guards.push({ kind, values: tuple, cell });
  }
  return guards;
}

/** The value that a column must have to equal a parameter. */
function columnValue({ encoding }: ParamUse, { byDate }: GuardPart, text: string): string | undefined {
  if (byDate) return canonical(DATE, text);
  if (encoding === undefined) return text;
  if (encoding === "hex") return /^([\da-f]{2})*$/i.test(text) ? text.toLowerCase() : undefined;
  const [, low, middle, high, rest] =
    /^([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4}-?[\da-f]{12})$/i.exec(text) ?? [];
  const groups = encoding === "uuid" ? [low, middle, high, rest] : [high, middle, low, rest];
  return rest === undefined ? undefined : groups.join("").replace("-", "").toLowerCase();
}

/** Such as `doc.author=7`. */
export function describeGuards({ kinds }: Guarding, [index, ...cells]: readonly string[]): string {
  return (kinds[Number(index)]?.parts ?? []).map(({ label }, at) => `${label}=${cells[at]}`).join(",");
}
