// A trend's figures as text.

import { grouped } from "../words.js";
import type { Figure, Point } from "./figures.js";
import { type Change, tenthsOf } from "./line.js";
import { type Epoch, isPrivate } from "./trend.js";

/** A sentence names no more than this many epochs or changes. */
const MAX_NAMED = 5;

/** Nothing above zero reads as 0%, and nothing short of all as 100%. */
export function percent(share: number, round = Math.round): string {
  if (share === 0 || share === 1) return `${share * 100}%`;
  const tenths = round(Number((share * 1000).toFixed(6)));
  return tenths === 0 ? "<0.1%" : tenths === 1000 && share < 1 ? ">99.9%" : `${(tenths / 10).toFixed(1)}%`;
}

/** A figure, and its interval if it is an estimate. */
export type Texts = readonly [figure: string, interval: string];

export function countTexts({ count = 0, atMost, estimate, low = 0 }: Point): Texts {
  if (estimate !== undefined) return [`~${grouped(estimate)}`, `(${grouped(low)}–${grouped(atMost)})`];
  return [count === atMost ? grouped(count) : `${grouped(count)}–${grouped(atMost)}`, ""];
}

export function clientsText(point: Point): string {
  const [count] = countTexts(point);
  return `${count} client${count === "1" ? "" : "s"}`;
}

export function shareTexts(share: Figure | undefined, epoch: Epoch): Texts {
  if (!share) return ["", ""];
  const { value, low, high } = share;
  if (low === high) return [`${value && isPrivate(epoch) ? "~" : ""}${percent(high)}`, ""];
  if (value && isPrivate(epoch))
    return [`~${percent(value)}`, `(${percent(low).slice(0, -1)}–${percent(high)})`];
  const limit = percent(high, Math.ceil).replace(">99.9", "100");
  return [low > 0 ? `${percent(low, Math.floor).slice(0, -1)}–${limit}` : `≤${limit}`, ""];
}

export function changeText({ size, kind }: Change, byShare: boolean): string {
  if (kind === "unclear") return kind;
  const tenths = Math.abs(tenthsOf({ size, kind }));
  if (tenths === 0) return kind === "exact" ? "no change" : "unclear";
  const amount = byShare ? `${(tenths / 10).toFixed(1)} points` : grouped(Math.abs(size));
  return `${size > 0 ? "▲" : "▼"} ${{ exact: "", estimated: "~", "at least": "≥" }[kind]}${amount}`;
}

/** The latest few of the items. */
export function listed(items: readonly string[]): string {
  const left = items.length - MAX_NAMED;
  return items.slice(-MAX_NAMED).join("; ") + (left > 0 ? `; and ${grouped(left)} earlier` : "");
}
