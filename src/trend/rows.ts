// A trend for programs: one row for each value in each epoch, as NDJSON or tidy CSV.

import { cell } from "../formats/results/row.js";
import {
  type Epoch,
  isLossy,
  isPrivate,
  lostOf,
  type Point,
  partOfSum,
  shareOf,
  sizeOf,
  type Trend,
  type TrendValue,
} from "./trend.js";

const FIGURES = ["count", "share", "atMost", "shareAtMost", "reports", "final"] as const;
/** Only a private epoch has these. */
const ESTIMATES = ["estimate", "low", "high", "estimateSum"] as const;
/** Only an answer in a private epoch has these. */
const INTERVAL = ["shareLow", "shareHigh"] as const;

type Name = (typeof FIGURES | typeof ESTIMATES | typeof INTERVAL)[number] | "clients" | "rejected" | "lossy";
type Figures = Partial<Record<Name, number | boolean | null>>;

function figuresOf(point: Point, epoch: Epoch): Figures {
  const { count = null, atMost, estimate = null, low = 0 } = point;
  const { totals, sum, final } = epoch;
  const share = (size: number | undefined): number | null =>
    size === undefined || sum === 0 ? null : partOfSum(size, epoch);
  const reports = totals?.reports ?? null;
  const figures = { count, share: share(sizeOf(point)), atMost, shareAtMost: share(atMost), reports, final };
  return isPrivate(epoch) ? { ...figures, estimate, low, high: atMost, estimateSum: sum } : figures;
}

function answerFiguresOf(point: Point, epoch: Epoch): Figures {
  const { value: share = null, low = null, high = null } = shareOf(point, epoch.whole) ?? {};
  const clients = (epoch.whole && sizeOf(epoch.whole)) ?? null;
  const figures = { ...figuresOf(point, epoch), share, shareAtMost: high, clients };
  return isPrivate(epoch) ? { ...figures, shareLow: low, shareHigh: high } : figures;
}

const mayBeLossy = (epoch: Epoch): boolean => isPrivate(epoch) || isLossy(epoch);

function lossOf(value: TrendValue, epoch: Epoch): Figures {
  if (!mayBeLossy(epoch)) return { rejected: lostOf(value, epoch) };
  return { rejected: epoch.totals?.rejected ?? null, lossy: isLossy(epoch) };
}

function* rowsOf({ epochs, values, questions }: Trend): Generator<[Epoch, TrendValue, Figures]> {
  for (const epoch of epochs) {
    for (const value of values) {
      const point = epoch.pointOf(value);
      if (!point) continue;
      const figures = (questions ? answerFiguresOf : figuresOf)(point, epoch);
      yield [epoch, value, { ...figures, ...lossOf(value, epoch) }];
    }
  }
}

/** A measurement is JSON already, and never passes through a double. */
export function* trendNdjson(trend: Trend): Generator<string> {
  for (const [{ epoch, start }, { measurement, attributes }, figures] of rowsOf(trend)) {
    const answer = trend.questions ? `"question":${attributes[0]},"answer":${attributes[1]},` : "";
    yield `{"measurement":${measurement},${answer}${JSON.stringify({ epoch, start, ...figures }).slice(1)}\n`;
  }
}

/** Scripts read columns by their places, so a new one goes at the end. */
export function* trendCsv(trend: Trend): Generator<string> {
  const { values, questions } = trend;
  const width = values.reduce((most, { attributes }) => Math.max(most, attributes.length), questions ? 2 : 1);
  const columns = Array.from({ length: width }, (_, i) => `attribute${i + 1}`);
  const anyPrivate = trend.epochs.some(isPrivate);
  const names: Name[] = [...FIGURES, ...(anyPrivate ? ESTIMATES : [])];
  if (questions) names.push("clients", ...(anyPrivate ? INTERVAL : []));
  const losses: Name[] = trend.epochs.some(mayBeLossy) ? ["rejected", "lossy"] : ["rejected"];
  const answer = questions ? ["question", "answer"] : [];
  yield `${["epoch", "start", ...columns, "depth", ...names, ...answer, ...losses].join()}\n`;

  const cellsOf = ({ attributes }: TrendValue): string =>
    columns.map((_, i) => (i < attributes.length ? cell(attributes[i], false) : "")).join();
  const cells = new Map(values.map((value) => [value, cellsOf(value)]));
  for (const [{ epoch, start }, value, figures] of rowsOf(trend)) {
    const row = [epoch, start, cells.get(value), value.depth, ...names.map((name) => figures[name])];
    if (questions) row.push(cells.get(value));
    yield `${[...row, ...losses.map((name) => figures[name])].join()}\n`;
  }
}
