// Within a group, shares that agree in x and y are one share, and those that agree in x alone clash.

import type { Scheme } from "../formats/format.js";
import { type Group, sameBytes, sizeAt } from "../records/record.js";

export interface DistinctShare {
  /** Where the first record that has this share starts. */
  readonly page: Buffer;
  readonly at: number;
  readonly clashes: boolean;
  /** No earlier share has this x. */
  readonly newX: boolean;
}

export interface Census {
  readonly distinctShares: number;
  readonly distinctX: number;
  /** The shares that clash with none. */
  readonly lone: number;
}

/** In order of their bytes, which neither the input's order nor a replay can change. */
export function* distinctShares(group: Group, { field, xBytes }: Scheme): Generator<DistinctShare> {
  const { shareBytes } = field;
  const share = group.head.length;
  let held: Buffer | undefined;
  let heldAt = 0;
  let newX = true;
  for (const page of group.pages()) {
    for (let at = 0; at < page.length; at += sizeAt(page, at)) {
      if (held !== undefined) {
        const sameX = sameBytes(held, heldAt + share, page, at + share, xBytes);
        if (sameX && sameBytes(held, heldAt + share, page, at + share, shareBytes)) continue;
        yield { page: held, at: heldAt, clashes: sameX || !newX, newX };
        newX = !sameX;
      }
      held = page;
      heldAt = at;
    }
  }
  if (held !== undefined) yield { page: held, at: heldAt, clashes: !newX, newX };
}

/** Puts a share of the group at `index` among `shares`. On so few bytes, a loop beats `Buffer.copy`. */
export function copyShare(
  group: Group,
  { field }: Scheme,
  { page, at }: DistinctShare,
  shares: Buffer,
  index = 0,
): void {
  const { shareBytes } = field;
  const from = at + group.head.length;
  for (let i = 0; i < shareBytes; i++) shares[index * shareBytes + i] = page[from + i];
}

export function takeCensus(group: Group, scheme: Scheme): Census {
  if (group.reports === 1) return { distinctShares: 1, distinctX: 1, lone: 1 };
  const census = { distinctShares: 0, distinctX: 0, lone: 0 };
  for (const { clashes, newX } of distinctShares(group, scheme)) {
    census.distinctShares++;
    if (newX) census.distinctX++;
    if (!clashes) census.lone++;
  }
  return census;
}

/** Up to `count` of the shares that clash, or of those that do not, end to end. */
export function firstShares(group: Group, scheme: Scheme, clashing: boolean, count: number): Buffer {
  const { shareBytes } = scheme.field;
  const shares = Buffer.allocUnsafe(Math.min(count, group.reports) * shareBytes);
  let found = 0;
  for (const share of distinctShares(group, scheme)) {
    if (found === count) break;
    if (share.clashes === clashing) copyShare(group, scheme, share, shares, found++);
  }
  return shares.subarray(0, found * shareBytes);
}
