// Text for people: counts in words, and users' text made safe to show.

/** 1,234,567, whatever the locale. `Intl` would cost every command some milliseconds to load. */
export function grouped(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Control characters, line separators, the marks that reorder text, and lone surrogates. */
const UNSAFE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** As JSON spells a code unit: `\u001b`. */
export const escapeOf = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Spells out each character that could drive a terminal or fake a line. */
export const harmless = (text: string): string => text.replace(UNSAFE, escapeOf);

export function megabytes(bytes: number): string {
  return `${grouped(Math.ceil(bytes / 1e6))} MB`;
}
