import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { ShapeText } from "../../../plan/shapes/needs.ts";
import type { ShapeReport } from "../../../runtime/api-types.ts";
import { fromUtf8 } from "../../../sql/byte-text.ts";
import type { Dialect } from "../../../sql/dialect.ts";
import type { SelectStatement } from "../statements/kinds.ts";
import { BYPASS_REASONS } from "./bypass.ts";
import { Shape, type ShapeParts } from "./shape.ts";

/** Past either limit, the shapes that were used longest ago are forgotten. */
const MAX_SHAPES = 10_000;
const MAX_TEXT_BYTES = 16 << 20;
/** Of a long shape this much is shown at each end, since an ORM's statements differ only after their columns. */
const SHOWN_END_LENGTH = 500;

type Shown = Pick<ShapeReport, "id" | "database" | "shape">;

/** The shapes that this process has seen. */
export class Shapes {
  readonly #parts: ShapeParts;
  readonly #known = new LRUCache<string, { shape: Shape; refusal: string | undefined; shown?: Shown }>({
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
    const { shape: text, refusal } = statement;
    const key = this.#keyOf(statement, database, dialect);
    let known = this.#known.get(key);
    if (!known) {
      const decoded: ShapeText = { text: fromUtf8(text), database: fromUtf8(database), dialect };
      known = { shape: new Shape(decoded, this.#parts), refusal };
      this.#known.set(key, known);
    }
    return known.shape;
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
    return [...this.#known.values()].flatMap(({ shape }) => (shape.found ? shape : []));
  }

  /** Those with the most reads. */
  report(count: number): ShapeReport[] {
    const busiest = [...this.#known.values()].sort((one, other) => other.shape.account.reads - one.shape.account.reads);
    return busiest.slice(0, count).map((known) => {
      const { shape, refusal } = known;
      const { reads, hits, savedMs, spentMs, lastBypass, standing } = shape.account;
      const rests = standing === "resting" ? BYPASS_REASONS.resting : undefined;
      return {
        ...(known.shown ??= shownOf(shape.text)),
        reads,
        hits,
        savedMs: Math.round(savedMs - spentMs),
        spentMs: Math.round(spentMs),
        notCached: refusal ?? shape.refusal ?? rests ?? (lastBypass && BYPASS_REASONS[lastBypass]) ?? null,
      };
    });
  }
}

function shownOf({ text, database }: ShapeText): Shown {
  const whole = text.replace(/:p\d+/g, "?").replace(/:list\d+/g, "...");
  const isLong = whole.length > 2 * SHOWN_END_LENGTH;
  return {
    id: createHash("sha256").update(`${database}\0${text}`).digest("hex").slice(0, 16),
    database,
    shape: isLong ? `${whole.slice(0, SHOWN_END_LENGTH)} [...] ${whole.slice(-SHOWN_END_LENGTH)}` : whole,
  };
}
