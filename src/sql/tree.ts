import { keyword, mayBeName, type Token, tokenize } from "./tokens.ts";

/** A name with all its dots, or a keyword. The last part is `*` in `shop.*`. */
export interface Name {
  readonly kind: "name";
  readonly parts: readonly string[];
  /** In capitals, if it is one bare word and so may be a keyword. */
  readonly word: string;
  /** Set for text in double quotes, which is a name only under `ANSI_QUOTES`. */
  readonly doubtful: boolean;
}

/** What stands between two parentheses. */
export interface Group {
  readonly kind: "group";
  readonly nodes: readonly Node[];
  readonly word: "";
}

export type Node =
  | Name
  | Group
  | { readonly kind: "param" | "string"; readonly text: string; readonly word: "" }
  | { readonly kind: "symbol"; readonly word: string };

/** SQL whose meaning is not certain. The message continues the sentence "The query ...". */
export class Unreadable extends Error {}

export function toTree(sql: string): Node[] {
  const tokens = [...tokenize(sql)];
  let at = 0;
  const readName = (first: Token): Name => {
    const parts = [first.text];
    // In "1.OR x" the dot belongs to the number.
    const numeric = first.kind === "word" && /^\d+$/.test(first.text);
    while (!numeric && keyword(tokens[at]) === "." && (mayBeName(tokens[at + 1]) || keyword(tokens[at + 1]) === "*")) {
      parts.push(tokens[at + 1]?.text ?? "");
      at += 2;
    }
    const alone = parts.length === 1;
    return { kind: "name", parts, word: alone ? keyword(first) : "", doubtful: alone && first.kind === "quoted" };
  };
  const readNodes = (): Node[] => {
    const nodes: Node[] = [];
    for (let token = tokens[at++]; token && keyword(token) !== ")"; token = tokens[at++]) {
      const { kind, text } = token;
      if (kind === "param" || kind === "string") nodes.push({ kind, text, word: "" });
      else if (kind !== "symbol") nodes.push(readName(token));
      else if (text === "(") nodes.push({ kind: "group", nodes: readNodes(), word: "" });
      else if (text !== ";") nodes.push({ kind, word: text });
    }
    return nodes;
  };
  return readNodes();
}

/** Cuts at each node that `isCut` picks, and drops those nodes. */
export function split(nodes: readonly Node[], isCut: (node: Node, index: number) => boolean): Node[][] {
  const pieces: Node[][] = [[]];
  nodes.forEach((node, index) => (isCut(node, index) ? pieces.push([]) : pieces.at(-1)?.push(node)));
  return pieces;
}

export function splitList(nodes: readonly Node[]): Node[][] {
  return nodes.length === 0 ? [] : split(nodes, ({ word }) => word === ",");
}

/** Every node at any depth, with the one after it. */
export function* descend(
  nodes: readonly Node[],
  enters: (group: Group) => boolean = () => true,
): Generator<[node: Node, next: Node | undefined]> {
  for (const [index, node] of nodes.entries()) {
    yield [node, nodes[index + 1]];
    if (node.kind === "group" && enters(node)) yield* descend(node.nodes, enters);
  }
}

export function lastPart({ parts }: Name): string {
  return parts.at(-1) ?? "";
}

/** Words that can stand where a column can, and never mean one. */
const NOT_COLUMNS =
  /^(\d.*|NULL|TRUE|FALSE|BINARY|NOT|DISTINCT|INTERVAL|(CURRENT|UTC)_(DATE|TIME|TIMESTAMP|USER|ROLE)|LOCALTIME(STAMP)?)$/;

/** Whether the node can only be a column, where an expression is expected. */
export function isColumnName(node: Node | undefined): node is Name {
  return node?.kind === "name" && !node.doubtful && lastPart(node) !== "*" && !NOT_COLUMNS.test(node.word);
}
