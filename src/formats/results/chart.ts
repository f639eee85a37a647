// A bar chart as data, and its drawing in a terminal. `svg.ts` draws the same data.

export interface Bar {
  readonly label: string;
  /** The two stretches of the bar, as fractions of the longest possible one. */
  readonly revealed: number;
  readonly hidden: number;
  /** One for each of the panel's `columns`. */
  readonly figures: readonly string[];
}

export interface Panel {
  readonly title: string;
  /** What the labels are. */
  readonly axis: string;
  readonly columns: readonly string[];
  readonly bars: readonly Bar[];
}

export interface Chart {
  readonly title: string;
  readonly panels: readonly Panel[];
  readonly notes: readonly string[];
}

const GAP = "  ";
const MAX_BAR = 40;
const MIN_BAR = 8;

/** The characters that the labels need, and then each column of figures. The panels of a chart line up. */
export function columnWidths(panels: readonly Panel[]): number[] {
  const widths: number[] = [];
  for (const { axis, columns, bars } of panels) {
    for (const row of [[axis, ...columns], ...bars.map(({ label, figures }) => [label, ...figures])]) {
      for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, cell.length);
    }
  }
  return widths;
}

export function wrapWords(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(" ")) {
    const last = lines.length - 1;
    if (last >= 0 && lines[last].length + word.length < width) lines[last] += ` ${word}`;
    else lines.push(word);
  }
  return lines;
}

/** Blocks of lines, with a blank line between those that have any. */
export function joinBlocks(blocks: readonly (readonly string[])[]): string {
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join("\n")}\n`)
    .join("\n");
}

/** A stretch that is not empty gets at least one cell. */
function picture({ revealed, hidden }: Bar, width: number): string {
  const least = (fraction: number): number => (fraction > 0 ? 1 : 0);
  const whole = Math.max(Math.round((revealed + hidden) * width), least(revealed) + least(hidden));
  const dark = Math.min(Math.max(Math.round(revealed * width), least(revealed)), whole - least(hidden));
  return "█".repeat(dark).padEnd(whole, "░").padEnd(width);
}

function panelLines(panel: Panel, [labelWidth, ...widths]: readonly number[], columns: number): string[] {
  const room = (): number =>
    widths.reduce((left, width) => left - width - GAP.length, columns - labelWidth - GAP.length);
  // A narrow terminal loses the last figures before it loses the picture.
  while (room() < MIN_BAR && widths.length > 1) widths.pop();
  const barWidth = Math.max(2, Math.min(MAX_BAR, room()));
  const line = (label: string, middle: string, figures: readonly string[]): string =>
    [label.padStart(labelWidth), middle, ...widths.map((width, i) => figures[i].padStart(width))]
      .join(GAP)
      .trimEnd();
  return [
    ...wrapWords(panel.title, columns),
    line(panel.axis, " ".repeat(barWidth), panel.columns),
    ...panel.bars.map((each) => line(each.label, picture(each, barWidth), each.figures)),
  ];
}

export function drawChart({ title, panels, notes }: Chart, columns = 80): string {
  const widths = columnWidths(panels);
  return joinBlocks([
    [...wrapWords(title, columns), "█ revealed  ░ hidden"],
    ...panels.map((panel) => panelLines(panel, widths, columns)),
    notes.flatMap((note) => wrapWords(note, columns)),
  ]);
}
