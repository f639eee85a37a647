import { StarError } from "../errors.js";
import { type ClosedEpochs, closedIn } from "./closed-epochs.js";
import { formatVersion, type Parameters, parametersOf } from "./parameters.js";
import type { Round } from "./round.js";
import { VersionedFile } from "./versioned-file.js";

/** The content of `star.json`. */
export interface PublicParameters extends Parameters, ClosedEpochs {
  /** From epoch number to public key, in base64url. */
  readonly publicKeys: Readonly<Record<string, string>>;
  /** The keys come from a test seed, and protect nothing. */
  readonly test?: true;
  /** The length of an epoch in seconds, if epochs follow the clock. */
  readonly period?: number;
}

const fileOf = (text: string, name: string): VersionedFile =>
  new VersionedFile(text, name, "get a fresh copy from the key holder");

const openPartOf = (file: VersionedFile): PublicParameters => ({
  ...file.parameters(),
  ...file.period(),
  ...(file.members.test === true && { test: true }),
  publicKeys: file.byEpoch("publicKeys"),
});

/** Checks the text of `star.json`. `name` is what errors call it. */
export function parseParameters(text: string, name = "star.json"): PublicParameters {
  const file = fileOf(text, name);
  return { ...openPartOf(file), ...closedIn(file) };
}

/** Without the closed epochs, for which a client has no use. */
export const parseOpenParameters = (text: string, name = "star.json"): PublicParameters =>
  openPartOf(fileOf(text, name));

export function formatParameters(published: PublicParameters): string {
  const { period, test, publicKeys, closed } = published;
  const members = {
    version: formatVersion(published),
    ...parametersOf(published),
    period,
    test,
    publicKeys,
    closed,
  };
  return `${JSON.stringify(members, null, 2)}\n`;
}

/** An epoch given by number, or as `now`: Unix time divided by the period. */
export function resolveEpoch(epoch: number | "now", period: number | undefined): number {
  if (epoch !== "now") return epoch;
  if (period === undefined) {
    throw new StarError(
      "EPOCH",
      '"now" has no meaning here: these keys have no period',
      "give an epoch number, or make keys that follow the clock with star keygen --period 1d",
    );
  }
  return Math.floor(Date.now() / 1000 / period);
}

/** How long ago the epoch should have closed. Negative while its time lasts. */
export function secondsOverdue(epoch: number, period: number): number {
  return Date.now() / 1000 - (epoch + 1) * period;
}

/** The way out for keys that are ahead of the clock, for every message that meets them. */
export const RETURN_TO_CLOCK =
  "star rotate --to now --force returns to the clock with fresh seeds; a mailbox reopens no epoch, so with one, wait for the clock unless it is far behind";

/** Whether the keys have closed the epoch that this machine's clock is in. */
export function isAheadOfClock({ epoch, period }: { epoch: number; period?: number | undefined }): boolean {
  return period !== undefined && epoch > resolveEpoch("now", period);
}

/** Whether `star.json` shows the round's key as deleted. It says nothing about another collection. */
export function isClosed(round: Pick<Round, "collection" | "epoch">, published: PublicParameters): boolean {
  return round.collection === published.collection && round.epoch < published.epoch;
}

/** Whether `star.json` shows that the round's key still exists. STARLite has none. */
export function isOpen(round: Round, published: PublicParameters): boolean {
  return round.mode === "star" && round.collection === published.collection && round.epoch >= published.epoch;
}

/** A seed makes blinds and nonces predictable, which only keys that protect nothing can afford. */
export function requireTestKeys(seed: string | undefined, test: boolean | undefined): void {
  if (seed === undefined || test) return;
  throw new StarError(
    "USAGE",
    "--seed works only with test keys, and these are real ones",
    "leave --seed out, or make test keys in another folder with star keygen --seed",
  );
}
