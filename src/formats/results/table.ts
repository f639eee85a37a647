// Results for people: a table with bars, in which the prefixes of a layered round form a tree.

import { groupBy } from "../../group-by.js";
import { itemsOf } from "../../protocol/measurement.js";
import { grouped } from "../../words.js";
import { type Run, runsIn } from "./aux-stats.js";
import { displayWidth, padEnd, shown, treeLines, truncate } from "./display.js";
import { auxByReport, type Row, type RowLayout, statsOf } from "./row.js";

const EIGHTHS = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/** A bar of `fraction` times `width` columns, padded to `width`. Anything above zero shows. */
function bar(fraction: number, width: number): string {
  const eighths = fraction > 0 ? Math.max(1, Math.round(fraction * width * 8)) : 0;
  return ("█".repeat(eighths >> 3) + EIGHTHS[eighths % 8]).padEnd(width);
}

interface Branch {
  readonly row: Row;
  /** The lines that lead to it. */
  readonly stem: string;
  /** Its last attribute, or all of a flat measurement, as canonical text. */
  readonly value: string;
}

const attributesOf = ({ measurement, rest }: Row): string[] =>
  rest === undefined ? [measurement] : itemsOf(measurement);

/** Puts each prefix of one round under its parent. Siblings keep their order, and flat rows are all roots. */
function* branchesOf(rows: readonly Row[]): Generator<Branch> {
  const split = rows.map((row) => ({ row, parts: attributesOf(row) }));
  const children = groupBy(split, ({ parts }) => parts.slice(0, -1).join());

  function* below(parent: string, indent: string): Generator<Branch> {
    const siblings = children.get(parent) ?? [];
    // Forged reports can open one prefix under two tags. Its children are drawn once.
    children.delete(parent);
    for (const [index, { row, parts }] of siblings.entries()) {
      const [fork, onward] = treeLines(parent === "", index === siblings.length - 1);
      yield { row, stem: indent + fork, value: parts[parts.length - 1] };
      yield* below(parts.join(), indent + onward);
    }
  }
  yield* below("", "");
}

interface Cells {
  readonly name: string;
  readonly count: number;
  /** The figures behind the count, under their headings. The rows of one round have the same headings. */
  readonly more: Readonly<Record<string, string>>;
  readonly aux: string;
}

const GAP = "  ";
const AUX_SHOWN = 3;
const MAX_BAR = 24;
const MIN_BAR = 6;
const MIN_AUX = 12;
/** One long name does not push every other row's count out of sight. */
const MAX_ALIGNED_NAME = 60;

/** The commonest values with their counts. */
function auxPreview({ aux }: Row): string {
  const top: Run[] = [];
  let distinct = 0;
  for (const run of runsIn(aux)) {
    top.push(run);
    top.sort((a, b) => b[1] - a[1]).splice(AUX_SHOWN);
    distinct++;
  }
  const listed = top.map(([value, count]) => shown(value) + (count > 1 ? ` ×${grouped(count)}` : ""));
  if (distinct > top.length) listed.push(`+${grouped(distinct - top.length)} more`);
  return listed.join(", ");
}

/** A long mean is rounded to six digits, or to its whole part if that has more. */
function briefMean(mean: string): string {
  if (!mean.includes(".")) return mean;
  const value = Number(mean);
  return String(
    Math.abs(value) >= 1e5 && !mean.includes("e") ? Math.round(value) : Number(value.toPrecision(6)),
  );
}

/** What is missing comes first, since a terminal cuts the end. */
function statsPreview(row: Row): string {
  const { count, mean, least, p50, greatest, notNumbers, sealed } = statsOf(row);
  return [
    sealed !== "0" && `${grouped(Number(sealed))} sealed`,
    notNumbers !== "0" && `${grouped(Number(notNumbers))} not numeric`,
    mean && `mean ${briefMean(mean)} of ${grouped(Number(count))}, median ${p50}, ${least} to ${greatest}`,
  ]
    .filter(Boolean)
    .join(", ");
}

function moreOf({ rest, clients }: Row): Cells["more"] {
  if (!clients) return rest === undefined ? {} : { rest: grouped(rest) };
  const { estimate, low, high } = clients;
  return { estimate: grouped(estimate), "95% interval": `${grouped(low)}–${grouped(high)}` };
}

function* cellsOf(rows: readonly Row[], layout: RowLayout): Generator<Cells> {
  for (const { row, stem, value } of branchesOf(rows)) {
    const cells = { name: stem + shown(value), count: row.count, more: moreOf(row) };
    if (layout.auxStats) yield { ...cells, aux: statsPreview(row) };
    // A prefix whose reports all open deeper still holds the tree together.
    else if (!layout.perReport || row.rest === 0) yield { ...cells, aux: layout.aux ? auxPreview(row) : "" };
    else
      for (const aux of auxByReport(row))
        yield { ...cells, aux: layout.aux && aux !== undefined ? shown(aux) : "" };
  }
}

function* draw(all: readonly Cells[], columns: number): Generator<string> {
  const most = (of: (cells: Cells) => number): number =>
    all.reduce((max, cells) => Math.max(max, of(cells)), 0);
  const largest = most(({ count }) => count);
  const numberWidth = Math.max(grouped(largest).length, "count".length);
  const headings = Object.keys(all[0]?.more ?? {});
  const widths = headings.map((heading) =>
    Math.max(
      numberWidth,
      heading.length,
      most(({ more }) => more[heading].length),
    ),
  );
  const hasAux = all.some(({ aux }) => aux !== "");

  const free = [numberWidth, ...widths].reduce(
    (left, width) => left - width - GAP.length,
    columns - GAP.length,
  );
  const longest = Math.max(
    most(({ name }) => displayWidth(name)),
    "measurement".length,
  );
  const nameWidth = Math.max(
    8,
    Math.min(longest, Number.isFinite(columns) ? free - MIN_BAR : MAX_ALIGNED_NAME),
  );
  const barWidth = Math.max(MIN_BAR, Math.min(MAX_BAR, Math.floor((free - nameWidth) / (hasAux ? 3 : 1))));
  const auxWidth = free - nameWidth - barWidth - GAP.length;

  function line(name: string, count: string, more: readonly string[], picture: string, aux: string): string {
    const cells = [
      padEnd(Number.isFinite(columns) ? truncate(name, nameWidth) : name, nameWidth),
      count.padStart(numberWidth),
      ...more.map((figure, i) => figure.padStart(widths[i])),
      picture,
    ];
    if (hasAux && auxWidth >= MIN_AUX) cells.push(truncate(aux, auxWidth));
    return `${cells.join(GAP).trimEnd()}\n`;
  }

  yield line("measurement", "count", headings, bar(0, barWidth), "aux");
  for (const { name, count, more, aux } of all)
    yield line(name, grouped(count), Object.values(more), bar(count / largest, barWidth), aux);
}

/** One table for each round. Only a terminal, which has a number of `columns`, gets its cells cut. */
export function* tableRows(
  rows: Iterable<Row>,
  layout: RowLayout,
  columns = Number.POSITIVE_INFINITY,
): Generator<string> {
  const rounds = groupBy(rows, ({ round }) => round?.label ?? "");
  for (const [index, label] of [...rounds.keys()].sort().entries()) {
    if (index > 0) yield "\n";
    if (layout.round) yield `round ${label}\n`;
    yield* draw([...cellsOf(rounds.get(label) ?? [], layout)], columns);
  }
}
