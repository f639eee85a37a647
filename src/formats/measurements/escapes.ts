// The backslash escapes that MySQL and PostgreSQL write. Text here is a binary string.

import type { Doubt } from "../../platform/text/source.js";

const CONTROLS: Record<string, string> = {
  0: "\0",
  b: "\b",
  f: "\f",
  n: "\n",
  r: "\r",
  t: "\t",
  v: "\v",
  Z: "\x1a",
};

const shifted = (character: string, by: number): string => String.fromCharCode(character.charCodeAt(0) + by);

/** A binary string has no character from here on, so these can stand for the escaped ones. */
const MASK = 0x100;

export const MASKED_NEWLINE = shifted("\n", MASK);

/** Hides each escaped character from the CSV parser, which knows escapes only inside quotes. */
export function maskEscapes(text: string): string {
  return text.replace(/\\(.)/gs, (_, character: string) => `\\${shifted(character, MASK)}`);
}

const NULL = maskEscapes("\\N");

/** What a masked cell says. NULL becomes an empty cell. */
export function unescaped(cell: string): string {
  if (cell === NULL) return "";
  return cell.replace(/\\(.)/gs, (_, masked: string) => {
    const character = shifted(masked, -MASK);
    return CONTROLS[character] ?? character;
  });
}

const ESCAPES: Doubt = {
  what: "the text looks escaped with backslashes, as MySQL and PostgreSQL export it",
  advice: "they count as part of it, unless --backslash-escapes undoes them",
};

/** Windows paths, and JSON in a cell, have backslashes that are meant as they stand. */
export function escapeDoubt(text: string, tabs: boolean): Doubt | undefined {
  if (!text.includes("\\")) return undefined;
  if (text === "\\N") return ESCAPES;
  const unexplained = /\\|."./s.test(text.replace(/\\[\\"'\n0bfnrtvZ]/g, "_"));
  const telling = /\\[\\"\n]/.test(text) || (tabs && /\\[nrt]/.test(text) && !/^[a-z]:\\/i.test(text));
  return telling && !unexplained ? ESCAPES : undefined;
}
