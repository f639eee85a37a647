// A trend as one page that needs nothing else: no script, font or image. Its policy allows its own style alone.

import { createHash } from "node:crypto";
import { abridge } from "../formats/results/display.js";
import { grouped, plural } from "../words.js";
import { dateText } from "./calendar.js";
import { type Line, type Section, shareIn, tenthsOf } from "./line.js";
import { type Filling, Markup, markup } from "./markup.js";
import { type Notes, notesOf } from "./notes.js";
import { bar, columns, picture, type Shape, topOf } from "./plot.js";
import { STYLE } from "./style.js";
import { isSurvey } from "./survey.js";
import { type Epoch, isPrivate, type Trend } from "./trend.js";
import { restOf, totalLines } from "./value-lines.js";
import { type Mover, namesOf, View } from "./view.js";
import { changeText, clientsText, countTexts, percent, shareTexts, type Texts } from "./words.js";

/** Each value comes with all its dates, so a long history leaves room for fewer values. */
const [MAX_FIGURES, MIN_VALUES, MAX_VALUES] = [20_000, 30, 300];
const MAX_PARENT_NAME = 24;
/** A larger tree starts folded. */
const MAX_UNFOLDED = 40;
/** Further findings start folded, so that the first question stays near the top. */
const MAX_FINDINGS = 3;

const CHANGES =
  'A change is "unclear" where hidden, lost or sampled reports, or a changed question, could explain it. ≥ marks the part of a change that is sure.';
const GREY_CHANGES = "A change in grey is no larger than chance makes them, as clients come and go.";

/** An attribute can be written in either direction. */
const named = (names: readonly string[]): Markup[] =>
  names.map((name, i) => markup`${i > 0 && " › "}<bdi>${name}</bdi>`);
const figure = ([text, interval]: Texts, unit = ""): Markup =>
  markup`${text}${unit && markup` <small>${unit}</small>`}${interval && markup` <small class="ends">${interval}</small>`}`;
const withChildren = (line: Line): Line[] => [line, ...(line.children ?? [])];
const paragraph = (text: string): Markup => markup`<p>${text}</p>`;
const findingOf = (text: string): Markup => markup`<p class="finding">${text}</p>\n`;

function findingsOf({ findings, noFinding }: Notes): Filling {
  const [first, others] = [findings.slice(0, MAX_FINDINGS), findings.slice(MAX_FINDINGS)];
  if (first.length === 0) return noFinding && markup`<p id="findings">${noFinding}</p>`;
  const folded = markup`<details class="fold"><summary>${plural(others.length, "more finding")}</summary></details>
<div>${others.map(findingOf)}</div>`;
  return markup`<section id="findings" class="card"><h2>What stands out</h2>
${first.map(findingOf)}${others.length > 0 && folded}</section>`;
}

class Page {
  private readonly sections: readonly Section[];
  private readonly labels: readonly string[];

  constructor(
    private readonly view: View,
    private readonly latest: Epoch,
  ) {
    const { slots } = view.calendar;
    const room = MAX_FIGURES / slots.length / (isSurvey(view.trend) ? view.trend.questions.length : 1);
    this.sections = view.sections(Math.max(MIN_VALUES, Math.min(MAX_VALUES, Math.floor(room))));
    this.labels = slots.map((slot) => view.calendar.span(slot, "label"));
  }

  body(notes: Notes): Markup {
    const { view, latest, sections } = this;
    const totals = totalLines(view.trend, view.epochs);
    // Beside a survey's clients, a hidden count needs its unit.
    const unitOf = (line: Line): string => (isSurvey(view.trend) && line.wholeOf ? "reports" : "");
    const rows = totals.map((line) =>
      this.row({ ...line, unit: unitOf(line) }, view.byShare ? 1 : undefined),
    );
    const known =
      rows.length > 0 &&
      markup`<section><header><h2>How much is known</h2></header>${this.table(rows)}</section>`;
    const movers = markup`<div class="cards movers">${view.bases.map((base) => this.movers(base))}</div>`;
    const values = sections.map((section) => this.section(section));
    const when = view.calendar.name(latest.epoch);
    if (!isSurvey(view.trend))
      return markup`<h2>Figures for ${when}</h2>
<div class="cards tiles">${this.leader()}${totals.map((line) => this.tile(line.names[0], line))}</div>
<p>${notes.basics.join(" ")}</p>\n${movers}\n${values}\n${known}`;
    // A reader comes for the answers, so all else but the findings follows them.
    const clients = latest.whole && `, from ${clientsText(latest.whole)}`;
    return markup`${findingsOf(notes)}
<p class="lead">The figures are for ${when}${clients}. ${notes.basics[0]}</p>\n${values}\n${movers}\n${known}`;
  }

  private leader(): Filling {
    const [first, second] = this.sections[0].lines;
    const [most, next] = [first, second].map((line) => line?.pointOf(this.latest)?.count);
    const title = this.view.trend.narrowing.prefix && !second ? "selected" : "most common";
    const caption = most && markup`${title}${most === next && ", in a tie"}: <b>${named(first.names)}</b>`;
    return caption && this.tile(caption, first, this.counted(2));
  }

  private tile(caption: Filling, line: Line, counted = "reports"): Filling {
    const texts = this.headline(line, this.latest);
    const unit = line.wholeOf && (this.view.byShare ? "of reports" : counted);
    if (!texts) return undefined;
    return markup`<div class="card"><h3>${caption}</h3><strong>${figure(texts, unit)}</strong></div>`;
  }

  /** A line's share, or its count where there is none. */
  private headline(line: Line, epoch: Epoch): Texts | undefined {
    const [point, share] = [line.pointOf(epoch), shareIn(line, epoch, line.judgedBy)];
    return this.view.byShare && share ? shareTexts(share, epoch) : point && countTexts(point);
  }

  /** What a value's count is of. */
  private counted(count?: number): string {
    const noun = isSurvey(this.view.trend) || isPrivate(this.latest) ? "client" : "report";
    return count === 1 ? noun : `${noun}s`;
  }

  /** The class that colours a change. */
  private direction(line: Line, base: Epoch): string {
    const tenths = tenthsOf(this.view.change(line, base));
    return tenths === 0 || !this.view.isTelling(line, base) ? "level" : tenths > 0 ? "up" : "down";
  }

  private movers(base: Epoch): Markup {
    const { view, latest } = this;
    const item = ({ line, above, about, ...change }: Mover): Markup =>
      markup`<tr><th scope="row">${named(namesOf({ above, line }))}${about && markup` <small>${about}${line.judgedBy && ", among those who answered"}</small>`}
<td><small>${this.headline(line, base)?.[0]} → ${this.headline(line, latest)?.[0]}</small>
<td class="${change.size > 0 ? "up" : "down"}">${changeText(change, view.byShare)}`;
    const groups = view.movers(base).filter((movers) => movers.length > 0);
    return markup`<div class="card"><h3>Rising and falling since ${view.calendar.name(base.epoch)}</h3>
<table>${groups.map((movers) => markup`<tbody>${movers.map(item)}`)}</table>
${groups.length === 0 && paragraph("No value clearly rose or fell.")}</div>`;
  }

  private heading({ question, by }: Section): Markup {
    if (!question) return markup`<h2>Value by value</h2>`;
    if (by) return markup`<h3><code>${question.name}</code> by <code>${by}</code></h3>`;
    return markup`<h2><bdi>${question.about}</bdi> <code>${question.name}</code></h2>`;
  }

  private section(section: Section): Markup {
    const { by, notes, lines, left } = section;
    // Most clients have no crash, and a bar for those would dwarf the others.
    const drawn = lines.filter(({ role }) => role !== "unanswered").flatMap(withChildren);
    const levels = drawn.map((line) => this.view.level(line, this.latest));
    const top = topOf(this.view, levels);
    const rows = lines.map((line) => this.row(line, line.role === "unanswered" ? undefined : top));
    return markup`<section class="${by ? "groups" : "values"}"><header>${this.heading(section)}
${notes.map(paragraph)}${section === this.sections[0] && this.labels.length > 1 && this.key()}</header>
${lines.length > 0 ? this.table(rows) : paragraph("No value was revealed.")}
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

  private figures(line: Line, epoch: Epoch, unit?: string): Markup {
    const point = line.pointOf(epoch);
    if (!point) return markup`<i class="count">${line.gapIn?.(epoch) ?? "no figure"}</i>`;
    return markup`<span class="share">${figure(shareTexts(shareIn(line, epoch), epoch))}</span>
<span class="count">${figure(countTexts(point), unit)}</span>`;
  }

  private ofParent(line: Line, epoch: Epoch): Filling {
    const [share] = shareTexts(shareIn(line, epoch, "parent"), epoch);
    const name = abridge(line.parent?.names[0] ?? "", MAX_PARENT_NAME);
    return share && markup` <small class="part">${share} of <bdi>${name}</bdi></small>`;
  }

  /** A line that was not asked in both epochs has none. */
  private change(line: Line): Filling {
    const { view, latest } = this;
    const [base] = view.bases;
    if (!base || line.gapIn?.(base) || line.gapIn?.(latest)) return undefined;
    const text = changeText(view.change(line, base), view.byShare && Boolean(line.wholeOf));
    return markup`<span class="change ${this.direction(line, base)}">${text}</span>`;
  }

  /** `top` is the figure of a full bar. What `details` unfold is their next sibling, so that print can show it. */
  private row(line: Line, top?: number): Markup {
    const { view, latest } = this;
    const unit = line.unit ?? this.counted(line.pointOf(latest)?.count);
    const level = line.wholeOf && view.level(line, latest);
    const remark = line.remark && markup` <small class="part">${line.remark}</small>`;
    const cells = markup`<span class="name">${named(line.names)}${this.ofParent(line, latest)}${remark}</span>
${level && top !== undefined && bar(level, top)} ${this.figures(line, latest, unit)}
${this.change(line)}`;
    const own =
      this.labels.length > 1 ? this.withHistory(line, cells) : markup`<div class="row">${cells}</div>`;
    const { children = [], role } = line;
    const whole = markup`<div class="line${role && ` ${role}`}">${own}</div>\n`;
    if (children.length === 0) return whole;
    const isGroup = role === "group";
    const rest = restOf(line, children);
    const parts = !isGroup && rest.pointOf(latest)?.count ? [...children, rest] : children;
    return markup`${whole}<details class="fold"${!isGroup && view.trend.values.length <= MAX_UNFOLDED && " open"}>
<summary>${plural(children.length, isGroup ? "answer" : "value")} within it</summary></details>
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

function documentOf(title: string, span: string, body: Markup): string {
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
<p>${span}Made on ${dateText(new Date(), 60, "long")}. Times are in UTC.</p>
${body}
</main>
</html>
`.text;
}

const NOTHING_YET = markup`<h2>No results yet</h2><p>The first figures come once the first period has ended.</p>`;

export function trendPage(trend: Trend): string {
  if (trend.epochs.length === 0) return documentOf(trend.collection, "", NOTHING_YET);
  const view = new View(trend, "period");
  const notes = notesOf(view);
  const { title, span, warnings, basics } = notes;
  const method = [
    ...(isSurvey(trend) ? basics.slice(1) : []),
    ...(view.bases.length > 0 ? [isSurvey(trend) ? `${CHANGES} ${GREY_CHANGES}` : CHANGES] : []),
    ...notes.method,
  ];
  const body = markup`${warnings.length > 0 && markup`<aside>${warnings.map(paragraph)}</aside>`}
${view.latest ? new Page(view, view.latest).body(notes) : markup`<h2>No figures to show</h2>`}
${method.length > 0 && markup`<section id="method"><h2>How the figures were made</h2>${method.map(paragraph)}</section>`}`;
  return documentOf(title, `Results for ${span}. `, body);
}
