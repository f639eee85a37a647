// The aggregation phase, in memory: group by tag, recover the key, decrypt, count, and go one layer in.
// `aggregator/` does the same for any number of reports, and tests compare the two. Only `aggregator/`
// corrects bad shares. In this file, a bad share keeps its group shut.

import { gcm } from "@noble/ciphers/aes.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { ifPossible } from "../errors.js";
import { groupBy } from "../group-by.js";
import { unlock } from "./adss.js";
import { isCanonical, MAX_DEPTH, MAX_MEASUREMENT_BYTES } from "./canonical.js";
import { X_BYTES } from "./fields.js";
import { prefixOf } from "./measurement.js";
import { innerLayer } from "./plaintext.js";
import type { Report, ReportBody } from "./report.js";
import type { Round } from "./round.js";
import { secretOf } from "./shamir.js";
import { fromUtf8, utf8Length } from "./utf8.js";

/** A measurement, or a prefix of a layered one, that at least `threshold` clients sent. Values are canonical text. */
export interface Revealed {
  readonly round: Round;
  readonly measurement: string;
  readonly count: number;
  /** From the reports that have any. Only the last layer does. */
  readonly aux: readonly string[];
}

/** What well-formed reports reveal, in no set order. */
export function reveal(reports: readonly Report[]): Revealed[] {
  const rounds = groupsOf(reports, ({ round }) => round.label);
  return rounds.flatMap((ofRound) => revealLayer(ofRound[0].round, [], ofRound));
}

/** `outer` holds the parts that the layers around these messages revealed. */
function revealLayer(round: Round, outer: readonly string[], messages: readonly ReportBody[]): Revealed[] {
  return groupsOf(messages, ({ tag }) => bytesToHex(tag)).flatMap((group) => {
    const key = recover(round, group);
    if (key === undefined) return [];
    const valid = group.flatMap((message) => decrypt(round, outer, key, message) ?? []);

    // Whoever knows r can encrypt anything under its key, so each part must reach the threshold by itself.
    return groupsOf(valid, ({ part }) => part).flatMap((ofPart) => {
      const counted = oneForEachX(ofPart);
      if (counted.length < round.threshold) return [];
      const parts = [...outer, counted[0].part];
      const measurement = prefixOf(parts, round.layers !== undefined);
      const aux = counted.flatMap((each) => each.aux ?? []);
      const inner = counted.flatMap((each) => each.inner ?? []);
      return [{ round, measurement, count: counted.length, aux }, ...revealLayer(round, parts, inner)];
    });
  });
}

/** The group's key, from `threshold` of its shares. Equal shares are one, and those that clash at an x are left out. */
function recover(round: Round, group: readonly ReportBody[]): Uint8Array | undefined {
  const distinct = groupsOf(group, ({ share }) => bytesToHex(share)).map(([{ share }]) => share);
  const shares = groupsOf(distinct, (share) => bytesToHex(xOf(share))).flatMap((atX) =>
    atX.length === 1 ? atX : [],
  );
  if (shares.length < round.threshold) return undefined;
  return unlock(round, group[0].tag, secretOf(round, shares.slice(0, round.threshold)));
}

interface Decrypted {
  readonly x: Uint8Array;
  readonly plaintext: Uint8Array;
  readonly part: string;
  readonly aux?: string | undefined;
  readonly inner?: ReportBody | undefined;
}

/** What a message says, or `undefined` if it does not decrypt to what `plaintext.ts` lays out. */
function decrypt(
  round: Round,
  outer: readonly string[],
  key: Uint8Array,
  { share, ciphertext }: ReportBody,
): Decrypted | undefined {
  const x = xOf(share);
  const plaintext = ifPossible(() => gcm(key, x, share).decrypt(ciphertext));
  if (plaintext === undefined) return undefined;

  const layered = round.layers !== undefined;
  const zero = plaintext.indexOf(0);
  const part = zero < 0 ? undefined : fromUtf8(plaintext.subarray(0, zero));
  if (part === undefined || !(layered ? isCanonical(part, MAX_DEPTH - 1) : isValue(part))) return undefined;
  if (utf8Length(prefixOf([...outer, part], layered)) > MAX_MEASUREMENT_BYTES) return undefined;

  const rest = plaintext.subarray(zero + 1);
  // A broken inner layer takes nothing from the one around it.
  if (outer.length + 1 < (round.layers ?? 1)) return { x, plaintext, part, inner: innerLayer(round, rest) };
  const aux = fromUtf8(rest.subarray(0, rest.findLastIndex((byte) => byte !== 0) + 1));
  if (aux === "") return { x, plaintext, part };
  return aux !== undefined && isValue(aux) ? { x, plaintext, part, aux } : undefined;
}

/** A replay counts once. Of several plaintexts at one x the least counts, so the order of arrival has no say. */
function oneForEachX(messages: readonly Decrypted[]): Decrypted[] {
  return groupsOf(messages, ({ x }) => bytesToHex(x)).map((rivals) =>
    rivals.reduce((least, each) => (bytesToHex(each.plaintext) < bytesToHex(least.plaintext) ? each : least)),
  );
}

const xOf = (share: Uint8Array): Uint8Array => share.subarray(0, X_BYTES);

const isValue = (text: string): boolean => text !== "null" && isCanonical(text, MAX_DEPTH);

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => string): T[][] {
  return [...groupBy(items, keyOf).values()];
}
