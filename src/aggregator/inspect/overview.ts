// `star inspect`: the leakage of every round, as rows for programs and as a chart for people.

import type { Chart, Panel } from "../../formats/results/chart.js";
import { grouped, plural } from "../../words.js";
import type { Histogram, Leakage } from "./leakage.js";

const totalOf = (histogram: Histogram): number =>
  [...histogram.values()].reduce((sum, times) => sum + times, 0);

const commonestFirst = (histogram: Histogram): [size: number, times: number][] =>
  [...histogram].sort(([a, x], [b, y]) => y - x || a - b);

/** The hidden reports whose length is not the round's commonest, and so says something about their value. */
function conspicuousReports({ lengths, hiddenLengths }: Leakage): number {
  const [[commonest]] = commonestFirst(lengths);
  return totalOf(hiddenLengths) - (hiddenLengths.get(commonest) ?? 0);
}

export function* inspectionRows(rounds: Iterable<Leakage>): Generator<object> {
  for (const { round, duplicates, groupSizes, lengths } of rounds) {
    yield {
      round: round.label,
      reports: totalOf(lengths),
      duplicates,
      groups: totalOf(groupSizes),
      groupSizes: Object.fromEntries(groupSizes),
      ciphertextLengths: Object.fromEntries(lengths),
    };
  }
}

const LENGTHS_SHOWN = 12;
const ROUNDS_SHOWN = 100;

/** The first size of each range: 1, 2, 5, 10, 20 and so on, and the threshold, so that no range lies across it. */
function rangeStarts(threshold: number, largest: number): number[] {
  const starts = new Set([threshold]);
  for (let scale = 1; scale <= largest * 10; scale *= 10)
    for (const step of [1, 2, 5]) starts.add(step * scale);
  return [...starts].sort((a, b) => a - b);
}

function sizesPanel({ round, groupSizes, lengths }: Leakage): Panel {
  const sizes = [...groupSizes].sort(([a], [b]) => a - b);
  const [[smallest]] = sizes;
  const [largest] = sizes[sizes.length - 1];
  const ranges = rangeStarts(round.threshold, largest).flatMap((from, i, starts) => {
    const to = starts[i + 1] - 1;
    if (from > largest || to < smallest) return [];
    const within = sizes.filter(([size]) => size >= from && size <= to);
    const reports = within.reduce((sum, [size, times]) => sum + size * times, 0);
    return { from, to, reports, groups: totalOf(new Map(within)) };
  });
  const most = Math.max(...ranges.map(({ reports }) => reports));
  return {
    title: `Round ${round.label}: ${plural(totalOf(lengths), "report")} in ${plural(totalOf(groupSizes), "group")}${round.isPrivate ? ", dummies included" : ""}`,
    axis: "group size",
    columns: ["reports", "groups"],
    bars: ranges.map(({ from, to, reports, groups }) => ({
      label: from === to ? grouped(from) : `${grouped(from)}–${grouped(to)}`,
      revealed: from < round.threshold ? 0 : reports / most,
      figures: [grouped(reports), grouped(groups)],
      hidden: from < round.threshold ? reports / most : 0,
    })),
  };
}

function lengthsPanel({ lengths, hiddenLengths }: Leakage): Panel {
  const commonest = commonestFirst(lengths).slice(0, LENGTHS_SHOWN);
  const most = commonest[0][1];
  return {
    title:
      lengths.size > LENGTHS_SHOWN
        ? `Ciphertext lengths: the commonest ${LENGTHS_SHOWN} of ${lengths.size}`
        : "Ciphertext lengths",
    axis: "bytes",
    columns: ["reports", "hidden"],
    bars: commonest
      .sort(([a], [b]) => a - b)
      .map(([length, reports]) => {
        const hidden = hiddenLengths.get(length) ?? 0;
        return {
          label: grouped(length),
          revealed: (reports - hidden) / most,
          hidden: hidden / most,
          figures: [grouped(reports), grouped(hidden)],
        };
      }),
  };
}

function leakWarnings(leakage: Leakage): string[] {
  const { label, lite, padded } = leakage.round;
  const conspicuous = conspicuousReports(leakage);
  return [
    ...(lite ? [`round ${label} is STARLite: anyone can test guesses against its hidden groups`] : []),
    ...(conspicuous > 0
      ? [
          `in round ${label}, lengths tell hidden groups apart: the length of ${plural(conspicuous, "hidden report")} is unusual${padded ? "; star plan suggests a --pad-bytes that evens them out" : ""}`,
        ]
      : []),
  ];
}

const DUMMIES =
  "A private round's reports are a sample of its clients, and its hidden groups include dummies. This is the aggregator's view, and is not fit to publish.";

/** What a person is shown of any number of rounds: the largest, in the order of their labels. The chart repeats the `caveats`. */
export function overview(rounds: Iterable<Leakage>): { chart: Chart; warnings: string[]; caveats: string[] } {
  const shown: Leakage[] = [];
  let [others, othersWarned] = [0, 0];
  function trim(): void {
    for (const left of shown.sort((a, b) => totalOf(b.lengths) - totalOf(a.lengths)).splice(ROUNDS_SHOWN)) {
      others++;
      if (leakWarnings(left).length > 0) othersWarned++;
    }
  }
  let caveats: string[] = [];
  for (const leakage of rounds) {
    if (leakage.round.isPrivate) caveats = [DUMMIES];
    if (shown.push(leakage) === 2 * ROUNDS_SHOWN) trim();
  }
  trim();
  shown.sort((a, b) => (a.round.label < b.round.label ? -1 : 1));

  const notes = shown.length === 0 ? ["There are no reports."] : [...caveats];
  const warnings = shown.flatMap(leakWarnings);
  if (others > 0) notes.push(`Not shown: ${plural(others, "smaller round")}. --format ndjson has them all.`);
  if (othersWarned > 0)
    warnings.push(`STARLite or unusual lengths also expose ${plural(othersWarned, "smaller round")}`);
  const panels = shown.flatMap((leakage) => [sizesPanel(leakage), lengthsPanel(leakage)]);
  return {
    chart: { title: "What an aggregator sees without opening anything", panels, notes },
    warnings,
    caveats,
  };
}
