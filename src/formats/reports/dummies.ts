// Dummy groups, which hide how many real groups of each size stay below the threshold.

import { StarError } from "../../errors.js";
import { poisson, type RandomBytes } from "../../kernels/privacy/poisson.js";
import { closedParameters } from "../../protocol/closed-epochs.js";
import type { Parameters } from "../../protocol/parameters.js";
import type { Privacy } from "../../protocol/privacy.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import type { Setup } from "../../protocol/setup.js";
import { makeReports } from "./make-reports.js";

const SECRET_BYTES = 32;
/** No measurement is empty, so a dummy would not count even if it were decrypted. */
const NOTHING = "";

/** The size of each dummy group: Poisson(λ / s) groups of every size s up to m. */
export function* dummyGroupSizes(
  { dummySizes, dummyWeight }: Privacy,
  random: RandomBytes,
): Generator<number> {
  // Calibration gives whole tenths. Any other weight goes up, which only adds cover.
  const nearest = Math.round(dummyWeight * 10);
  const tenths = nearest / 10 < dummyWeight ? nearest + 1 : nearest;
  for (let size = 1; size <= dummySizes; size++)
    for (let groups = poisson(tenths, 10 * size, random); groups > 0; groups--) yield size;
}

/** A round's dummy reports, as lines without their newlines. They come group by group, so shuffle them. */
export function* drawDummies(setup: Setup, random: RandomBytes): Generator<string> {
  const { privacy } = setup.parameters;
  if (!privacy) throw new TypeError("only a private round has dummies");
  const secret = (): string => Buffer.from(random(SECRET_BYTES)).toString("latin1");
  for (const size of dummyGroupSizes(privacy, random)) {
    const group = { count: size, parts: [NOTHING], choices: new Uint32Array(size), aux: [], firstIndex: 0 };
    const { bytes } = makeReports({ setup, ...group, randomness: [secret()], seed: secret() }, new Map());
    yield* Buffer.from(bytes).toString("latin1").trimEnd().split("\n");
  }
}

/**
 * The private parameters that a closed epoch had, by default the one that closed last. There is more than one
 * set only if the keys went back to the clock, and so opened the epoch again.
 */
export function parametersToCover(published: PublicParameters, wanted: number | undefined): Parameters[] {
  const { closed = [] } = published;
  if (!published.privacy && closed.length === 0) {
    throw new StarError(
      "EPOCH",
      "star.json has no private round, and only those have dummies",
      "star rotate --epsilon E --delta D makes the next epoch private",
    );
  }
  const epoch = wanted ?? closed.at(-1)?.last;
  if (epoch === undefined || epoch >= published.epoch) {
    throw new StarError(
      "EPOCH",
      epoch === undefined
        ? "star.json shows no private epoch as closed"
        : `star.json does not show epoch ${epoch} as closed`,
      "dummies go with an epoch's reports, once it has closed: run star rotate, or get a fresh star.json",
    );
  }
  const found = closedParameters(published, epoch);
  if (found.length > 0) return found;
  throw new StarError(
    "EPOCH",
    closed.some(({ first, last }) => first <= epoch && epoch <= last)
      ? `epoch ${epoch} was not private, so it has no dummies`
      : `star.json has no private parameters for epoch ${epoch}: it was not private, never open, or too many changes ago`,
    'give --epoch one of the private epochs that star status lists under "closed"',
  );
}
