import { descend, type Node } from "./tree.ts";

const AGGREGATE =
  /^(COUNT|SUM|AVG|MIN|MAX|GROUP_CONCAT|BIT_(AND|OR|XOR)|JSON_(ARRAY|OBJECT)AGG|STD(DEV(_POP|_SAMP)?)?|VAR(IANCE|_POP|_SAMP)|ST_COLLECT)$/;
const VOLATILE_WORD = /^((CURRENT|UTC)_(DATE|TIME|TIMESTAMP)|LOCALTIME(STAMP)?)$/;
const VOLATILE_CALL =
  /^(NOW|SYSDATE|CURDATE|CURTIME|RAND|RANDOM_BYTES|UUID(_SHORT|_V4|_V7)?|SYS_GUID|CONNECTION_ID|LAST_INSERT_ID|FOUND_ROWS|ROW_COUNT|NEXTVAL|LASTVAL|LOAD_FILE)$/;

/** The arguments, if the node calls an aggregate function. */
export function aggregated(node: Node, next: Node | undefined): readonly Node[] | undefined {
  return next?.kind === "group" && AGGREGATE.test(node.word) ? next.nodes : undefined;
}

/** The functions whose value changes with time or chance. */
export function volatileIn(nodes: readonly Node[]): string[] {
  return [...descend(nodes)].flatMap(([{ word }, next]) => {
    if (next?.kind !== "group") return VOLATILE_WORD.test(word) ? [word] : [];
    const isClock = word === "UNIX_TIMESTAMP" && next.nodes.length === 0;
    return isClock || VOLATILE_CALL.test(word) || VOLATILE_WORD.test(word) ? [`${word}()`] : [];
  });
}
