import { type Document, isMap, isNode, isScalar, isSeq, Scalar, visit, type YAMLMap } from "yaml";
import { Anchors } from "./anchors.ts";
import { Fault, FILE_START, type Findings, type Path, type TextPosition } from "./findings.ts";
import { parseYaml } from "./syntax.ts";

/**
 * Bounds the work of converting a file, in which unused anchors and overridden keys count too. yaml's own limit alone
 * would not, since it takes no account of how many keys each merge copies.
 */
const MAX_CONVERTED_VALUES = 1_000_000;

type PositionOf = (node: unknown) => TextPosition;

export const TOO_LARGE = new Fault(
  "config-too-large",
  "With its aliases written out, the file has more than 200000 values or 32 levels.",
  "Look for an alias inside its own anchor.",
);

/**
 * Parses the file into Maps, arrays, text, booleans and nulls, with its aliases and merge keys resolved. A mistaken
 * key or value becomes a `Fault`, so that it is reported wherever it is used, and not in an anchor that nothing uses.
 * Returns undefined if nothing could be read.
 */
export function readDocument(source: string, findings: Findings): unknown {
  const parsed = parseYaml(source, findings.root);
  if (!parsed) return undefined;
  const { document, lines } = parsed;
  const positionOf: PositionOf = (node) => lines.linePos((isNode(node) && node.range?.[0]) || 0);
  try {
    const anchors = new Anchors(document);
    prepare(document, anchors, positionOf);
    if (anchors.countValues() > MAX_CONVERTED_VALUES) return TOO_LARGE;
    mergeKeysFirst(document);
    anchors.putAboveAliases();
    const data: unknown = document.toJS({ mapAsMap: true, maxAliasCount: MAX_CONVERTED_VALUES });
    findings.locate = locator(document, anchors, positionOf);
    return data;
  } catch (error) {
    // yaml throws a ReferenceError at its alias limit, and overflows the stack on a map that merges itself.
    if (error instanceof ReferenceError || error instanceof RangeError) return TOO_LARGE;
    throw error;
  }
}

/** Makes the nodes convert to what was typed, and puts a `Fault` in place of each mistake. */
function prepare(document: Document, anchors: Anchors, positionOf: PositionOf): void {
  visit(document, {
    Scalar: (role, node) => {
      if (role !== "key" && node.source !== undefined) node.value = typedValue(node, node.source);
    },
    Pair: (_, pair) => {
      if (!isMergeKey(pair.key) || mergeSources(pair.value, anchors).every(isMap)) return;
      const message = '"<<" takes an alias of a map whose anchor stands above it, or a list of those.';
      pair.key = new Scalar(new Fault("config-syntax", message, "Check the anchor's name.", positionOf(pair.key)));
    },
    Alias: (_, alias) => {
      if (anchors.resolve(alias)) return undefined;
      const message = 'A value that starts with "*" is a YAML alias, and no anchor above has this name.';
      const fault = new Fault("config-syntax", message, "Define the anchor first, or put the value in quotes.");
      return Object.assign(new Scalar(fault), { range: alias.range });
    },
    Map: (_, map) => prepareKeys(map, positionOf),
  });
}

/** Puts inherited keys before a map's own, because the order of the keys of `emptyBody` is part of a cache's id. */
function mergeKeysFirst(document: Document): void {
  visit(document, {
    Map: (_, map) => void map.items.sort((a, b) => Number(isMergeKey(b.key)) - Number(isMergeKey(a.key))),
  });
}

/** Numbers stay text, since a token `007` or an id past 2^53 would not survive as a number. */
function typedValue({ value, type }: Scalar, text: string): unknown {
  if (value === null || typeof value === "boolean") return value;
  if (type !== "PLAIN" || !/^[“‘].*[”’]$/s.test(text)) return text;
  const message = "The value is in curly quotes, which YAML keeps as part of it.";
  return new Fault("config-syntax", message, 'Use straight quotes: "');
}

/** yaml's own check for duplicate keys tells neither the map's path nor the line of the first key. */
function prepareKeys(map: YAMLMap, positionOf: PositionOf): void {
  const firstLines = new Map<unknown, number>();
  for (const pair of map.items) {
    const { key } = pair;
    const position = positionOf(key);
    if (!isScalar(key)) {
      const fix = 'Put a value that starts with "{" in quotes.';
      pair.key = new Scalar(new Fault("config-syntax", "A key must be plain text.", fix, position));
    } else if (firstLines.has(key.source)) {
      const message = `This key is already set on line ${firstLines.get(key.source)}.`;
      const fix = 'Keep one of the two. A new item of a list starts with "- ".';
      key.value = new Fault("config-duplicate-key", message, fix, position);
    } else {
      // Quotes make no difference to a key, not even to "<<".
      Object.assign(key, { value: key.source, type: Scalar.PLAIN });
      if (!isMergeKey(key)) firstLines.set(key.source, position.line);
    }
  }
}

/** Finds where a path's key or list item is written. A missing one takes the position of what should hold it. */
function locator(document: Document, anchors: Anchors, positionOf: PositionOf): (path: Path) => TextPosition {
  const find = (holder: unknown, step: Path[number]): { key: unknown; value: unknown } | undefined => {
    const node = anchors.resolve(holder);
    if (isSeq(node) && typeof step === "number") return { key: node.items[step], value: node.items[step] };
    if (!isMap(node)) return undefined;
    const own = node.items.find(({ key }) => isScalar(key) && key.value === step);
    const inherited = node.items.flatMap(({ key, value }) => (isMergeKey(key) ? mergeSources(value, anchors) : []));
    return own ?? inherited.map((source) => find(source, step)).find(Boolean);
  };
  return (path) => {
    let [node, position]: [unknown, TextPosition] = [document.contents, FILE_START];
    for (const step of path) {
      const entry = find(node, step);
      if (!entry) break;
      [node, position] = [entry.value, positionOf(entry.key)];
    }
    return position;
  };
}

function isMergeKey(key: unknown): boolean {
  return isScalar(key) && key.value === "<<";
}

function mergeSources(value: unknown, anchors: Anchors): unknown[] {
  const node = anchors.resolve(value);
  return isSeq(node) ? node.items.map((item) => anchors.resolve(item)) : [node];
}
