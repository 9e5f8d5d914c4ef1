import { Alias, type Document, isAlias, isCollection, isPair, type Node, visit } from "yaml";

/**
 * The anchors of a document. In YAML an alias means the nearest anchor of its name above it. Here each anchor gets a
 * name of its own, so that an alias keeps its meaning when nodes are moved.
 */
export class Anchors {
  readonly #document: Document;
  readonly #byUniqueName = new Map<string, Node>();

  constructor(document: Document) {
    this.#document = document;
    const uniqueNames = new Map<string, string>();
    visit(document, {
      Alias: (_, alias) => {
        alias.source = uniqueNames.get(alias.source) ?? alias.source;
      },
      Value: (_, node) => {
        if (!node.anchor) return;
        // No name in the file can have a space.
        const uniqueName = `${node.anchor} ${this.#byUniqueName.size}`;
        uniqueNames.set(node.anchor, uniqueName);
        this.#byUniqueName.set(uniqueName, node);
        node.anchor = uniqueName;
      },
    });
  }

  /** Gives the node that an alias stands for, or undefined if there is none. Any other node is returned as it is. */
  resolve(node: unknown): unknown {
    return isAlias(node) ? this.#byUniqueName.get(node.source) : node;
  }

  /** How many values the document has with its aliases written out. An alias inside its own anchor counts as one. */
  countValues(): number {
    const counts = new Map<unknown, number>();
    const count = (item: unknown): number => {
      const node = this.resolve(isPair(item) ? item.value : item);
      if (isCollection(node) && !counts.has(node)) {
        counts.set(node, 1);
        counts.set(
          node,
          node.items.map(count).reduce((sum, values) => sum + values, 1),
        );
      }
      return counts.get(node) ?? 1;
    };
    return count(this.#document.contents);
  }

  /** Call this after moving nodes. An alias that now stands above its anchor changes places with the anchored node. */
  putAboveAliases(): void {
    const passed = new Set<string>();
    visit(this.#document, {
      Alias: (_, { source }) => (passed.has(source) ? undefined : this.#byUniqueName.get(source)),
      Value: (_, { anchor, range }) => {
        if (!anchor) return undefined;
        if (passed.has(anchor)) return Object.assign(new Alias(anchor), { range });
        passed.add(anchor);
        return undefined;
      },
    });
  }
}
