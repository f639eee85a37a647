import { StarError } from "../errors.js";
import { type Parameters, parametersOf } from "../protocol/parameters.js";
import { type PublicParameters, resolveEpoch } from "../protocol/public-parameters.js";
import { type Round, roundOf } from "../protocol/round.js";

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

export function starSetup(published: PublicParameters, epoch?: number | "now"): StarSetup {
  const { parameters } = liteSetup(published, epoch);
  const publicKey = published.publicKeys[parameters.epoch];
  if (publicKey === undefined) {
    const epochs = Object.keys(published.publicKeys).map(Number);
    const hint =
      parameters.epoch < published.epoch
        ? "that epoch is closed; use the current one"
        : "get a fresh star.json from the key holder";
    throw new StarError(
      "EPOCH",
      `star.json has no key for epoch ${parameters.epoch}, only for ${published.epoch} to ${Math.max(...epochs)}`,
      hint,
    );
  }
  return { parameters, round: roundOf(parameters, "star"), publicKey, test: published.test === true };
}
