// RFC 9497, mode 2 (POPRF), with the suite ristretto255-SHA512 and one proof for a whole batch.
// Callers supply the blinds and the proof's nonce, and check elements from the wire with `isElement`.

import { hash } from "node:crypto";
import {
  add,
  type Element,
  hashToGroup,
  hashToScalar,
  invertAll,
  isScalar,
  isZero,
  multiply,
  multiplyBase,
  type Scalar,
  scalars,
} from "./ristretto.js";

const CONTEXT = "OPRFV1-\x02-ristretto255-SHA512";
const HASH_TO_GROUP = Buffer.from(`HashToGroup-${CONTEXT}`);
const HASH_TO_SCALAR = Buffer.from(`HashToScalar-${CONTEXT}`);
const SEED = Buffer.from(`Seed-${CONTEXT}`);

/**
 * Text as it is, a number in two bytes, and bytes behind their length. Do not add up the items' lengths first:
 * Node 20's optimizer then reads a number's length as if it were a string's, and the process crashes.
 */
function transcript(...items: (string | number | Uint8Array)[]): Buffer {
  const twoBytes = (value: number): Uint8Array => Uint8Array.of(value >> 8, value & 0xff);
  return Buffer.concat(
    items.flatMap((item) => {
      if (typeof item === "string") return [Buffer.from(item)];
      return typeof item === "number" ? [twoBytes(item)] : [twoBytes(item.length), item];
    }),
  );
}

function tweak(info: Uint8Array): Scalar {
  return hashToScalar(transcript("Info", info), HASH_TO_SCALAR);
}

/** §2.2.1: the weights d[i] that fold a batch into one pair of elements. */
function compositeWeights(B: Element, C: readonly Element[], D: readonly Element[]): Scalar[] {
  const seed = hash("sha512", transcript(B, SEED), "buffer");
  return C.map((_, i) => hashToScalar(transcript(seed, i, C[i], D[i], "Composite"), HASH_TO_SCALAR));
}

function weightedSum(weights: readonly Scalar[], elements: readonly Element[]): Element {
  return elements.map((element, i) => multiply(weights[i], element)).reduce((sum, term) => add(sum, term));
}

function challenge(B: Element, M: Element, Z: Element, t2: Element, t3: Element): Scalar {
  return hashToScalar(transcript(B, M, Z, t2, t3, "Challenge"), HASH_TO_SCALAR);
}

/** §2.2.1: proves that B = k·G and D[i] = k·C[i]. */
function generateProof(
  k: Scalar,
  B: Element,
  C: readonly Element[],
  D: readonly Element[],
  nonce: Scalar,
): Buffer {
  const M = weightedSum(compositeWeights(B, C, D), C);
  const c = challenge(B, M, multiply(k, M), multiplyBase(nonce), multiply(nonce, M));
  return Buffer.concat([c, scalars.subtract(nonce, scalars.multiply(c, k))]);
}

/** §2.2.2. */
function verifyProof(B: Element, C: readonly Element[], D: readonly Element[], proof: Uint8Array): boolean {
  const c = proof.subarray(0, 32);
  const s = proof.subarray(32);
  if (!isScalar(c) || !isScalar(s)) return false;
  const weights = compositeWeights(B, C, D);
  const M = weightedSum(weights, C);
  const Z = weightedSum(weights, D);
  const t2 = add(multiplyBase(s), multiply(c, B));
  const t3 = add(multiply(s, M), multiply(c, Z));
  return Buffer.compare(challenge(B, M, Z, t2, t3), c) === 0;
}

function elementOf(input: Uint8Array): Element {
  const element = hashToGroup(input, HASH_TO_GROUP);
  if (isZero(element)) throw new Error("the input hashes to the identity");
  return element;
}

function outputOf(input: Uint8Array, info: Uint8Array, unblinded: Element): Buffer {
  return hash("sha512", transcript(input, info, unblinded, "Finalize"), "buffer");
}

/** §3.3.3, Blind. The tweaked key, the same for every input, is left to `finalize`. */
export function blind(input: Uint8Array, scalar: Scalar): Element {
  return multiply(scalar, elementOf(input));
}

export interface Evaluation {
  readonly evaluated: readonly Element[];
  readonly proof: Uint8Array;
}

/** The part of BlindEvaluate that is the same for every request under one key and one `info`. It is secret. */
export interface TweakedKey {
  readonly t: Scalar;
  readonly inverse: Scalar;
  readonly element: Element;
}

export function tweakKey(secretKey: Scalar, info: Uint8Array): TweakedKey {
  const t = scalars.add(secretKey, tweak(info));
  // libsodium throws if t is zero, which is the RFC's InverseError.
  return { t, inverse: scalars.invert(t), element: multiplyBase(t) };
}

/** §3.3.3, BlindEvaluate. Two different requests under one `nonce` give the key away. */
export function blindEvaluate(key: TweakedKey, blinded: readonly Element[], nonce: Scalar): Evaluation {
  const evaluated = blinded.map((element) => multiply(key.inverse, element));
  return { evaluated, proof: generateProof(key.t, key.element, evaluated, blinded, nonce) };
}

/** What a client keeps about one input until the answer comes. */
export interface Blinding {
  readonly input: Uint8Array;
  readonly blind: Scalar;
  readonly blinded: Element;
}

/** §3.3.3, Finalize: 64 bytes for each input, or `undefined` if the proof does not fit `publicKey`. */
export function finalize(
  publicKey: Element,
  info: Uint8Array,
  blindings: readonly Blinding[],
  { evaluated, proof }: Evaluation,
): Buffer[] | undefined {
  const tweakedKey = add(multiplyBase(tweak(info)), publicKey);
  const blinded = blindings.map((each) => each.blinded);
  if (isZero(tweakedKey) || !verifyProof(tweakedKey, evaluated, blinded, proof)) return undefined;
  return invertAll(blindings.map((each) => each.blind)).map((inverse, i) =>
    outputOf(blindings[i].input, info, multiply(inverse, evaluated[i])),
  );
}

/** §3.3.3, Evaluate: the output of `finalize` for one who has both the key and the input, in one multiplication. */
export function evaluate(key: TweakedKey, info: Uint8Array, input: Uint8Array): Buffer {
  return outputOf(input, info, multiply(key.inverse, elementOf(input)));
}
