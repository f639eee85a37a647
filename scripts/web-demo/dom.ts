// The page's ways into its document. All of them write text, so nothing that a visitor types becomes markup.

export const find = <T extends HTMLElement>(selector: string, within: ParentNode = document): T =>
  within.querySelector(selector) as T;

/** A copy of a template, with its parts filled. */
export function fill(template: string, texts: Record<string, string>): HTMLElement {
  const copy = find<HTMLTemplateElement>(template).content.children[0].cloneNode(true) as HTMLElement;
  for (const [selector, text] of Object.entries(texts)) find(selector, copy).textContent = text;
  return copy;
}

/** A screen reader would announce text again that is only written again. */
export function write(selector: string, text: string): void {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}
