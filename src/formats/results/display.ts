// Clients' values as people see them, in a table or a trend: their spelling, their width and their tree.

import stringWidth from "string-width";
import { isJson } from "../../protocol/json.js";
import { escapeOf, harmless } from "../../words.js";

const ASCII = /^[ -~]*$/;

/** A string loses its quotes, unless it could then be taken for something else. */
export function shown(canonical: string): string {
  const bare = /^"[^\s\\][^\\]*(?<!\s)"$/.test(canonical) ? canonical.slice(1, -1) : undefined;
  return harmless(bare !== undefined && !isJson(bare) ? bare : canonical);
}

/** What looks like a plain space, or like nothing. The joiners are not among these, since scripts need them. */
const BLANK = /[^\S ]|[\u00ad\u200b\u2060]/g;

/** As `shown`, but in quotes and spelled out if it has blanks that the eye would miss. */
export function spelled(canonical: string): string {
  const text = canonical.replace(BLANK, escapeOf).replace(/ {2,}/g, (spaces) => "␣".repeat(spaces.length));
  return text === canonical ? shown(canonical) : harmless(text);
}

/** Finding the characters of a text takes time that grows with the square of its length. */
const MAX_MEASURED = 500;

/** In terminal columns, of which a character may take none, one or two. Very long text counts by its length. */
export function displayWidth(text: string): number {
  return text.length > MAX_MEASURED || ASCII.test(text) ? text.length : stringWidth(text);
}

export function padEnd(text: string, width: number): string {
  return text + " ".repeat(Math.max(0, width - displayWidth(text)));
}

/** Cuts between characters as people see them, and marks the cut. */
export function truncate(text: string, width: number): string {
  if (displayWidth(text) <= width) return text;
  let kept = "";
  let room = width - 1;
  for (const { segment, index } of new Intl.Segmenter().segment(text.slice(0, MAX_MEASURED))) {
    room -= displayWidth(segment);
    // The slice may have cut its last character in two.
    if (room < 0 || index + segment.length === MAX_MEASURED) break;
    kept += segment;
  }
  return `${kept}…`;
}

/** Cuts out the middle, since long values such as URLs often differ only at the end. */
export function abridge(text: string, width: number): string {
  if (displayWidth(text) <= width) return text;
  let end = "";
  for (const { segment } of [...new Intl.Segmenter().segment(text.slice(-width))].reverse()) {
    if (displayWidth(segment + end) > width / 2) break;
    end = segment + end;
  }
  return truncate(text, width - displayWidth(end)) + end;
}

/** What stands before an item of a tree, and before all that hangs below it. */
export function treeLines(isRoot: boolean, isLast: boolean): [fork: string, onward: string] {
  if (isRoot) return ["", ""];
  return isLast ? ["└─ ", "   "] : ["├─ ", "│  "];
}
