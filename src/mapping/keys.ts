import { fillTemplate } from "../config/template.ts";
import type { ValueType } from "../schema/table.ts";
import type { AppDefinition } from "./definition.ts";

/** The keys under which an application may have stored these canonical values, one for each way to print them. */
export function appKeys({ cache, params }: AppDefinition, values: readonly string[]): string[] {
  let rows: string[][] = [[]];
  params.forEach(({ type }, index) => {
    const texts = [...new Set(spellings(type, values[index] ?? ""))];
    rows = rows.flatMap((row) => texts.map((text) => [...row, text]));
  });
  return rows.map((row) => fillTemplate(cache.key, row));
}

function spellings(type: ValueType, text: string): string[] {
  const [whole = "", fraction = ""] = text.split(".");
  const withDigits = (start: string, digits: number): string =>
    digits > 0 ? `${start}.${fraction.padEnd(digits, "0")}` : start;
  switch (type.kind) {
    case "integer":
      return [text, text.padStart(type.zerofill ?? 0, "0")];
    case "year":
      return [text, text.padStart(4, "0")];
    case "decimal": {
      const filled = whole.padStart(type.zerofill ? type.precision - type.scale : 0, "0");
      return [text, withDigits(whole, type.scale), withDigits(filled, type.scale)];
    }
    case "time":
    case "datetime":
      return [text, withDigits(whole, type.fraction)].flatMap((time) => [time, time.replace(" ", "T")]);
    case "binary": {
      const uuid = text.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12})$/, "$1-$2-$3-$4-$5");
      const utf8 = Buffer.from(text, "hex").toString();
      return [text, text.toUpperCase(), uuid, uuid.toUpperCase(), ...(/[\ufffd\p{Cc}]/u.test(utf8) ? [] : [utf8])];
    }
    default:
      return [text];
  }
}

export interface KeyPattern {
  /** For SCAN. It finds too much: `user:*` also finds `user:1:profile`. */
  readonly glob: string;
  /** Tells which of those keys are the cache's. */
  readonly exact: RegExp;
}

const SHAPES: Partial<Record<ValueType["kind"], string>> = {
  integer: "-?\\d+",
  year: "\\d+",
  decimal: "-?\\d+(?:\\.\\d+)?",
  date: "\\d{4}-\\d\\d-\\d\\d",
  time: "-?[\\d:.]+",
  datetime: "\\d{4}-\\d\\d-\\d\\d[ T][\\d:.]+",
};

export function keyPattern({ cache: { key }, params }: AppDefinition): KeyPattern {
  const shapes = key.slots.map((slot) => {
    const type = params.find((param) => param.name === slot)?.type;
    return (type && SHAPES[type.kind]) ?? ".*";
  });
  const source = key.literals.map((text, index) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + (shapes[index] ?? ""));
  return {
    glob: key.literals.map((text) => text.replace(/[\\*?[\]]/g, "\\$&")).join("*"),
    exact: new RegExp(`^${source.join("")}$`, "s"),
  };
}
