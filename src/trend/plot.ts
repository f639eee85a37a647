// The pictures of a trend's page.

import type { Figure } from "./figures.js";
import type { Line } from "./line.js";
import { type Markup, markup } from "./markup.js";
import type { View } from "./view.js";

/** No shape has an outline, since the outlines of many narrow columns would run together. */
export type Shape = "revealed" | "open" | "range" | "interval" | "gap";

/** Every picture has its figures in text beside it. */
export function picture(name: string, width: number, paths: Partial<Record<Shape, string>>): Markup {
  const drawn = Object.entries(paths).map(([shape, path]) => markup`<path class="${shape}" d="${path}"/>`);
  return markup`<svg class="${name}" viewBox="0 0 ${width} 100" preserveAspectRatio="none" aria-hidden="true">${drawn}</svg>`;
}

/** Out of 100. Even a true zero gets a hairline, or it would pass for a gap. */
const scaled = (size: number, top: number): number => Math.max(1, Math.round((100 * size) / (top || 1)));

export function bar({ value, low, high }: Figure, top: number): Markup {
  const [known, least, most] = [value ?? high, low, high].map((size) => scaled(size, top));
  return picture("bar", 100, {
    [value === undefined ? "range" : "revealed"]: `M0 0H${known}V100H0z`,
    ...(value !== undefined && low < high && { interval: `M${least} 40H${most}V60H${least}z` }),
  });
}

/** What a full bar or column stands for. Limits alone would fill a scale of their own, so they get the whole's. */
export function topOf(view: View, levels: readonly (Figure | undefined)[]): number {
  const highest = levels.reduce((most, level) => Math.max(most, level?.high ?? 0), 0);
  if (levels.some((level) => level?.value !== undefined)) return highest;
  return Math.max(highest, view.byShare ? 1 : (view.latest?.sum ?? 0));
}

/** A column for each epoch, and the figure that the full height stands for. */
export function columns(view: View, line: Line): { top: number; plot: Markup } {
  const { plotted } = view.calendar;
  const levels = plotted.map(({ epoch }) => view.level(line, epoch));
  const top = topOf(view, levels);
  const paths: Partial<Record<Shape, string>> = {};
  // An epoch is 10 wide. Among many, the spaces between the columns would only blur them.
  const width = 10 * (plotted[plotted.length - 1].last - plotted[0].first + 1);
  const space = width > 600 ? 0 : 1;
  for (const [i, { first, last, epoch }] of plotted.entries()) {
    function add(shape: Shape, inset: number, from: number, to: number): void {
      const [x, across] = [10 * (first - plotted[0].first) + inset, 10 * (last - first + 1) - 2 * inset];
      paths[shape] = `${paths[shape] ?? ""}M${x} ${100 - from}V${100 - to}h${across}V${100 - from}z`;
    }
    const { value, low = 0, high } = levels[i] ?? {};
    const shape = value === undefined ? "range" : epoch?.final ? "revealed" : "open";
    if (high === undefined) add("gap", 0, 0, 100);
    else add(shape, space, 0, scaled(value ?? high, top));
    if (value && high && low < high)
      add("interval", 5 - Math.min(1, width / 200), scaled(low, top), scaled(high, top));
  }
  // Paths are drawn in order, and the intervals go on top.
  const { interval, ...others } = paths;
  return { top, plot: picture("plot", width, { ...others, ...(interval && { interval }) }) };
}
