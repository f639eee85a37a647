// Tells a person what `star collect` does.

import type { EpochLines } from "../../collector/by-epoch.js";
import type { EpochSummary } from "../../collector/results.js";
import type { OpenEpoch, Step } from "../../collector/run.js";
import { type AskedRound, datesOfEpoch, hiddenText } from "../../formats/results/summary.js";
import { LOSSES } from "../../formats/store/mail.js";
import { isTooLate } from "../../formats/store/store.js";
import { type PublicParameters, secondsOverdue } from "../../protocol/public-parameters.js";
import { grouped, plural } from "../../words.js";
import { adviseOnGuarantee } from "./advice.js";
import { note, warn } from "./messages.js";

/** The questions with a round that has no clients for this reason. */
function namesOf({ questions = [] }: EpochSummary, reason: AskedRound["missing"]): string {
  const names = questions.flatMap(({ name, missing }) => (missing === reason ? JSON.stringify(name) : []));
  return [...new Set(names)].join(", ");
}

function tellResult(name: string, summary: EpochSummary): void {
  const { revealed, values, loss, unrecoverableGroups } = summary;
  note(`${name}: ${grouped(revealed)} revealed as ${plural(values, "value")}, ${hiddenText(summary)}; final`);
  const withheld = namesOf(summary, "withheld");
  if (withheld)
    note(`the key holder withheld some answers of ${name}, which had too few clients: ${withheld}`);
  adviseOnGuarantee(summary);
  if (loss) warn(`the counts of ${name} are too low: ${LOSSES[loss]}`);
  const { quota, "unknown-form": unknown } = summary.turnedAway ?? {};
  if (quota)
    warn(
      `${name} turned away about ${plural(quota, "request")} for the quota, as from clients that share an address, or version 1 clients with many answers`,
    );
  if (unknown)
    warn(
      `${name} turned away about ${plural(unknown, "request")} with an unknown form; unless the key holder has retired it, register each shipped config's questions with star client config`,
    );
  const keyless = namesOf(summary, "no-key");
  if (keyless)
    warn(
      `gateway.key lacks the key of some answers of ${name}, so their clients are not counted: ${keyless}`,
    );
  const { "higher-threshold": higher = 0, "lower-threshold": lower = 0 } = summary.reasons;
  if (higher + lower > 0)
    warn(`${name} leaves out ${plural(higher + lower, "report")} made for another threshold`);
  if (unrecoverableGroups.length > 0) warn(`bad shares kept groups of ${name} shut; its summary lists them`);
}

function arrivalsOf({ forms = [], arrived, waiting }: OpenEpoch): string | undefined {
  if (waiting) return `left its ${plural(waiting, "report")} for a later run`;
  if (forms.length === 0) return undefined;
  if (!arrived) return "a private epoch does not say which forms have arrived";
  const absent = forms.filter((id) => !arrived.includes(id));
  if (arrived.length === 0) return `no form has arrived yet; registered: ${absent.join(", ")}`;
  return `forms that have arrived: ${arrived.join(", ")}${absent.length > 0 ? `; not yet: ${absent.join(", ")}` : ""}`;
}

function tellOpen(name: string, open: OpenEpoch): void {
  const { epoch, period } = open;
  const { end = "the key holder rotates" } = datesOfEpoch(epoch, period);
  const isOverdue = period !== undefined && secondsOverdue(epoch, period) > 0;
  const until = isOverdue ? `is still open, though its time ended at ${end}` : `is open until ${end}`;
  note([`${name} ${until}`, arrivalsOf(open) ?? []].flat().join("; "));
}

export function tellStep(collection: string, step: Exclude<Step, { did: "failed" }>): void {
  const name = "epoch" in step ? `${collection} epoch ${step.epoch}` : collection;
  if (step.did === "nothing-while-locked") note(`another star collect is at work on ${name}`);
  else if (step.did === "aggregated") tellResult(name, step.summary);
  else if (step.did === "kept") note(`${name} already has the result of these reports`);
  else if (step.did === "open") tellOpen(name, step);
  else if (step.did === "silent")
    warn(
      `${name} shows no clients, though epoch ${step.before} had some; check that clients still run, and that their reports still arrive`,
    );
  else if (step.did === "ahead")
    warn(
      `the files have reports of ${name}, which star.json has not come to; get a fresh copy, or give its URL with --accept`,
    );
  else if (step.did === "lost") warn(`${name} gets no result: ${LOSSES["no-batch"]}`);
  else if (step.did === "registered")
    warn(
      `the key holder had lost ${plural(step.ids.length, "form")} of ${name}; registered again: ${step.ids.join(", ")}`,
    );
  else if (step.did === "purged") note(`${name}: deleted its reports`);
  else note(`${name} still takes late reports, so its one result waits until it is final`);
}

export function warnOfOtherCollections(
  epochs: readonly EpochLines[],
  accepted: readonly PublicParameters[],
): void {
  const others = epochs.filter(({ collection }) => accepted.every((each) => each.collection !== collection));
  if (others.length === 0) return;
  const [{ collection: first }] = others;
  const reports = others.reduce((sum, { count }) => sum + count, 0);
  const more = others.some(({ collection }) => collection !== first) ? " and other collections" : "";
  warn(
    `left out ${plural(reports, "report")} of ${first}${more}, since no star.json shows which epochs are closed; give --accept the star.json of each collection`,
  );
}

/** For input from a pipe, which is not there for the next run. */
export function warnOfEarlyReports(
  epochs: readonly EpochLines[],
  accepted: readonly PublicParameters[],
  late: number,
): void {
  const early = epochs.find(({ collection, epoch }) =>
    accepted.some((each) => each.collection === collection && !isTooLate(epoch, each, late)),
  );
  if (early)
    warn(
      `${early.collection} epoch ${early.epoch} is not final, and collect keeps none of its reports; give them again once it is`,
    );
}
