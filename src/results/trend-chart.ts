// A trend in a terminal: for each value a line of marks through time, and the figures of the latest epochs.

import { plural } from "../words.js";
import { joinBlocks, wrapWords } from "./chart.js";
import { displayWidth, padEnd, treeLines, truncate } from "./display.js";
import { type Epoch, isPrivate, sizeOf, type Trend } from "./trend.js";
import {
  type Branch,
  CLIENTS,
  caveatsOf,
  countText,
  HIDDEN,
  intervalText,
  isTotal,
  labeller,
  nameOf,
  partOf,
  REPORTS,
  REVEALED,
  type Series,
  sectionsOf,
  seriesOf,
  shareText,
  spanOf,
  timeline,
  treeOf,
} from "./trend-view.js";

const LEVELS = "▁▂▃▄▅▆▇█";
const GAP = "  ";
const MAX_VALUES = 30;
const MIN_NAME = 8;
const MIN_MARKS = 5;

interface Line {
  readonly name: string;
  readonly series: Series;
}

function* linesOf(branches: readonly Branch[], indent?: string): Generator<Line> {
  for (const [i, { value, inherited, children }] of branches.entries()) {
    const [fork, onward] = treeLines(indent === undefined, i === branches.length - 1);
    yield { name: (indent ?? "") + fork + nameOf(value, inherited), series: seriesOf(value) };
    yield* linesOf(children, (indent ?? "") + onward);
  }
}

/** One mark for each stretch of epochs: the highest share that was revealed in it, against the line's highest. */
function marks(series: Series, stretches: readonly (readonly Epoch[])[]): string {
  const heights = stretches.map((epochs) => {
    const points = epochs.flatMap((epoch) => {
      const point = series(epoch);
      if (point === undefined) return [];
      const size = sizeOf(point);
      if (size === undefined) return -1;
      return isTotal(series) ? size : partOf(size, epoch);
    });
    return points.length > 0 ? Math.max(...points) : undefined;
  });
  const top = Math.max(Number.MIN_VALUE, ...heights.map((height) => height ?? 0));
  const mark = (height?: number): string =>
    height === undefined
      ? "·"
      : height < 0
        ? "░"
        : LEVELS[Math.max(0, Math.round((height / top) * LEVELS.length) - 1)];
  return heights.map(mark).join("");
}

/** An epoch's heading, and then its count, interval and share for each line, all of one width. */
function figures(epoch: Epoch, heading: string, lines: readonly Line[]): string[] {
  const texts = lines.map(({ series }) => {
    const point = series(epoch);
    if (!point) return ["·", "", ""];
    return [countText(point), intervalText(point), isTotal(series) ? "" : shareText(point, epoch)];
  });
  const [intervalWidth, shareWidth] = [1, 2].map((i) => Math.max(...texts.map((each) => each[i].length)));
  const cells = [
    heading,
    ...texts.map(
      ([count, interval, share]) =>
        `${count}${intervalWidth > 0 ? ` ${interval.padEnd(intervalWidth)}` : ""} ${share.padStart(shareWidth)}`,
    ),
  ];
  const width = Math.max(...cells.map(({ length }) => length));
  return cells.map((text) => GAP + text.padStart(width));
}

/** The marks end at the latest figures, so only their start needs a name. */
const axis = (first: string, width: number): string => (first.length < width ? first : "").padEnd(width);

export function drawTrend(trend: Trend, columns = 80): string {
  const { collection, epochs, values } = trend;
  const anyPrivate = epochs.some(isPrivate);
  const totals: Line[] = [];
  if (trend.questions) totals.push({ name: "clients", series: CLIENTS });
  else if (!epochs.every(isPrivate))
    totals.push({ name: "reports", series: REPORTS }, { name: "hidden", series: HIDDEN });
  if (anyPrivate && !trend.questions) totals.push({ name: "revealed", series: REVEALED });
  const sections = trend.questions
    ? sectionsOf(trend, MAX_VALUES)
    : [
        {
          about: "",
          branches: treeOf(values.slice(0, MAX_VALUES)),
          left: Math.max(0, values.length - MAX_VALUES),
        },
      ];
  const blocks = sections.map(({ branches }) => [...linesOf(branches)]);
  const lines = [...totals, ...blocks.flat()];
  const label = labeller(epochs);
  const figuresOf = (epoch: Epoch): string[] =>
    figures(epoch, label(epoch) + (epoch.final ? "" : "*"), lines);

  // The latest figures get their room first, then the names and the marks, and earlier figures what is left.
  const slots = timeline(epochs);
  const shownFigures = [figuresOf(epochs[epochs.length - 1])];
  let room = columns - shownFigures[0][0].length - GAP.length;
  const longest = Math.max(...lines.map(({ name }) => displayWidth(name)));
  const nameWidth = Math.max(MIN_NAME, Math.min(longest, room - Math.min(slots.length, Math.ceil(room / 2))));
  const each = Math.ceil(slots.length / Math.max(MIN_MARKS, room - nameWidth));
  // Counted from the end, so that only the oldest stretch is short.
  const stretches: Epoch[][] = [];
  for (let end = slots.length; end > 0; end -= each)
    stretches.unshift(slots.slice(Math.max(0, end - each), end).filter((slot) => slot !== undefined));
  room -= nameWidth + stretches.length;
  for (const epoch of epochs.slice(0, -1).reverse()) {
    const earlier = figuresOf(epoch);
    room -= earlier[0].length;
    if (room < 0) break;
    shownFigures.unshift(earlier);
  }

  const row = (name: string, picture: string, i: number): string =>
    (
      padEnd(truncate(name, nameWidth), nameWidth) +
      GAP +
      picture +
      shownFigures.map((cells) => cells[i]).join("")
    ).trimEnd();
  const rows = lines.map(({ name, series }, i) => row(name, marks(series, stretches), i + 1));
  const left = sections.reduce((sum, each) => sum + each.left, 0);
  const notes = [
    `A mark is ${each === 1 ? "an epoch's share" : `the highest share in ${each} epochs`}, on its line's own scale.`,
    `░ not revealed, so a range  · no results${anyPrivate ? ", or withheld" : ""}  * not final`,
    ...caveatsOf(trend),
    ...(left > 0
      ? [`${plural(left, "more value")}: narrow with --prefix or --depth, or use --format csv.`]
      : []),
  ];
  return joinBlocks([
    wrapWords(`${collection}: ${spanOf(trend)}`, columns),
    [row("", axis(label(epochs[0]), stretches.length), 0), ...rows.splice(0, totals.length)],
    ...sections.map(({ about }, i) => [
      ...(about ? wrapWords(about, columns) : []),
      ...rows.splice(0, blocks[i].length),
    ]),
    notes.flatMap((note) => wrapWords(note, columns)),
  ]);
}
