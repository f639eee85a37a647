// A trend as one page that needs nothing else: no script, font or image. Its policy allows its own style alone.

import { createHash } from "node:crypto";
import { grouped, plural } from "../words.js";
import { type Epoch, isPrivate, type Point, sizeOf, type Trend, type TrendValue } from "./trend.js";
import { PRIVATE_STYLE, STYLE } from "./trend-style.js";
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
  percent,
  REPORTS,
  REVEALED,
  rulesOf,
  type Series,
  sectionsOf,
  seriesOf,
  shareText,
  spanOf,
  timeline,
  treeOf,
} from "./trend-view.js";

const MAX_CARDS = 12;
const MAX_ROWS = 300;
/** Beyond this many, the columns of a plot touch. */
const MAX_SPACED = 60;

class Markup {
  constructor(readonly text: string) {}
}

type Filling = Markup | string | number | false | undefined | readonly Filling[];

function textOf(filling: Filling): string {
  if (filling instanceof Markup) return filling.text;
  if (Array.isArray(filling)) return filling.map(textOf).join("");
  if (filling === false || filling === undefined) return "";
  return String(filling).replace(/[<>&"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** HTML in which whatever is filled in stays text, unless it is markup itself. */
function markup(pieces: TemplateStringsArray, ...fillings: Filling[]): Markup {
  return new Markup(pieces.map((piece, i) => piece + textOf(fillings[i])).join(""));
}

const isExact = (point: Point | undefined): point is Point & { count: number } =>
  point !== undefined && point.estimate === undefined && point.count === point.atMost;

const amountText = (point: Point): string => `${countText(point)} ${intervalText(point)}`.trimEnd();

/** A value can be written in any direction, and be far too long to show whole. */
const named = (name: string): Markup => markup`<bdi title="${name}">${name}</bdi>`;

const spans = (texts: readonly string[]): Markup[] => texts.map((text) => markup`<span>${text}</span>`);

class Page {
  private readonly slots: readonly (Epoch | undefined)[];
  private readonly label: (epoch: Epoch) => string;
  private readonly latest: Epoch;
  private readonly anyPrivate: boolean;

  constructor(private readonly trend: Trend) {
    this.slots = timeline(trend.epochs);
    this.label = labeller(trend.epochs);
    this.latest = trend.epochs[trend.epochs.length - 1];
    this.anyPrivate = trend.epochs.some(isPrivate);
  }

  body(): Markup {
    const { trend } = this;
    if (trend.questions) return this.questions();
    const totals = [
      !trend.epochs.every(isPrivate) && [this.card("Reports", REPORTS), this.card("Hidden share", HIDDEN)],
      this.anyPrivate && this.card("Clients with a revealed value", REVEALED),
    ];
    return markup`<h1>${trend.collection}</h1>
<p>${spanOf(trend)}. ${caveatsOf(trend).join(" ")}</p>
<div class="cards wide">${totals}</div>
${trend.values.length > 0 ? [this.trends(), this.latestEpoch()] : markup`<h2>No value to show</h2>`}
${this.epochTable()}`;
  }

  private questions(): Markup {
    const { trend } = this;
    const sections = sectionsOf(trend, MAX_ROWS).map(
      ({ about, branches, left }) => markup`<h2>${about}</h2>
<div class="cards">${branches.map(({ value }) => this.card(nameOf(value, 1), seriesOf(value)))}</div>
${left > 0 && markup`<p>And ${plural(left, "smaller value")}.</p>`}`,
    );
    return markup`<h1>${trend.collection}</h1>
<p>${spanOf(trend)}. ${caveatsOf(trend).join(" ")}</p>
<div class="cards wide">${this.card("Active clients", CLIENTS)}</div>
${sections}`;
  }

  private trends(): Markup {
    const roots = treeOf(this.trend.values);
    const shown = (roots.length === 1 ? [...roots, ...roots[0].children] : roots).slice(0, MAX_CARDS);
    const key = (kind: string, meaning: string, shape = "M0 0h1v1H0z"): Markup =>
      markup`<span class="key"><svg viewBox="0 0 1 1" aria-hidden="true"><path class="${kind}" d="${shape}"/></svg>${meaning}</span> `;
    const wholes = [
      !this.trend.epochs.every(isPrivate) && markup`each epoch's reports${this.anyPrivate && ", or of "}`,
      this.anyPrivate && "the clients whose values a private epoch revealed",
    ];
    return markup`<h2>Trends</h2>
<p>The leading values, as shares of ${wholes}. Their figures are for ${this.label(this.latest)}. A value that too few clients sent stays
hidden, so its share is known only as a range. A blank is an epoch without results.</p>
<p>${key("revealed", "revealed")}${this.anyPrivate && key("interval", "95% interval", "M0 0h1M.5 0v1M0 1h1")}${key("open", "not final")}${key("range", "hidden: anywhere up to here")}</p>
<div class="cards" id="trends">${shown.map(({ value }) => this.card(nameOf(value), seriesOf(value)))}</div>`;
  }

  private card(name: string, series: Series): Markup {
    const { latest, label } = this;
    const point = series(latest);
    const [first] = this.trend.epochs;
    const { top, columns } = this.plot(series);
    const spots = this.slots.map((epoch, x) => {
      const there = epoch && series(epoch);
      const share = there && !isTotal(series) && markup` ${shareText(there, epoch)}`;
      return (
        there &&
        markup`<path class="spot" d="M${x} 0h1v100h-1z"><title>${label(epoch)}: ${amountText(there)}${share && markup`,${share}`}</title></path>`
      );
    });
    const unit =
      isPrivate(latest) || this.trend.questions ? "clients" : point?.count === 1 ? "report" : "reports";
    const figure = !point
      ? `${series === REPORTS || series === HIDDEN ? "withheld" : "not measured"} in ${label(latest)}`
      : isTotal(series)
        ? markup`<strong>${countText(point)}</strong> in ${label(latest)}`
        : markup`<strong>${shareText(point, latest)}</strong> ${amountText(point)} ${unit}`;
    return markup`<article class="card"><h3>${named(name)}</h3><p>${figure}</p>
<small>scale to ${isTotal(series) ? grouped(top) : percent(top)}</small>${this.picture(name, [columns, spots])}
<div class="axis"><span>${label(first)}</span><span>${first !== latest && label(latest)}</span></div></article>\n`;
  }

  private picture(name: string, content: Filling): Markup {
    return markup`<svg viewBox="0 0 ${this.slots.length} 100" preserveAspectRatio="none" role="img" aria-label="${name}, by epoch">${content}</svg>`;
  }

  /** A column for each epoch, and the figure that the tallest stands for. */
  private plot(series: Series): { top: number; columns: Markup[] } {
    const heights = this.slots.flatMap((epoch, x) => {
      const point = epoch && series(epoch);
      if (!point) return [];
      const [known, low, possible] = [sizeOf(point) ?? 0, point.low ?? 0, point.atMost].map((size) =>
        isTotal(series) ? size : partOf(size, epoch),
      );
      // Where nothing was revealed, a private epoch has no whole, and any share is possible.
      const isUnknown = epoch.rounds.length > 0 && partOf(1, epoch) === 0 && !isTotal(series);
      return { x, known, low, possible, isUnknown, final: epoch.final };
    });
    const top = heights.reduce((most, { possible }) => Math.max(most, possible), 0);
    const [inset, width] = this.slots.length > MAX_SPACED ? [0, 1] : [0.1, 0.8];
    const y = (height: number): number =>
      height > 0 ? 100 - Math.max(1, Math.round((100 * height) / top)) : 100;
    const paths = { revealed: "", open: "", range: "", interval: "" };
    for (const { x, known, low, possible, isUnknown, final } of heights) {
      const column = (from: number, to: number): string =>
        to > from ? `M${x + inset} ${y(from)}V${y(to)}h${width}V${y(from)}z` : "";
      paths[final ? "revealed" : "open"] += column(0, known);
      if (low > 0) paths.interval += `M${x + 0.4} ${y(low)}h.2m-.1 0V${y(possible)}m-.1 0h.2`;
      else paths.range += column(known, possible);
      if (isUnknown) paths.range += `M${x + inset} 100V0h${width}V100z`;
      // A true zero gets a hairline, or it would pass for a gap.
      else if (possible === 0) paths.revealed += `M${x + inset} 100v-2h${width}v2z`;
    }
    const drawn = Object.entries(paths).filter(([, path]) => path !== "");
    return { top, columns: drawn.map(([kind, path]) => markup`<path class="${kind}" d="${path}"/>`) };
  }

  private latestEpoch(): Markup {
    const { latest, trend } = this;
    const size = (value: TrendValue): number => sizeOf(latest.pointOf(value) as Point) ?? 0;
    const all = trend.values.filter((value) => latest.pointOf(value)).sort((a, b) => size(b) - size(a));
    const left = all.length - MAX_ROWS;
    const roots = treeOf(all.slice(0, MAX_ROWS));
    const { totals } = latest;
    const account = totals
      ? `${plural(totals.reports, "report")}, of which ${grouped(totals.unrevealed)} stayed hidden.
The change is in percentage points since the epoch before, where both shares are known.`
      : `Estimates from a private sample. Shares are of the ${grouped(latest.sum)} clients estimated for all revealed values.`;
    const headings = totals ? ["reports", "share", "change"] : ["clients", "95% interval", "share"];
    return markup`<h2>Latest: ${this.label(latest)}${!latest.final && ", not final"}</h2>
<p>${account}</p>
<div class="card${!totals && " estimates"}" id="latest"><div class="row head"><span>value</span><span>trend</span>${spans(headings)}</div>
${roots.map((root, i) => this.branch(root, i === 0))}</div>
${left > 0 && markup`<p>And ${plural(left, "smaller value")}.</p>`}`;
  }

  private branch({ value, inherited, children }: Branch, unfolded: boolean): Markup {
    const { latest } = this;
    const name = nameOf(value, inherited);
    const point = latest.pointOf(value) as Point;
    const [count, share] = [countText(point), shareText(point, latest)];
    const figures = isPrivate(latest)
      ? [count, intervalText(point), share]
      : [count, share, this.change(value)];
    const cells = markup`${named(name)}${this.picture(name, this.plot(seriesOf(value)).columns)}${spans(figures)}`;
    if (children.length === 0) return markup`<div class="row">${cells}</div>\n`;

    const others = children.reduce(
      (left, child) => left - (latest.pointOf(child.value)?.count ?? 0),
      point.count ?? 0,
    );
    const rest = markup`<div class="row rest"><span>hidden or not listed</span><span></span><span>${grouped(others)}</span><span>${percent(partOf(others, latest))}</span><span></span></div>`;
    return markup`<details${unfolded && " open"}><summary class="row">${cells}</summary><div class="inside">
${children.map((child, i) => this.branch(child, unfolded && i === 0))}${others > 0 && !isPrivate(latest) && rest}</div></details>\n`;
  }

  private change(value: TrendValue): string {
    const { latest } = this;
    const previous = this.slots.at(-2);
    const [before, after] = [previous?.pointOf(value), latest.pointOf(value)];
    if (!previous || !isExact(before) || !isExact(after)) return "";
    const points = 100 * (partOf(after.count, latest) - partOf(before.count, previous));
    const size = Math.abs(points).toFixed(1);
    return size === "0.0" ? size : (points > 0 ? "+" : "−") + size;
  }

  private epochTable(): Markup {
    const rows = this.trend.epochs.map((epoch) => {
      const [reports, hidden] = epoch.totals
        ? [grouped(epoch.totals.reports), shareText(HIDDEN(epoch) as Point, epoch)]
        : ["withheld", "withheld"];
      return markup`<tr><td>${this.label(epoch)}${!epoch.final && markup` <small>not final</small>`}<td>${reports}<td>${hidden}<td>${rulesOf(epoch)}\n`;
    });
    return markup`<details class="card epochs"><summary>Every epoch</summary>
<table><tr><th>when<th>reports<th>hidden<th>collected at\n${rows.reverse()}</table></details>`;
  }
}

export function trendPage(trend: Trend): string {
  const style = STYLE + (trend.epochs.some(isPrivate) ? PRIVATE_STYLE : "");
  const digest = createHash("sha256").update(style).digest("base64");
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-${digest}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${trend.collection}: trends</title>
<style>${new Markup(style)}</style>
<main>
${new Page(trend).body()}
</main>
</html>
`.text;
}
