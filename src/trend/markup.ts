// HTML in which users' text stays text.

export class Markup {
  constructor(readonly text: string) {}
}

export type Filling = Markup | string | number | false | undefined | readonly Filling[];

function textOf(filling: Filling): string {
  if (filling instanceof Markup) return filling.text;
  if (Array.isArray(filling)) return filling.map(textOf).join("");
  if (filling === false || filling === undefined) return "";
  return String(filling).replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** HTML in which whatever is filled in stays text, unless it is markup itself. */
export function markup(pieces: TemplateStringsArray, ...fillings: Filling[]): Markup {
  return new Markup(pieces.map((piece, i) => piece + textOf(fillings[i])).join(""));
}
