// A trend as one page that needs nothing else: no script, font or image. Its policy allows its own style alone.

import { createHash } from "node:crypto";
import { abridge } from "../formats/results/display.js";
import { grouped, plural } from "../words.js";
import { dateText } from "./calendar.js";
import { bar, columns, type Filling, Markup, markup, picture, type Shape } from "./plot.js";
import { STYLE } from "./style.js";
import { type Epoch, exactly, isPrivate, type Trend } from "./trend.js";
import {
  type Change,
  type Line,
  lostOfRest,
  type Mover,
  type Section,
  shareIn,
  tenthsOf,
  View,
  wholeIn,
} from "./view.js";
import { changeText, countTexts, notesOf, percent, shareTexts, type Texts } from "./words.js";

/** Each value comes with all its dates, so a long history leaves room for fewer values. */
const [MAX_FIGURES, MIN_VALUES, MAX_VALUES] = [20_000, 30, 300];
const MAX_PARENT_NAME = 24;
/** A larger tree starts folded. */
const MAX_UNFOLDED = 40;

/** An attribute can be written in either direction. */
const named = ({ names }: Line): Markup[] =>
  names.map((name, i) => markup`${i > 0 && " › "}<bdi>${name}</bdi>`);
const figure = ([text, interval]: Texts, unit = ""): Markup =>
  markup`${text}${unit && markup` <small>${unit}</small>`}${interval && markup` <small class="ends">${interval}</small>`}`;
const paragraph = (text: string): Markup => markup`<p>${text}</p>`;
const direction = (change: Change): string => (tenthsOf(change) === 0 ? "" : change.size > 0 ? "up" : "down");

class Page {
  private readonly sections: readonly Section[];
  private readonly labels: readonly string[];

  constructor(
    private readonly view: View,
    private readonly latest: Epoch,
  ) {
    const { slots } = view.calendar;
    const room = MAX_FIGURES / slots.length / (view.trend.questions?.size ?? 1);
    this.sections = view.sections(Math.max(MIN_VALUES, Math.min(MAX_VALUES, Math.floor(room))));
    this.labels = slots.map((slot) => view.calendar.span(slot, "label"));
  }

  body(basics: readonly string[]): Markup {
    const { view, latest, sections } = this;
    const totals = view.totals();
    const rows = totals.map((line) => this.row(line, view.byShare ? 1 : undefined, ""));
    return markup`<h2>Figures for ${view.calendar.name(latest.epoch)}</h2>
<div class="cards tiles">${this.leader()}${totals.map((line) => this.tile(line.names[0], line))}</div>
<p>${basics.join(" ")}</p>
<div class="cards movers">${view.bases.map((base) => this.movers(base))}</div>
${sections.map((section) => this.section(section))}
${rows.length > 0 && markup`<h2>How much is known</h2>${this.table(rows)}`}`;
  }

  /** Each question has a leader of its own, at the top of its section. */
  private leader(): Filling {
    const [first, second] = this.view.trend.questions ? [] : this.sections[0].lines;
    const [most, next] = [first, second].map((line) => line?.pointOf(this.latest)?.count);
    const title = this.view.trend.narrowing?.prefix && !second ? "selected" : "most common";
    const caption = most && markup`${title}${most === next && ", in a tie"}: <b>${named(first)}</b>`;
    return caption && this.tile(caption, first, this.counted(2));
  }

  private tile(caption: Filling, line: Line, counted = "reports"): Filling {
    const texts = this.headline(line, this.latest);
    const unit = line.wholeOf && (this.view.byShare ? "of reports" : counted);
    return (
      texts && markup`<div class="card"><h3>${caption}</h3><strong>${figure(texts, unit)}</strong></div>`
    );
  }

  /** A line's share, or its count where there is none. */
  private headline(line: Line, epoch: Epoch): Texts | undefined {
    const [point, share] = [line.pointOf(epoch), shareIn(line, epoch)];
    return this.view.byShare && share ? shareTexts(share, epoch) : point && countTexts(point);
  }

  /** What a value's count is of. */
  private counted(count?: number): string {
    return (
      (this.view.trend.questions || isPrivate(this.latest) ? "client" : "report") + (count === 1 ? "" : "s")
    );
  }

  private movers(base: Epoch): Markup {
    const { view, latest } = this;
    const item = ({ line, about, ...change }: Mover): Markup =>
      markup`<tr><th scope="row">${named(line)}${about && markup` <small>${about}</small>`}
<td><small>${this.headline(line, base)?.[0]} → ${this.headline(line, latest)?.[0]}</small>
<td class="${direction(change)}">${changeText(change, view.byShare)}`;
    const groups = view.movers(base).filter((movers) => movers.length > 0);
    return markup`<div class="card"><h3>Rising and falling since ${view.calendar.name(base.epoch)}</h3>
<table>${groups.map((movers) => markup`<tbody>${movers.map(item)}`)}</table>
${groups.length === 0 && paragraph("No value clearly rose or fell.")}</div>`;
  }

  private section({ about, lines, left, isSingle }: Section): Markup {
    const all = [...lines, ...(isSingle ? this.rest("no answer, or one not shown", wholeIn, lines) : [])];
    const top = Math.max(...all.map((line) => this.view.level(line, this.latest)?.high ?? 0));
    return markup`<section class="values"><h2 dir="auto">${about ?? "Value by value"}</h2>
${about && !isSingle && paragraph("A client can give several answers, so the shares can add up to more than 100%.")}
${lines === this.sections[0].lines && this.labels.length > 1 && this.key()}
${lines.length > 0 ? this.table(all.map((line) => this.row(line, top))) : paragraph("No value was revealed.")}
${left > 0 && paragraph(`This page leaves out ${plural(left, "rarer value")}.`)}</section>\n`;
  }

  private key(): Markup {
    const { epochs, calendar } = this.view;
    const keys: [Shape, string | false][] = [
      ["revealed", "revealed"],
      ["open", epochs.some(({ final }) => !final) && "may still change"],
      ["interval", epochs.some(isPrivate) && "95% interval"],
      ["range", "hidden, and at most this high"],
      ["gap", "no figure"],
    ];
    const swatch = (shape: Shape): Markup =>
      picture("swatch", 10, { [shape]: shape === "interval" ? "M4 0h2v100H4z" : "M0 0h10v100H0z" });
    return markup`<p class="key"><span class="screen">Open a row for its figures, ${calendar.unit} by ${calendar.unit}.</span>
${keys.map(([shape, meaning]) => meaning && markup`<span>${swatch(shape)}${meaning}</span> `)}</p>`;
  }

  private table(rows: Filling): Markup {
    const { calendar, bases, byShare } = this.view;
    return markup`<div class="card table"><div class="row head"><span class="name">${calendar.label(this.latest.epoch)}</span>
<span class="share">${byShare && "share"}</span><span class="count">count</span><span class="plot">${this.labels.length > 1 && "trend, own scale"}</span>
<span class="change">${bases[0] && `since ${calendar.label(bases[0].epoch)}`}</span></div>\n${rows}</div>`;
  }

  /** What is left of a whole once its parts are taken away, if anything is. Estimates leave nothing sure. */
  private rest(name: string, whole: Line["pointOf"], parts: readonly Line[]): Line[] {
    const pointOf: Line["pointOf"] = (epoch) => {
      const count = isPrivate(epoch) ? undefined : whole(epoch)?.count;
      const taken = parts.reduce((sum, part) => sum + (part.pointOf(epoch)?.count ?? 0), 0);
      return count === undefined ? undefined : exactly(Math.max(0, count - taken));
    };
    const line = {
      names: [name],
      pointOf,
      wholeOf: wholeIn,
      lostIn: lostOfRest,
      parent: parts[0]?.parent,
      isRest: true,
    };
    return pointOf(this.latest)?.count ? [line] : [];
  }

  private figures(line: Line, epoch: Epoch, unit?: string): Markup {
    const point = line.pointOf(epoch);
    if (!point) return markup`<i class="count">no figure</i>`;
    return markup`<span class="share">${figure(shareTexts(shareIn(line, epoch), epoch))}</span>
<span class="count">${figure(countTexts(point), unit)}</span>`;
  }

  private ofParent(line: Line, epoch: Epoch): Filling {
    const [share] = shareTexts(shareIn(line, epoch, "parent"), epoch);
    const name = abridge(line.parent?.names[0] ?? "", MAX_PARENT_NAME);
    return share && markup` <small class="part">${share} of <bdi>${name}</bdi></small>`;
  }

  /** `top` is the figure of a full bar. What `details` unfold is their next sibling, so that print can show it. */
  private row(line: Line, top?: number, unit = this.counted(line.pointOf(this.latest)?.count)): Markup {
    const { view, latest } = this;
    const level = line.wholeOf && view.level(line, latest);
    const change = view.bases[0] && view.change(line, view.bases[0]);
    const cells = markup`<span class="name">${named(line)}${this.ofParent(line, latest)}</span>
${level && top !== undefined && bar(level, top)} ${this.figures(line, latest, unit)}
${change && markup`<span class="change ${direction(change)}">${changeText(change, view.byShare && Boolean(line.wholeOf))}</span>`}`;
    const own =
      this.labels.length > 1 ? this.withHistory(line, cells) : markup`<div class="row">${cells}</div>`;
    const { children = [] } = line;
    const whole = markup`<div class="line${line.isRest && " rest"}">${own}</div>\n`;
    if (children.length === 0) return whole;
    const parts = [...children, ...this.rest("hidden or not listed", line.pointOf, children)];
    return markup`${whole}<details class="fold"${view.trend.values.length <= MAX_UNFOLDED && " open"}>
<summary>${plural(children.length, "value")} within it</summary></details>
<div class="inside">${parts.map((part) => this.row(part, top))}</div>\n`;
  }

  private withHistory(line: Line, cells: Markup): Markup {
    const { calendar, byShare } = this.view;
    const { top, plot } = columns(this.view, line);
    const dates = calendar.slots.map(({ epoch, gap }, i) => {
      const figures = epoch ? [this.figures(line, epoch), this.ofParent(line, epoch)] : markup`<i>${gap}</i>`;
      return markup`<li><span>${this.labels[i]}</span> ${figures}`;
    });
    const ends = [calendar.plotted[0].first, calendar.slots[calendar.slots.length - 1].last];
    return markup`<details><summary class="row">${cells}${plot}</summary></details><div class="history">
<figure><small>${byShare && line.wholeOf ? percent(top) : grouped(top)}</small>${plot}
<figcaption>${ends.map((epoch) => markup`<small>${calendar.label(epoch)}</small>`)}</figcaption></figure>
<ul>${dates.reverse()}</ul></div>`;
  }
}

export function trendPage(trend: Trend): string {
  const view = new View(trend, "period");
  const { title, span, warnings, basics, method } = notesOf(view);
  const digest = createHash("sha256").update(STYLE).digest("base64");
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-${digest}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}: trends</title>
<style>${new Markup(STYLE)}</style>
<main>
<h1>${title}</h1>
<p>Results for ${span}. Made on ${dateText(new Date(), 60, "long")}. Times are in UTC.</p>
${warnings.length > 0 && markup`<aside>${warnings.map(paragraph)}</aside>`}
${view.latest ? new Page(view, view.latest).body(basics) : markup`<h2>No figures to show</h2>`}
${method.length > 0 && markup`<section id="method"><h2>How the figures were made</h2>${method.map(paragraph)}</section>`}
</main>
</html>
`.text;
}
