// A client's steps for one report. `encoder/` does the same for many at once, and tests hold it to these.
//
//   randomness phase   const query = blind(setup, measurement);
//                      const response = await askTheServer(requestOf(setup.round, query));
//                      const randomness = finalize(setup, query, response);
//   or, in STARLite    const randomness = liteRandomness(setup, measurement);
//
//   message phase      const report = makeReport(setup, measurement, randomness);
//   sampling           if (isSent(setup)) keep the report, to send it once the epoch is closed

import { gcm } from "@noble/ciphers/aes.js";
import { ristretto255, ristretto255_oprf } from "@noble/curves/ed25519.js";
import { hmac } from "@noble/hashes/hmac.js";
import { pbkdf2 } from "@noble/hashes/pbkdf2.js";
import { scrypt } from "@noble/hashes/scrypt.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes, randomBytes } from "@noble/hashes/utils.js";
import { ifPossible, StarError } from "../errors.js";
import { plural } from "../words.js";
import { deriveSharing } from "./adss.js";
import { fromBase64url, toBase64url } from "./base64url.js";
import { X_BYTES } from "./fields.js";
import { excessOf, type Measurement, prefixesOf, privateMisfit } from "./measurement.js";
import { scryptCost } from "./parameters.js";
import { lastPlaintext, outerPlaintext } from "./plaintext.js";
import { COIN_BYTES, isSampled } from "./privacy.js";
import { badProof, badPublicKey, checkAnswer, ID_BYTES, type Query } from "./randomness.js";
import { formatReport, type ReportBody } from "./report.js";
import type { Round } from "./round.js";
import type { Setup, StarSetup } from "./setup.js";
import { shareAt } from "./shamir.js";
import { toUtf8 } from "./utf8.js";

// The randomness phase. Clients with equal measurements get equal randomness r, and the server sees neither.

/** The hash of each layer's measurement, made slow to guess if the round asks for that. */
function digests({ harden, label, layers }: Round, measurement: Measurement): Uint8Array[] {
  const [kind, cost] = harden.split(":");
  return prefixesOf(measurement, layers !== undefined).map((prefix) => {
    const digest = sha256(toUtf8(prefix));
    if (kind === "pbkdf2") return pbkdf2(sha256, digest, label, { c: Number(cost), dkLen: 32 });
    return kind === "scrypt" ? scrypt(digest, label, { ...scryptCost(Number(cost)), dkLen: 32 }) : digest;
  });
}

/** For a process that makes one form. The library's default table of the base point takes longer to build than it saves. */
export function useSmallTable(): void {
  ristretto255.Point.BASE.precompute(3);
}

type Poprf = ReturnType<typeof ristretto255_oprf.poprf>;

/** Each takes a multiplication to make, and all the places of a form share one. */
const poprfs = /* @__PURE__ */ new WeakMap<Round, Poprf>();

/** RFC 9497's POPRF. The round's label is its public input, so no two rounds share any randomness. */
function poprfOf(round: Round): Poprf {
  const poprf = poprfs.get(round) ?? ristretto255_oprf.poprf(toUtf8(round.label));
  poprfs.set(round, poprf);
  return poprf;
}

/** What is not base64url becomes bytes that the POPRF refuses. */
const bytesOf = (text: string): Uint8Array => fromBase64url(text) ?? new Uint8Array();

/** Plain JSON, which can be stored until the response comes. It is as secret as the measurement. */
export interface PendingQuery extends Query {
  /** The epoch's public key, bound to the round. The proof is held against it. */
  readonly tweakedKey: string;
}

/** Blinds the measurement, or all the prefixes of a layered one, for one request. */
export function blind({ round, publicKey }: StarSetup, measurement: Measurement): PendingQuery {
  const poprf = poprfOf(round);
  const inputs = digests(round, measurement);
  const blindings = ifPossible(() => inputs.map((input) => poprf.blind(input, bytesOf(publicKey))));
  if (!blindings) throw badPublicKey(round);
  return {
    id: toBase64url(randomBytes(ID_BYTES)),
    inputs: inputs.map(toBase64url),
    blinds: blindings.map((each) => toBase64url(each.blind)),
    blinded: blindings.map((each) => toBase64url(each.blinded)),
    tweakedKey: toBase64url(blindings[0].tweakedKey),
  };
}

/** Verifies that the server used the published key, and unblinds its parsed response into r for each layer. */
export function finalize({ round }: StarSetup, query: PendingQuery, response: unknown): Uint8Array[] {
  const { evaluated, proof } = checkAnswer(response, query, round);
  const items = evaluated.map((element, i) => ({
    input: bytesOf(query.inputs[i]),
    blind: bytesOf(query.blinds[i]),
    blinded: bytesOf(query.blinded[i]),
    evaluated: bytesOf(element),
  }));
  const poprf = poprfOf(round);
  const randomness = ifPossible(() => poprf.finalizeBatch(items, bytesOf(proof), bytesOf(query.tweakedKey)));
  if (!randomness) throw badProof(round);
  return randomness;
}

/** STARLite has no server: r follows from the measurement alone, so whoever guesses that has r too. */
export function liteRandomness({ round }: Setup, measurement: Measurement): Uint8Array[] {
  return digests(round, measurement);
}

// The message phase. From r come a key, a share of that key, and the tag by which the shares find each other.

/** Picks where a layer's share is taken. x is also the nonce, so it must differ wherever the plaintext does. */
export type ChooseX = (r: Uint8Array, plaintext: Uint8Array) => Uint8Array;

const randomX: ChooseX = () => randomBytes(X_BYTES);

/** The x of report number `index` in a run that repeats. Outside tests, `seed` must be secret and random. */
export function seededX(seed: string, index: number): ChooseX {
  return (r, plaintext) =>
    hmac(sha256, r, concatBytes(toUtf8(`${seed}\0${index}\0`), plaintext)).subarray(0, X_BYTES);
}

/** `randomness` holds r for each layer, outermost first. */
export function makeBody(
  { round, parameters }: Setup,
  { parts, aux }: Measurement,
  randomness: readonly Uint8Array[],
  chooseX: ChooseX = randomX,
): ReportBody {
  const { layers = 1, auxBytes } = parameters;
  if (parts.length !== layers || randomness.length !== layers) {
    throw new RangeError(`the round has ${plural(layers, "layer")}, and each needs one part and one r`);
  }
  const misfit = privateMisfit({ parts, aux }, parameters);
  if (misfit) throw misfit;
  const excess = excessOf({ parts, aux }, parameters);
  if (excess.aux) {
    const message = `the aux has ${plural(excess.aux, "byte")}, and the round allows ${auxBytes}`;
    throw new StarError("BAD_INPUT", message, "shorten it, or leave it out");
  }

  function message(layer: number): ReportBody {
    const r = randomness[layer];
    const sharing = deriveSharing(round, r);
    // The last layer, which in a flat round is the only one, carries the aux. Any other carries the next.
    const plaintext =
      layer === layers - 1
        ? lastPlaintext(parts[layer], aux, parameters)
        : outerPlaintext(parts[layer], message(layer + 1), parameters);
    const x = chooseX(r, plaintext);
    const share = shareAt(round, sharing, x);
    const ciphertext = gcm(sharing.key, x, share).encrypt(plaintext);
    return { tag: sharing.tag, share, ciphertext };
  }

  return message(0);
}

/** One report, as a line of JSON without its newline. */
export function makeReport(
  setup: Setup,
  measurement: Measurement,
  randomness: readonly Uint8Array[],
  chooseX?: ChooseX,
): string {
  return formatReport(setup.round.label, makeBody(setup, measurement, randomness, chooseX));
}

// Sampling. It comes last, so that the randomness server sees the same whatever the coin.

/** Whether a report is sent, as all are unless the round is private. Ask once: a second draw raises the rate. */
export function isSent({ round }: Setup, coin: Uint8Array = randomBytes(COIN_BYTES)): boolean {
  return round.sampling === undefined || isSampled(round.sampling.rate, coin);
}

/**
 * The coin of measurement number `index`, from 0 and sampled or not, in a run that repeats:
 *
 *   coin = the first 6 bytes of HMAC-SHA256(key = seed, "coin" ‖ 0x00 ‖ label ‖ 0x00 ‖ index in decimal)
 *
 * Its key is the seed, where that of `seededX` is r, so a published x tells nothing of any coin.
 */
export function seededCoin(seed: string, { label }: Round, index: number): Uint8Array {
  return hmac(sha256, toUtf8(seed), toUtf8(`coin\0${label}\0${index}`)).subarray(0, COIN_BYTES);
}
