import type { TableMapping } from "../../runtime/api-types.ts";
import { count } from "./format.ts";

export type Content = Node | string | number;

/** Makes an element. Strings are added as text and never as HTML, so no key or value can become markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  ...contents: Content[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  node.append(...contents.map((content) => (typeof content === "number" ? count(content) : content)));
  return node;
}

export function styled(className: string, node: HTMLElement): HTMLElement {
  node.className = className;
  return node;
}

export function byId<Type extends HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

export function remark(text: string): HTMLElement {
  return styled("faint", element("p", text));
}

export function alarm(text: string): HTMLElement {
  return styled("bad", element("p", text));
}

/** A button's click is handled by whoever listens for its class, since `update` keeps nodes and not their listeners. */
export function button(className: string, text: string, data: Readonly<Record<string, string>> = {}): HTMLElement {
  const node = styled(className, element("button", text));
  Object.assign(node.dataset, data);
  return node;
}

export function onClickOf(className: string, handle: (clicked: HTMLElement, event: MouseEvent) => void): void {
  document.addEventListener("click", (event) => {
    if (event.target instanceof HTMLElement && event.target.classList.contains(className)) handle(event.target, event);
  });
}

export function onSubmit(id: string, handle: () => void): void {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

/** Each cell carries its heading, which a narrow screen shows above it. */
export function table(heads: readonly string[], rows: readonly Content[][], whenEmpty: string): HTMLElement {
  if (rows.length === 0) return remark(whenEmpty);
  const cellOf = (content: Content, column: number): HTMLElement => {
    const cell = element("td", content);
    cell.dataset.label = heads[column];
    return cell;
  };
  return element(
    "table",
    element("thead", element("tr", ...heads.map((head) => element("th", head)))),
    element("tbody", ...rows.map((cells) => element("tr", ...cells.map(cellOf)))),
  );
}

/** Says what a write to one table removes. */
export function tableMapping({ table: name, how, why }: TableMapping): HTMLElement {
  return element("p", element("code", name), ` ${how}. ${why}`);
}

/** Makes the items of a description list, leaving out those with no value. */
export function terms(pairs: Readonly<Record<string, Content | undefined>>): HTMLElement[] {
  return Object.entries(pairs).flatMap(([name, value]) =>
    value === undefined ? [] : element("div", element("dt", name), element("dd", value)),
  );
}

/**
 * Makes these the children of an element. It touches only what differs, so that selected text, the focus and an open
 * `<details>` survive a refresh, and a screen reader hears of a live region only when that changes.
 */
export function show(id: string, ...contents: (Node | string)[]): void {
  update(
    byId(id),
    contents.map((content) => (typeof content === "string" ? new Text(content) : content)),
  );
}

function update(target: Node, contents: readonly Node[]): void {
  contents.forEach((wanted, index) => {
    const shown = target.childNodes[index];
    if (!shown) target.appendChild(wanted);
    else if (shown instanceof HTMLElement && wanted instanceof HTMLElement && isSameKind(shown, wanted))
      update(shown, Array.from(wanted.childNodes));
    else if (!shown.isEqualNode(wanted)) shown.replaceWith(wanted);
  });
  while (target.childNodes.length > contents.length) target.lastChild?.remove();
}

function isSameKind(one: HTMLElement, other: HTMLElement): boolean {
  const kindOf = ({ tagName, className, dataset }: HTMLElement): string =>
    JSON.stringify([tagName, className, dataset]);
  return kindOf(one) === kindOf(other);
}
