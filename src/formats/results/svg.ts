import { type Chart, columnWidths, type Panel, wrapWords } from "./chart.js";

const WIDTH = 780;
const MARGIN = 28;
const ROW = 24;
const BAR_HEIGHT = 16;
const GAP = 18;
/** A generous width for one character at 13 pixels, since the reader's font is not known. */
const CHARACTER = 8;

const INK = "#1f2933";
const FAINT_INK = "#616e7c";
const REVEALED = "#1d6fb8";
const HIDDEN = "#c9d1d9";

const HEADING = `font-weight="bold"`;
const FAINT = `fill="${FAINT_INK}"`;
const RIGHT = `text-anchor="end"`;

const escaped = (content: string): string =>
  content.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);

class Page {
  readonly elements: string[] = [];
  /** The baseline of the current row. */
  y = MARGIN - 8;

  text(x: number, content: string, ...attributes: string[]): void {
    this.elements.push(
      `<text ${[`x="${x}" y="${this.y}"`, ...attributes].join(" ")}>${escaped(content)}</text>`,
    );
  }

  rectangle(x: number, width: number, fill: string): void {
    const size = `width="${Number(width.toFixed(1))}" height="${BAR_HEIGHT}"`;
    this.elements.push(`<rect x="${x}" y="${this.y - BAR_HEIGHT + 3}" ${size} rx="2" fill="${fill}"/>`);
  }

  paragraph(content: string, size: number, ...attributes: string[]): void {
    for (const line of wrapWords(content, ((WIDTH - 2 * MARGIN) / CHARACTER) * (13 / size))) {
      this.y += size + 7;
      this.text(MARGIN, line, `font-size="${size}"`, ...attributes);
    }
  }

  legend(): void {
    this.y += ROW;
    for (const [i, [fill, meaning]] of [
      [REVEALED, "revealed"],
      [HIDDEN, "hidden"],
    ].entries()) {
      this.rectangle(MARGIN + i * 100, BAR_HEIGHT, fill);
      this.text(MARGIN + i * 100 + BAR_HEIGHT + 6, meaning, FAINT);
    }
  }

  panel(panel: Panel, needed: readonly number[]): void {
    const [labelWidth, ...widths] = needed.map((characters) => characters * CHARACTER + GAP);
    const start = MARGIN + labelWidth;
    const length = widths.reduce((left, width) => left - width, WIDTH - MARGIN - start);
    const row = (label: string, figures: readonly string[], ...attributes: string[]): void => {
      this.y += ROW;
      this.text(start - GAP, label, RIGHT, ...attributes);
      let edge = start + length;
      for (const [i, figure] of figures.entries()) {
        edge += widths[i];
        this.text(edge, figure, RIGHT, ...attributes);
      }
    };

    this.y += GAP;
    this.paragraph(panel.title, 13, HEADING);
    row(panel.axis, panel.columns, FAINT);
    for (const { label, figures, revealed, hidden } of panel.bars) {
      row(label, figures);
      if (hidden > 0) this.rectangle(start, Math.max(2, (revealed + hidden) * length), HIDDEN);
      if (revealed > 0) this.rectangle(start, Math.max(2, revealed * length), REVEALED);
    }
  }
}

export function drawSvg({ title, panels, notes }: Chart): string {
  const page = new Page();
  page.paragraph(title, 17, HEADING);
  page.legend();
  const widths = columnWidths(panels);
  for (const panel of panels) page.panel(panel, widths);
  if (notes.length > 0) page.y += GAP;
  for (const note of notes) page.paragraph(note, 13, FAINT);
  const height = page.y + MARGIN;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${INK}">`,
    `<title>${escaped(title)}</title>`,
    `<rect width="100%" height="100%" fill="#ffffff"/>`,
    ...page.elements,
    "</svg>\n",
  ].join("\n");
}
