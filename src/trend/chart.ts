// A trend in a terminal: for each value a line of marks through time, and the figures of the latest epochs.

import { joinBlocks, wrapWords } from "../formats/results/chart.js";
import { abridge, displayWidth, padEnd, treeLines } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { plural } from "../words.js";
import { type Line, type Section, shareIn } from "./line.js";
import { notesOf } from "./notes.js";
import { isSurvey } from "./survey.js";
import type { Epoch, Trend } from "./trend.js";
import { totalLines } from "./value-lines.js";
import { type Mover, namesOf, View } from "./view.js";
import { changeText, countTexts, shareTexts } from "./words.js";

const LEVELS = "▁▂▃▄▅▆▇█";
const GAP = "  ";
const MAX_VALUES = 30;
const MIN_NAME = 8;
const MIN_MARKS = 5;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

interface Row {
  readonly stem: string;
  /** What stands before anything that hangs below it. */
  readonly indent: string;
  readonly name: string;
  readonly line: Line;
}

const nameOf = (names: readonly string[]): string => names.join(" › ");

/** The marks keep a terminal from drawing the tree and the figures into a name's own direction. */
const anchored = (text: string): string => (RIGHT_TO_LEFT.test(text) ? `\u200e${text}\u200e` : text);

function* rowsOf(lines: readonly Line[], indent?: string): Generator<Row> {
  for (const [i, line] of lines.entries()) {
    const [fork, onward] = treeLines(indent === undefined, i === lines.length - 1);
    yield { stem: (indent ?? "") + fork, indent: (indent ?? "") + onward, name: nameOf(line.names), line };
    yield* rowsOf(line.children ?? [], (indent ?? "") + onward);
  }
}

/** For each stretch of epochs, the highest figure that was revealed in it, or -1 if all were hidden. */
function heightsOf(view: View, line: Line, stretches: readonly (readonly Epoch[])[]): (number | undefined)[] {
  return stretches.map((epochs) => {
    const levels = epochs.flatMap((epoch) => view.level(line, epoch) ?? []);
    return levels.length > 0 ? Math.max(...levels.map(({ value = -1 }) => value)) : undefined;
  });
}

function mark(height: number | undefined, top: number): string {
  if (height === undefined) return "·";
  return height < 0 ? "░" : LEVELS[Math.max(0, Math.round((height / (top || 1)) * LEVELS.length) - 1)];
}

/** A heading, and then each row's texts, lined up and all of one width. */
function column(heading: string, texts: readonly (readonly string[])[]): string[] {
  const widths = [0, 1, 2, 3].map((i) => Math.max(0, ...texts.map((each) => each[i]?.length ?? 0)));
  const joined = texts.map((each) =>
    widths.flatMap((width, i) => (width ? (each[i] ?? "").padStart(width) : [])).join(" "),
  );
  const width = Math.max(heading.length, joined[0]?.length ?? 0);
  return [heading, ...joined].map((text) => GAP + text.padStart(width));
}

function headingOf({ question, by, notes }: Section): string[] {
  if (!question) return [];
  return [by ? `${question.name} by ${by}` : `${question.about} (${question.name})`, ...notes];
}

export function drawTrend(trend: Trend, columns = 80): string {
  const view = new View(trend, "epoch");
  const notes = notesOf(view);
  const { calendar, latest } = view;
  const wrapped = (...sentences: string[]): string[] => sentences.flatMap((each) => wrapWords(each, columns));
  const title = wrapped(`${notes.title}: ${notes.span}`);
  if (!latest)
    return joinBlocks([title, wrapped(...notes.warnings, ...(isSurvey(trend) ? notes.method : []))]);

  const sections = view.sections(MAX_VALUES);
  const totals = [...rowsOf(totalLines(trend, view.epochs))];
  const blocks = sections.map(({ lines }) => [...rowsOf(lines)]);
  const rows = [...totals, ...blocks.flat()];
  function figuresOf(epoch: Epoch): string[] {
    const texts = rows.map(({ line }) => {
      const point = line.pointOf(epoch);
      return point ? [...countTexts(point), ...shareTexts(shareIn(line, epoch), epoch)] : ["·"];
    });
    return column(calendar.label(epoch.epoch) + (epoch.final ? "" : "*"), texts);
  }

  // The latest figures get their room first, then the names and the marks, and earlier figures what is left.
  const figures = [figuresOf(latest)];
  const parts = rows.map(({ line }) => shareTexts(shareIn(line, latest, "parent"), latest).slice(0, 1));
  if (parts.some(([share]) => share))
    figures.push(column(isSurvey(trend) ? "of answered" : "of parent", parts));
  let room = columns - figures.reduce((width, [heading]) => width + heading.length, GAP.length);
  const [first, last] = [calendar.plotted[0].first, trend.epochs[trend.epochs.length - 1].epoch];
  const span = last - first + 1;
  const longest = Math.max(0, ...rows.map(({ stem, name }) => displayWidth(stem + name)));
  const nameWidth = Math.max(MIN_NAME, Math.min(longest, room - Math.min(span, Math.ceil(room / 2))));
  const each = Math.ceil(span / Math.max(MIN_MARKS, room - nameWidth));
  // Counted from the end, so that only the oldest stretch is short.
  const byAge = groupBy(view.epochs, ({ epoch }) => Math.floor((last - epoch) / each));
  const length = Math.ceil(span / each);
  const stretches = Array.from({ length }, (_, i) => byAge.get(length - 1 - i) ?? []);
  room -= nameWidth + length;
  for (const epoch of view.epochs.slice(0, view.epochs.indexOf(latest)).reverse()) {
    const earlier = figuresOf(epoch);
    room -= earlier[0].length;
    if (room < 0) break;
    figures.unshift(earlier);
  }

  const text = (name: string, picture: string, i: number): string =>
    (anchored(padEnd(name, nameWidth)) + GAP + picture + figures.map((cells) => cells[i]).join("")).trimEnd();
  // A single mark on a scale of its own would always be full.
  const isAlone = view.epochs.length === 1;
  const levels = rows.map(({ line }) => (line.wholeOf && view.level(line, latest)?.value) ?? 0);
  function drawn(row: Row): string[] {
    const { stem, indent, name, line } = row;
    const heights = heightsOf(view, line, stretches);
    const top =
      isAlone && line.wholeOf ? Math.max(...levels) : Math.max(...heights.map((height) => height ?? 0));
    const marks = heights.map((height) => mark(height, top)).join("");
    // Any part of a name may be what tells it from the others, so a long one gets a line of its own.
    const isLong = displayWidth(stem + name) > nameWidth;
    const rest = text(isLong ? indent.slice(0, nameWidth) : stem + name, marks, rows.indexOf(row) + 1);
    const remark = line.remark ? wrapWords(line.remark, columns - indent.length - 3) : [];
    return [...(isLong ? [anchored(stem + name)] : []), rest, ...remark.map((each) => `${indent}│  ${each}`)];
  }

  const moved = (mover: Mover): string =>
    `${anchored(abridge(nameOf(namesOf(mover)), columns / 2))}${mover.about ? ` (${mover.about})` : ""} ${changeText(mover, view.byShare)}${mover.line.judgedBy ? " among those who answered" : ""}`;
  const movers = view.bases.flatMap((base) => {
    const since = calendar.name(base.epoch);
    const [rising, falling] = view.movers(base).map((some) => some.map(moved).join("; "));
    return [rising && `Rising since ${since}: ${rising}.`, falling && `Falling since ${since}: ${falling}.`];
  });
  // The marks end at the latest epoch, so only their start needs a name.
  const start = calendar.label(first);
  const key = [
    `A mark is ${each === 1 ? `one ${calendar.unit}` : `the highest of ${plural(each, calendar.unit)}`}${isAlone ? "" : ", on its line's own scale"}.`,
    "░ hidden, so a range  · no figure  * not final",
  ];
  const left = sections.reduce((sum, section) => sum + section.left, 0);
  if (left > 0)
    key.push(`${plural(left, "more value")}: narrow with --prefix or --depth, or use --format csv.`);
  return joinBlocks([
    title,
    wrapped(...(notes.noFinding ? [notes.noFinding] : notes.findings.map((each) => `Finding: ${each}`))),
    [text("", (start.length < length ? start : "").padEnd(length), 0), ...totals.flatMap(drawn)],
    ...sections.map((section, i) => [
      ...wrapped(...headingOf(section)),
      ...(section.lines.length > 0 ? blocks[i].flatMap(drawn) : ["No value was revealed."]),
    ]),
    wrapped(...movers.filter(Boolean)),
    wrapped(...key, ...notes.basics, ...notes.warnings, ...notes.method),
  ]);
}
