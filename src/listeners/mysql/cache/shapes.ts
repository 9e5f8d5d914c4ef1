import { LRUCache } from "lru-cache";
import type { ShapeText } from "../../../plan/shapes/needs.ts";
import type { ShapeReport } from "../../../runtime/api-types.ts";
import { fromUtf8 } from "../../../sql/byte-text.ts";
import type { Dialect } from "../../../sql/dialect.ts";
import type { SelectStatement } from "../statements/kinds.ts";
import { Shape, type ShapeParts } from "./shape.ts";
import { reportOf } from "./shape-report.ts";

/** Past either limit, the shapes that were used longest ago are forgotten. */
const MAX_SHAPES = 10_000;
const MAX_TEXT_BYTES = 16 << 20;

/** The shapes that this process has seen. */
export class Shapes {
  readonly #parts: ShapeParts;
  readonly #known = new LRUCache<string, Shape>({
    max: MAX_SHAPES,
    maxSize: MAX_TEXT_BYTES,
    sizeCalculation: (_, key) => key.length,
  });
  readonly #lastKeys = new WeakMap<object, { modes: number; database: string; key: string }>();

  constructor(parts: ShapeParts) {
    this.#parts = parts;
  }

  /** `database` has one character for each byte. */
  of(statement: SelectStatement, database: string, dialect: Dialect): Shape {
    const key = this.#keyOf(statement, database, dialect);
    let shape = this.#known.get(key);
    if (!shape) {
      const text: ShapeText = { text: fromUtf8(statement.shape), database: fromUtf8(database), dialect };
      shape = new Shape(text, this.#parts);
      this.#known.set(key, shape);
    }
    return shape;
  }

  /** Each shape is then analysed and counted anew. */
  forgetAll(): void {
    this.#known.clear();
  }

  /** Looking a new string up takes as long as the string is, so each statement's last key is kept. */
  #keyOf(statement: SelectStatement, database: string, dialect: Dialect): string {
    const { ansiQuotes, pipesAsConcat, highNotPrecedence, backslashEscapes } = dialect;
    const modes = +ansiQuotes + 2 * +pipesAsConcat + 4 * +highNotPrecedence + 8 * +backslashEscapes;
    const last = this.#lastKeys.get(statement.family);
    if (last?.modes === modes && last.database === database) return last.key;
    const key = `${modes} ${database}\0${statement.shape}`;
    this.#lastKeys.set(statement.family, { modes, database, key });
    return key;
  }

  /** Those that their analysis found fit to be cached. */
  withRules(): Shape[] {
    return [...this.#known.values()].filter(({ found }) => found);
  }

  /** Up to `count` of those with the most reads, and as many of those that have saved or lost most. */
  report(count: number): ShapeReport[] {
    const first = (weigh: (shape: Shape) => number): Shape[] =>
      [...this.#known.values()].sort((one, other) => weigh(other) - weigh(one)).slice(0, count);
    const weightiest = first(({ account }) => Math.abs(account.savedMs - account.spentMs));
    const busiest = first(({ tally }) => tally.reads);
    return [...new Set([...busiest, ...weightiest.filter(({ found }) => found)])].map(reportOf);
  }
}
