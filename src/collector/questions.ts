// What a result says of the questions that its epoch asked. It is known without opening any report.

import type { AskedRound } from "../formats/results/summary.js";
import { clientsBehind } from "../kernels/privacy/estimate.js";
import { roundsOf, setupOf } from "../protocol/form.js";
import type { Batch } from "./remote-mailbox.js";

/** `lines` are by label. `hasKey` says whether the collector can open what is sealed to a `gateway.pub`. */
export function askedRounds(
  { forms, parameters, withheld = [] }: Batch,
  lines: ReadonlyMap<string, number>,
  hasKey: (sealed: Pick<Batch, "gateway">) => boolean,
): AskedRound[] {
  const { privacy } = parameters;
  return roundsOf(forms).map((each) => {
    const { name, question, by, places } = each;
    const { label: round } = setupOf(each, parameters).round;
    const count = lines.get(round) ?? 0;
    const asked = { round, name, question, by, places };
    if (withheld.includes(round)) return { ...asked, missing: "withheld" };
    if (count > 0 && !hasKey(each)) return { ...asked, missing: "no-key" };
    // A sender who repeats a place within its form leaves a part of a client.
    if (!privacy) return { ...asked, clients: Math.ceil(count / places) };
    const { estimate: clients, low, high } = clientsBehind(count, places, privacy);
    return { ...asked, clients, low, high };
  });
}
