/** The style sheet of a trend's page. */
export const STYLE = `
:root { color-scheme: light dark; --page: #f5f7fa; --card: #fff; --ink: #1f2933; --faint: #566370; --rule: #dde3ea;
  --known: #1d6fb8; --range: #f0cd8a; --plain: #8795a4; --gap: #e9edf1; --down: #a8431a; font: 15px/1.45 system-ui, sans-serif; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #11161c; --card: #1a212a; --ink: #e6ebf0; --faint: #9eabb8; --rule: #2e3945;
    --known: #5aa9ee; --range: #7d622d; --plain: #6f7e8d; --gap: #2e3945; --down: #f39b76; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 66rem; padding: 1.5rem 1rem 3rem; background: var(--page); color: var(--ink);
  font-variant-numeric: tabular-nums; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.8rem; }
h2 { margin: 1.5rem 0 .5rem; font-size: 1.2rem; text-align: left; }
h3 { margin: 0 0 .2rem; font-size: 1rem; font-weight: 600; }
code { font: 400 .85rem ui-monospace, monospace; }
h2 code { color: var(--faint); }
h3 code { font-size: .95rem; font-weight: 600; }
.groups h3 { margin-top: 1rem; }
p { margin: .3rem 0 .7rem; color: var(--faint); }
small, i, .head, .fold { color: var(--faint); font-size: .8rem; font-weight: 400; }
aside { padding: .1rem .8rem; border-left: 4px solid var(--range); background: var(--card); }
aside p { margin: .3rem 0; color: inherit; }
#findings, .lead { margin-top: .7rem; }
#findings.card { border-left: 4px solid var(--known); }
#findings h2 { margin: 0; font-size: 1rem; }
.finding { margin: .3rem 0; color: inherit; }
.cards { display: grid; gap: .7rem; margin-bottom: .7rem; grid-template-columns: repeat(auto-fit, minmax(min(100%, 21rem), 1fr)); }
section + .movers { margin-top: 1.5rem; }
.tiles { grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); }
.tiles h3 { font-weight: 400; }
.tiles h3::first-letter { text-transform: uppercase; }
strong { font-size: 1.6rem; line-height: 1.2; }
strong small { display: inline-block; }
.card { padding: .6rem .9rem; background: var(--card); border: 1px solid var(--rule); border-radius: 8px; }
table { width: 100%; border-collapse: collapse; }
tbody + tbody { border-top: 1px solid var(--rule); }
th { width: 100%; text-align: left; font-weight: 400; }
td { padding-left: .8rem; text-align: right; white-space: nowrap; }
th small, .row .ends, .row .part { display: block; }
.level { color: var(--faint); }
.up { color: var(--known); }
.down { color: var(--down); }
svg { display: block; width: 100%; fill: var(--known); }
:is(.rest, .other, .unanswered) .name > bdi { font-style: italic; }
.open { opacity: .5; }
.range { fill: var(--range); }
.interval { fill: var(--ink); }
.gap { fill: var(--gap); }
.key span { display: inline-block; margin-right: .8rem; font-size: .85rem; }
.swatch { display: inline; width: .8em; height: .8em; margin-right: .35em; outline: 1px solid var(--plain); }
.row { display: grid; grid-template: "name bar share count spark change" / minmax(0, 1fr) 9rem 7rem 7.5rem 8.5rem 8.5rem;
  gap: 0 .7rem; align-items: center; position: relative; padding: .35rem 0 .35rem 1rem; }
.name { grid-area: name; }
.bar { grid-area: bar; height: .8rem; }
.row .share { grid-area: share; }
.row .count { grid-area: count; }
.row .plot { grid-area: spark; padding-left: .8rem; }
.change { grid-area: change; font-size: .85rem; }
.row svg.plot { height: 1.5rem; }
.share, .count, .change { text-align: right; }
.line .share { font-weight: 600; }
.line { border-top: 1px solid var(--rule); }
summary { cursor: pointer; }
summary.row:hover { background: var(--page); }
summary.row::before { content: "▸" / ""; position: absolute; left: 0; color: var(--faint); }
[open] > summary.row::before { content: "▾" / ""; }
.fold summary { padding: .1rem 0 .4rem 1rem; }
.inside { margin-left: 1rem; padding-left: .4rem; border-left: 2px solid var(--rule); }
.history { padding: 0 0 .7rem 1rem; }
figure { margin: 0 0 .5rem; break-inside: avoid; }
figcaption { display: flex; justify-content: space-between; }
figure .plot { height: 6rem; border-top: 1px dashed var(--plain); border-bottom: 1px solid var(--plain); }
ul { margin: 0; padding: 0; columns: 14rem; column-gap: 2.5rem; font-size: .85rem; }
li { display: flex; flex-wrap: wrap; gap: 0 .5rem; justify-content: end; break-inside: avoid;
  border-bottom: 1px solid var(--rule); }
li > :first-child { flex: auto; }
li .count { min-width: 3rem; }
li .ends { display: block; }
li .part { width: 100%; text-align: right; }
@media screen { details:not([open]) + div { display: none; } }
@media screen and (max-width: 52rem) {
  .card { padding: .5rem; }
  .row { grid-template: "name share" "bar count" "spark change" / minmax(0, 1fr) 8.2rem; gap: .1rem .4rem; }
  .row .plot { padding: 0; }
  .bar { width: 8rem; }
  summary.row::before { top: .35rem; }
  .inside { margin-left: .2rem; }
  .history { padding-left: 0; }
  td { padding-left: .4rem; font-size: .85rem; }
}
@media print {
  :root { --page: #fff; font-size: 11px; }
  body { padding: 0; }
  .screen, .key .screen, .fold, summary.row::before { display: none; }
  .table { padding: 0; border: 0; }
  .cards .card, .line, aside, header, .finding { break-inside: avoid; }
  h2, header, .head { break-after: avoid; }
  figure .plot { height: 2.5rem; }
}
`;
