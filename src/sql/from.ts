import { type Group, lastPart, type Node, splitList, Unreadable } from "./tree.ts";

export interface Join {
  readonly kind: "join";
  /** The side whose rows are kept even with no match. */
  readonly keeps: "left" | "right" | undefined;
  readonly left: From;
  readonly right: From;
  readonly on: readonly Node[];
  readonly using: readonly string[];
  readonly natural: boolean;
}

export type From =
  | Join
  | { readonly kind: "named"; readonly parts: readonly string[]; readonly alias: string; readonly partitions: boolean }
  | {
      readonly kind: "derived";
      readonly nodes: readonly Node[];
      readonly alias: string;
      readonly columns: readonly string[] | undefined;
    }
  | { readonly kind: "json-table"; readonly nodes: readonly Node[]; readonly alias: string };

const JOIN_WORDS = new Set(["JOIN", "STRAIGHT_JOIN", "INNER", "CROSS", "NATURAL", "LEFT", "RIGHT", "OUTER"]);

export function namesOf({ nodes }: Group): string[] {
  return nodes.flatMap((node) => (node.kind === "name" ? [lastPart(node)] : []));
}

export function parseFrom(nodes: readonly Node[]): From {
  return splitList(nodes)
    .map(parseJoins)
    .reduce((left, right) => ({ kind: "join", keeps: undefined, left, right, on: [], using: [], natural: false }));
}

function parseJoins(nodes: readonly Node[]): From {
  let at = 0;
  const unknown = (): Unreadable => new Unreadable("has a FROM clause of an unknown form");
  const accept = (word: string): boolean => nodes[at]?.word === word && ++at > 0;
  const acceptGroup = (): Group | undefined => {
    const node = nodes[at];
    return node?.kind === "group" && ++at > 0 ? node : undefined;
  };
  // LEFT and RIGHT are also functions.
  const atJoin = (): boolean =>
    JOIN_WORDS.has(nodes[at]?.word ?? "") &&
    (nodes[at + 1]?.kind !== "group" || !/^(LEFT|RIGHT)$/.test(nodes[at]?.word ?? ""));

  const acceptAlias = (): string | undefined => {
    accept("AS");
    const node = nodes[at];
    if (node?.kind !== "name" || atJoin() || node.word === "ON" || node.word === "USING") return undefined;
    at++;
    return lastPart(node);
  };

  const readFactor = (): From => {
    if (nodes[at + 1]?.kind === "group") accept("LATERAL");
    const node = nodes[at++];
    if (node?.kind === "group") {
      // Only a derived table has an alias.
      const alias = acceptAlias();
      if (alias === undefined) return parseFrom(node.nodes);
      const columns = acceptGroup();
      return { kind: "derived", nodes: node.nodes, alias, columns: columns && namesOf(columns) };
    }
    if (node?.kind !== "name") throw unknown();
    const call = node.word === "JSON_TABLE" ? acceptGroup() : undefined;
    if (call) return { kind: "json-table", nodes: call.nodes, alias: acceptAlias() ?? "" };
    const partitions = accept("PARTITION") && acceptGroup() !== undefined;
    return { kind: "named", parts: node.parts, alias: acceptAlias() ?? lastPart(node), partitions };
  };

  let left = readFactor();
  while (at < nodes.length) {
    const words: string[] = [];
    while (atJoin()) words.push(nodes[at++]?.word ?? "");
    if (words.length === 0) throw unknown();
    const right = readFactor();
    const keeps = words.includes("LEFT") ? "left" : words.includes("RIGHT") ? "right" : undefined;
    const natural = words.includes("NATURAL");
    const using = accept("USING") ? acceptGroup() : undefined;
    const start = accept("ON") ? at : undefined;
    while (start !== undefined && at < nodes.length && !atJoin()) at++;
    const on = nodes.slice(start ?? at, at);
    // "a LEFT JOIN b JOIN c ON x ON y" nests to the right.
    if (on.some(({ word }) => word === "ON" || word === "USING")) throw unknown();
    if (keeps && !natural && !using && on.length === 0) throw unknown();
    left = { kind: "join", keeps, left, right, on, using: using ? namesOf(using) : [], natural };
  }
  return left;
}
