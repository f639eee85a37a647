// Notices when clients stop coming. A set-up that has broken gives no error, only an empty epoch.

import { ifPossible } from "../errors.js";
import { hasPrivateRound } from "../formats/results/summary.js";
import { type EpochSummary, epochsOf, readEpochSummary } from "./results.js";
import type { Step } from "./run.js";

function hasClients(summary: EpochSummary): boolean {
  const { revealed, hidden, unrecoverable, questions = [] } = summary;
  // A withheld round had some lines. In a private epoch, only `low` is clear of the dummies.
  if (questions.some(({ missing, clients = 0, low = clients }) => missing === "withheld" || low > 0))
    return true;
  return revealed + unrecoverable + (hasPrivateRound(summary) ? 0 : hidden) > 0;
}

/** A damaged summary is told of by whatever needs it. */
function* ifClientsIn(results: string, before: number, epoch: number): Generator<Step> {
  const summary = ifPossible(() => readEpochSummary(results, before));
  if (summary && hasClients(summary)) yield { did: "silent", epoch, before };
}

/** Tells of a result that was just written. */
export function* noticeResult(results: string, summary: EpochSummary): Generator<Step> {
  const { epoch } = summary;
  yield { did: "aggregated", epoch, summary };
  const before = hasClients(summary) ? undefined : epochsOf(results).findLast((each) => each < epoch);
  if (before !== undefined) yield* ifClientsIn(results, before, epoch);
}

/** For the latest epoch that takes no more reports, if it has none. Outside a mailbox, it then gets no result. */
export function* noticeNoReports(results: string, epoch: number): Generator<Step> {
  if (epochsOf(results).at(-1) === epoch - 1) yield* ifClientsIn(results, epoch - 1, epoch);
}
