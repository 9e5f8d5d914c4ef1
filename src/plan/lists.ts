import { canonicalValue } from "../schema/canonical.ts";
import type { Token } from "../sql/tokens.ts";
import { keyword } from "../sql/tokens.ts";
import type { Param } from "./param.ts";

// A list parameter is one text wherever a value is: its items with commas between them, and in each item "%" as "%25" and
// "," as "%2C".

export const MAX_LIST_ITEMS = 1000;

export function listOfItems(items: readonly string[]): string {
  return items.map((item) => item.replaceAll("%", "%25").replaceAll(",", "%2C")).join(",");
}

export function itemsOf(list: string): string[] {
  return list.split(",").map((item) => item.replace(/%2[5c]/gi, decodeURIComponent));
}

/** The canonical text of a parameter, list or not. Undefined if it is no value of its type. */
export function canonicalParam({ type, list }: Param, text: string): string | undefined {
  if (!list) return canonicalValue(type, text);
  const items = itemsOf(text).map((item) => canonicalValue(type, item));
  return items.every((item) => item !== undefined) ? listOfItems(items) : undefined;
}

/**
 * The items with the last one repeated up to a power of two. MySQL then prepares a query for eleven lengths and not for
 * a thousand, and a repeated item changes neither IN nor FIELD.
 */
export function paddedItems(list: string): string[] {
  const items = itemsOf(list);
  const length = 2 ** Math.ceil(Math.log2(items.length));
  return Array.from({ length }, (_, index) => items[index] ?? items.at(-1) ?? "");
}

/** Finds a list parameter that stands where several values cannot. */
export function misplacedList(tokens: readonly Token[], lists: readonly string[]): string | undefined {
  const words = tokens.map(keyword);
  /** The word before each parenthesis that is open. */
  const callers: string[] = [];
  for (const [index, token] of tokens.entries()) {
    if (words[index] === "(")
      callers.push(/^(SELECT|WITH)$/.test(words[index + 1] ?? "") ? "" : (words[index - 1] ?? ""));
    if (words[index] === ")") callers.pop();
    if (token.kind !== "param" || !lists.includes(token.text)) continue;
    const around = `${callers.at(-1)} ${words[index - 1]}${words[index + 1]}`;
    if (!/^(IN [(,][,)]|FIELD ,\))$/.test(around)) return token.text;
  }
  return undefined;
}
