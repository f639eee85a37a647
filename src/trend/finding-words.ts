// A finding as a sentence that needs nothing else on the page.

import { spelled } from "../formats/results/display.js";
import { grouped, harmless, plural } from "../words.js";
import { rangeText } from "./buckets.js";
import type { Calendar } from "./calendar.js";
import { LEVEL, leastOdds, type Split, sharesOf } from "./chance.js";
import { type Comparison, FAR_OUT, type Finding, type Findings, LEAST_ODDS, RECENT } from "./findings.js";
import { percent } from "./words.js";

/** A range gives the end that speaks against the finding. */
function shareText(split: Split, isHigher: boolean): string {
  const { low, high } = sharesOf(split);
  if (low === high) return percent(low);
  return isHigher ? `at least ${percent(low, Math.floor)}` : `at most ${percent(high, Math.ceil)}`;
}

/** The reader can check the other groups' lines, so it quotes those, unless they are missing or hide more. */
function sharesIn({ own, other, otherGroups, isLower = false }: Comparison): [own: string, other: string] {
  const shown = otherGroups?.();
  const quoted = shown?.no.high && sharesOf(shown).high <= sharesOf(other).high ? shown : other;
  return [shareText(own, !isLower), shareText(quoted, isLower)];
}

const isFarOut = ({ answer, own, other }: Comparison): boolean =>
  !!answer && leastOdds(own, other) >= FAR_OUT;

export function findingText(finding: Finding, calendar: Calendar): string {
  const { topic, epoch, otherEpoch, bound, answer, isLower, detail } = finding;
  const name = harmless(topic.name);
  const [own, other] = sharesIn(finding);
  const [now, then] = [epoch, otherEpoch].map((each) => calendar.name(each.epoch));
  const where = topic.group && `where ${harmless(topic.by ?? "")} is ${spelled(topic.group.text)}`;
  const before = epoch === otherEpoch ? "" : ` in ${then}`;

  if (bound !== undefined) {
    const claim = `${name} is ${isLower ? "lower" : "higher"} ${where ?? `than in ${then}`}`;
    const others = where ? `elsewhere${before}` : "then";
    return `${claim}. In ${now}, ${own} of the answers were ${rangeText(bound)}, against ${other} ${others}.`;
  }
  const claim = `${name}${answer ? ` › ${spelled(answer.text)}` : ""} is more common ${where}`;
  const figures = `In ${now}, ${own} of those clients reported it, against ${other} of the others${before}.`;
  const most = detail?.answer
    ? ` The answer that stands out most is ${spelled(detail.answer.text)}, at ${sharesIn(detail).join(" against ")}.`
    : "";
  const doubt = isFarOut(detail ?? finding) ? "" : " Those clients may just be more active.";
  return `${claim}. ${figures}${most}${doubt}`;
}

export const NO_FINDING =
  "No group stands out, and no buckets have shifted, by more than chance could explain.";

export function methodOf({ comparisons }: Findings, { unit }: Calendar): string {
  return `The findings come from ${plural(comparisons, "comparison")} within the last ${grouped(RECENT)} ${unit}s, by Fisher's exact test. Chance alone gives a finding on at most ${100 * LEVEL} in 100 such pages, and the odds must differ by a factor of ${LEAST_ODDS}. A finding shows a difference, and not its cause. A group that another has gained on, such as an old release, is named only for an answer that stands far out, since its clients are seldom new and so have more to report.`;
}
