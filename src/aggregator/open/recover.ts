// Finds a group's key, through bad shares if need be.

import { createCipheriv, createHash } from "node:crypto";
import {
  decode,
  interpolate,
  interpolateWithEach,
  interpolateWithoutEach,
} from "../../kernels/field/kernel.js";
import type { Decrypter, Format, Scheme } from "../formats/format.js";
import { type Census, copyShare, distinctShares, firstShares, takeCensus } from "../group/shares.js";
import { checkThreshold, type Job } from "../job.js";
import type { Outcome } from "../ledger.js";
import { type Group, tagOf } from "../records/record.js";

export interface Recovering {
  readonly job: Job;
  readonly format: Format;
}

interface Recovery extends Pick<Outcome, "scheme" | "minCount"> {
  readonly search: KeySearch;
}

type KeySearch =
  | { readonly kind: "found"; readonly decrypter: Decrypter }
  | { readonly kind: "hidden" | "unrecoverable"; readonly census: Census };

/** Work grows with the square of the shares. For so many, it is well under a second. */
const FEW_SHARES = 2048;

/** The most shares that a group is decoded from, so that hostile reports cost bounded work. */
const shareLimit = (threshold: number): number => Math.max(4 * threshold, FEW_SHARES);

/** Up to this threshold, even a group of bad shares is soon dealt with. */
const LOW_THRESHOLD = 1024;
const PAIR_OF_SHARES_MS = 2e-5;

/** What high thresholds can add to the cost of opening so many reports, if bad shares have to be corrected. */
export function recoveryMs(reports: number, threshold: number): number {
  return threshold <= LOW_THRESHOLD
    ? 0
    : reports * Math.min(reports, shareLimit(threshold)) * PAIR_OF_SHARES_MS;
}

/**
 * The first `count` lone shares of a shuffle that is keyed with a hash of them all, so that neither a
 * sender nor the input's order chooses the sample. Fisher–Yates, remembering only the places it touches.
 */
function sample(group: Group, scheme: Scheme, lone: number, count: number): Buffer {
  const { field } = scheme;
  const hash = createHash("sha256");
  const bytes = Buffer.allocUnsafe(field.shareBytes);
  for (const share of distinctShares(group, scheme)) {
    copyShare(group, scheme, share, bytes);
    if (!share.clashes) hash.update(bytes);
  }
  const random = createCipheriv("aes-256-ctr", hash.digest(), Buffer.alloc(16)).update(
    Buffer.alloc(6 * count),
  );

  const moved = new Map<number, number>();
  const rankOf = new Map<number, number>();
  for (let rank = 0; rank < count; rank++) {
    const pick = rank + (random.readUIntLE(6 * rank, 6) % (lone - rank));
    rankOf.set(moved.get(pick) ?? pick, rank);
    moved.set(pick, moved.get(rank) ?? rank);
  }

  const shares = Buffer.allocUnsafe(count * field.shareBytes);
  let index = 0;
  for (const share of distinctShares(group, scheme)) {
    const rank = share.clashes ? undefined : rankOf.get(index++);
    if (rank !== undefined) copyShare(group, scheme, share, shares, rank);
  }
  return shares;
}

/** Candidates for the secret, cheapest first, when the first shares did not give it. */
function* corrections(group: Group, scheme: Scheme, { lone }: Census): Generator<Uint8Array> {
  const { field, threshold } = scheme;
  const limit = shareLimit(threshold);
  if (lone > threshold + 1) {
    const count = Math.min(lone, limit);
    const shares = sample(group, scheme, lone, count);
    // Work grows with the square of the shares used. These steps mend about 10%, 20% and 32% of bad shares.
    for (let surplus = Math.max(threshold / 4, 16), used = 0; used < count; surplus *= 2.7) {
      used = Math.min(threshold + Math.ceil(surplus), count);
      yield decode(field, shares.subarray(0, used * field.shareBytes), threshold);
    }
    return;
  }
  const shares = firstShares(group, scheme, false, lone);
  if (lone === threshold + 1) yield* interpolateWithoutEach(field, shares);
  if (lone === threshold) yield interpolate(field, shares);
  if (lone === threshold - 1)
    yield* interpolateWithEach(field, shares, firstShares(group, scheme, true, limit));
}

/** `threshold` shares give the key, but a group with fewer than `minCount` distinct x is left hidden. */
function findKey(group: Group, scheme: Scheme, minCount: number, parts: readonly string[]): KeySearch {
  const { field, threshold } = scheme;
  const unlock = (secret: Uint8Array): Decrypter | undefined =>
    scheme.unlock(tagOf(group.head), secret, parts);
  if (group.reports >= minCount) {
    // An honest group needs no more than this: no census, no hashing and one interpolation.
    const shares = firstShares(group, scheme, false, minCount);
    const enough = shares.length === minCount * field.shareBytes;
    const decrypter = enough && unlock(interpolate(field, shares.subarray(0, threshold * field.shareBytes)));
    if (decrypter) return { kind: "found", decrypter };
  }
  const census = takeCensus(group, scheme);
  if (census.distinctX < minCount) return { kind: "hidden", census };
  for (const secret of corrections(group, scheme, census)) {
    const decrypter = unlock(secret);
    if (decrypter) return { kind: "found", decrypter };
  }
  return { kind: "unrecoverable", census };
}

/** Goes by the first claim that opens. Its key then reads the whole group, whatever the other reports claim. */
export function recover(
  { job, format }: Recovering,
  group: Group,
  scope: string,
  parts: readonly string[],
  mayOpen: boolean,
): Recovery {
  const raisedTo = job.lowestThreshold === undefined ? job.threshold : undefined;
  let first: Recovery | undefined;
  // A claim is what reports say of their sharing, such as its threshold. Only Brave's groups can have several.
  for (const { scheme, members } of format.claimsOf(scope, group)) {
    const minCount = raisedTo ?? scheme.threshold;
    // The scan sees only the outermost threshold. An inner one that it would reject is not decoded either.
    const mayDecode = mayOpen && !checkThreshold(job, scheme.threshold);
    let search: KeySearch = mayDecode
      ? findKey(members, scheme, minCount, parts)
      : { kind: "hidden", census: takeCensus(members, scheme) };
    if (search.kind === "found") return { scheme, minCount, search };
    if (!first && members !== group) search = { ...search, census: takeCensus(group, scheme) };
    first ??= { scheme, minCount, search };
  }
  return first as Recovery;
}
