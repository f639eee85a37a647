// A trend for programs: one row for each value in each epoch, as NDJSON or tidy CSV.

import { cell } from "./row.js";
import { type Epoch, isPrivate, type Point, shareOf, sizeOf, type Trend, type TrendValue } from "./trend.js";

const FIGURES = ["count", "share", "atMost", "shareAtMost", "reports", "final"] as const;
/** Only a private epoch has these. */
const ESTIMATES = ["estimate", "low", "high", "estimateSum"] as const;

type Figures = Partial<Record<(typeof FIGURES | typeof ESTIMATES)[number], number | boolean | null>>;

function figuresOf(point: Point, epoch: Epoch): Figures {
  const { count = null, atMost, estimate = null, low = 0 } = point;
  const { totals, whole, final } = epoch;
  const share = (size: number | undefined): number | null =>
    size === undefined || whole === 0 ? null : shareOf(size, epoch);
  const reports = totals?.reports ?? null;
  const figures = { count, share: share(sizeOf(point)), atMost, shareAtMost: share(atMost), reports, final };
  return isPrivate(epoch) ? { ...figures, estimate, low, high: atMost, estimateSum: whole } : figures;
}

function* rowsOf({ epochs, values }: Trend): Generator<[Epoch, TrendValue, Figures]> {
  for (const epoch of epochs) {
    for (const value of values) {
      const point = epoch.pointOf(value);
      if (point) yield [epoch, value, figuresOf(point, epoch)];
    }
  }
}

/** A measurement is JSON already, and never passes through a double. */
export function* trendNdjson(trend: Trend): Generator<string> {
  for (const [{ epoch, start }, { measurement }, figures] of rowsOf(trend))
    yield `{"measurement":${measurement},${JSON.stringify({ epoch, start, ...figures }).slice(1)}\n`;
}

export function* trendCsv(trend: Trend): Generator<string> {
  const width = trend.values.reduce((most, { attributes }) => Math.max(most, attributes.length), 1);
  const columns = Array.from({ length: width }, (_, i) => `attribute${i + 1}`);
  const names = [...FIGURES, ...(trend.epochs.some(isPrivate) ? ESTIMATES : [])];
  yield `${["epoch", "start", ...columns, "depth", ...names].join()}\n`;

  const cellsOf = ({ attributes, depth }: TrendValue): string =>
    [...columns.map((_, i) => (i < attributes.length ? cell(attributes[i], false) : "")), depth].join();
  const cells = new Map(trend.values.map((value) => [value, cellsOf(value)]));
  for (const [{ epoch, start }, value, figures] of rowsOf(trend))
    yield `${[epoch, start, cells.get(value), ...names.map((name) => figures[name])].join()}\n`;
}
