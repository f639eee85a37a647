import { StarError } from "../errors.js";
import { type Parameters, parametersOf } from "./parameters.js";
import { isAheadOfClock, type PublicParameters, RETURN_TO_CLOCK, resolveEpoch } from "./public-parameters.js";
import { type Round, roundOf } from "./round.js";

/** The round that a client reports in. */
export interface Setup {
  readonly parameters: Parameters;
  readonly round: Round;
}

export interface StarSetup extends Setup {
  /** The epoch's public key, in base64url. Every proof is held against it. */
  readonly publicKey: string;
  readonly test: boolean;
}

export function liteSetup(
  source: Parameters & { period?: number },
  epoch: number | "now" = source.epoch,
): Setup {
  const parameters = { ...parametersOf(source), epoch: resolveEpoch(epoch, source.period) };
  return { parameters, round: roundOf(parameters, "lite") };
}

function adviceWithoutKey(published: PublicParameters, epoch: number): string {
  if (epoch >= published.epoch) return "get a fresh star.json from the key holder";
  if (!isAheadOfClock(published)) return "that epoch is closed; use the current one";
  return `star.json is ahead of this machine's clock; if it is right, get a fresh copy from the key holder, whose ${RETURN_TO_CLOCK}`;
}

/** For the epoch of `star.json`, which always has that epoch's key. */
export function currentSetup(published: PublicParameters): StarSetup {
  const { publicKeys, epoch, test = false } = published;
  const parameters = parametersOf(published);
  return { parameters, round: roundOf(parameters, "star"), publicKey: publicKeys[epoch], test };
}

export function starSetup(published: PublicParameters, wanted: number | "now" = published.epoch): StarSetup {
  const epoch = resolveEpoch(wanted, published.period);
  if (epoch in published.publicKeys) return currentSetup({ ...published, epoch });
  const last = Math.max(...Object.keys(published.publicKeys).map(Number));
  throw new StarError(
    "EPOCH",
    `star.json has no key for epoch ${epoch}, only for ${published.epoch} to ${last}`,
    adviceWithoutKey(published, epoch),
  );
}
