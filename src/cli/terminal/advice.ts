// What a choice of parameters means for the guarantee, and for the clients that are already shipped.

import { findRefusal } from "../../client/policy.js";
import { findShortfall } from "../../kernels/privacy/accountant.js";
import type { Parameters } from "../../protocol/parameters.js";
import { expectedDummies, type Privacy } from "../../protocol/privacy.js";
import { grouped, plural } from "../../words.js";
import { note, warn } from "./messages.js";

/** At these, one client can make a result 20 times as likely, or the bound fails for one client in 100,000. */
const WEAKEST = { epsilon: 3, delta: 1e-5 } as const;

export function adviseOnGuarantee({ epsilon = 0, delta = 0 }: Partial<Privacy> = {}): void {
  if (epsilon > WEAKEST.epsilon)
    note(
      `warning: epsilon ${epsilon} is weak: one client can make a result ${grouped(Math.round(Math.exp(epsilon)))} times as likely; choose ${WEAKEST.epsilon} or less`,
    );
  if (delta > WEAKEST.delta)
    note(
      `warning: delta ${delta} is weak: one client in ${grouped(Math.round(1 / delta))} may be exposed; choose ${WEAKEST.delta.toExponential()} or less, and well below 1 divided by the number of clients`,
    );
}

export function adviseOnPrivacy({ privacy }: Parameters): void {
  if (!privacy) return;
  note(
    `the round is private: a report is sent with probability ${privacy.rate}; each epoch needs about ${plural(expectedDummies(privacy), "dummy report")}, which a mailbox adds by itself; without a mailbox, star dummies prints them`,
  );
  adviseOnGuarantee(privacy);
}

export const SHORTFALL_HINT = "it may have been edited, so get a fresh copy from the key holder";

export function warnOfShortfall(name: string, parameters: Parameters): void {
  const shortfall = findShortfall(parameters);
  if (shortfall) warn(`${name} ${shortfall}; ${SHORTFALL_HINT}`);
}

/**
 * The shipped configs are not known here. But the client's rule is transitive, so a config that accepted `old`
 * refuses `next` only if a config of `old` itself does.
 */
export function warnOfRefusal(old: Parameters, next: Parameters): void {
  const why = findRefusal(next, old);
  if (why)
    warn(
      `clients whose config has the earlier parameters of ${old.collection} will stop with POLICY, since the new star.json ${why}; ship a config made from it, or undo the change`,
    );
  else if (next.auxBytes < old.auxBytes)
    note(`clients will drop each value whose aux has more than ${plural(next.auxBytes, "byte")}`);
}
