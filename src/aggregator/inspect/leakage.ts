// The paper's leakage function, for one partition: what shows without opening anything.

import type { Counted } from "../../platform/spill/sorted-strings.js";
import type { Format, Scheme } from "../formats/format.js";
import { distinctShares } from "../group/shares.js";
import { type Group, scopeOf, sizeAt } from "../records/record.js";

/** From a size to how often it occurs. */
export type Histogram = Map<number, number>;

/** A report and its replays count as one, as they do in aggregation. */
export interface Leakage {
  readonly round: {
    readonly label: string;
    readonly threshold: number;
    readonly lite: boolean;
    readonly isPrivate: boolean;
    /** Brave's messages have no padding. */
    readonly padded: boolean;
  };
  duplicates: number;
  readonly groupSizes: Histogram;
  /** Of ciphertexts, by report. */
  readonly lengths: Histogram;
  /** The same for the groups below the threshold. */
  readonly hiddenLengths: Histogram;
}

const HISTOGRAMS = ["groupSizes", "lengths", "hiddenLengths"] as const;

function addTo(histogram: Histogram, size: number, times = 1): void {
  histogram.set(size, (histogram.get(size) ?? 0) + times);
}

function newLeakage(round: Leakage["round"]): Leakage {
  return { round, duplicates: 0, groupSizes: new Map(), lengths: new Map(), hiddenLengths: new Map() };
}

/** Senders choose labels, so there may be as many as reports. Packed, they sort by label and can spill. */
function pack(leakage: Leakage): string {
  const histograms = HISTOGRAMS.map((name) => [...leakage[name]]);
  return `${leakage.round.label}\0${JSON.stringify([leakage.round, leakage.duplicates, ...histograms])}`;
}

/** Adds up what the partitions found of each round. */
export function* leakagesIn(packed: Iterable<Counted>): Generator<Leakage> {
  let leakage: Leakage | undefined;
  for (const [text, copies] of packed) {
    const [round, duplicates, ...histograms]: [Leakage["round"], number, ...[number, number][][]] =
      JSON.parse(text.split("\0")[1]);
    if (leakage?.round.label !== round.label) {
      if (leakage) yield leakage;
      leakage = newLeakage(round);
    }
    leakage.duplicates += duplicates * copies;
    for (const [i, name] of HISTOGRAMS.entries())
      for (const [size, times] of histograms[i]) addTo(leakage[name], size, times * copies);
  }
  if (leakage) yield leakage;
}

function addGroup(leakage: Leakage, group: Group, scheme: Scheme): void {
  const lengths: Histogram = new Map();
  const ciphertextAt = group.head.length + scheme.field.shareBytes + (scheme.headerBytes ?? 0);
  let size = 0;
  for (const { page, at } of distinctShares(group, scheme)) {
    addTo(lengths, sizeAt(page, at) - ciphertextAt);
    size++;
  }
  addTo(leakage.groupSizes, size);
  leakage.duplicates += group.reports - size;
  for (const [length, reports] of lengths) {
    addTo(leakage.lengths, length, reports);
    if (size < scheme.threshold) addTo(leakage.hiddenLengths, length, reports);
  }
}

/** One for each run of groups that share a round. */
export function* packedLeakages(format: Format, groups: Iterable<Group>): Generator<string> {
  let leakage: Leakage | undefined;
  for (const group of groups) {
    const [{ scheme }] = format.claimsOf(scopeOf(group.head), group);
    const { label, threshold, round } = scheme;
    if (leakage?.round.label !== label) {
      if (leakage) yield pack(leakage);
      const lite = round?.mode === "lite";
      const isPrivate = round?.sampling !== undefined;
      leakage = newLeakage({ label, threshold, lite, isPrivate, padded: round !== undefined });
    }
    addGroup(leakage, group, scheme);
  }
  if (leakage) yield pack(leakage);
}
