// The randomness phase of `protocol/client.ts` on libsodium, for a request of many measurements.

import { createHmac, randomBytes } from "node:crypto";
import { hardenedDigest } from "../kernels/native/openssl.js";
import { blind, evaluate, finalize, tweakKey } from "../kernels/native/poprf.js";
import { isElement, reduce } from "../kernels/native/ristretto.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import {
  badProof,
  badPublicKey,
  ID_BYTES,
  type Query,
  type RandomnessAnswer,
} from "../protocol/randomness.js";
import type { Round } from "../protocol/round.js";
import type { StarSetup } from "../protocol/setup.js";

export interface QueryInputs {
  readonly round: Round;
  readonly measurements: readonly string[];
  readonly seed: string | undefined;
  /** Counts the run's requests, so that seeded blinds differ from one to the next. */
  readonly index: number;
}

export function makeQuery({ round, measurements, seed, index }: QueryInputs): Query {
  const inputs = measurements.map((measurement) => hardenedDigest(measurement, round));
  const random = (purpose: string, bytes: Buffer): Buffer =>
    seed === undefined
      ? randomBytes(64)
      : createHmac("sha512", seed).update(`${index} ${purpose} ${round.label}`).update(bytes).digest();
  const blinds = inputs.map((input, i) => reduce(random(`blind ${i}`, input)));
  const blinded = inputs.map((input, i) => blind(input, blinds[i]));
  return {
    id: toBase64url(random("id", Buffer.concat(blinded)).subarray(0, ID_BYTES)),
    inputs: inputs.map(toBase64url),
    blinds: blinds.map(toBase64url),
    blinded: blinded.map(toBase64url),
  };
}

export interface AnsweredQuery {
  readonly query: Query;
  readonly answer: RandomnessAnswer;
}

/** Verifies the proof, and returns the randomness for each input, end to end. */
export function finishQuery({ setup, query, answer }: AnsweredQuery & { setup: StarSetup }): Uint8Array {
  const bytes = (text: string): Uint8Array => fromBase64url(text) ?? Buffer.alloc(0);
  const publicKey = bytes(setup.publicKey);
  if (!isElement(publicKey)) throw badPublicKey(setup.round);
  const evaluated = answer.evaluated.map(bytes);
  const blindings = query.inputs.map((input, i) => ({
    input: bytes(input),
    blind: bytes(query.blinds[i]),
    blinded: bytes(query.blinded[i]),
  }));
  const outputs =
    evaluated.every(isElement) &&
    finalize(publicKey, Buffer.from(setup.round.label), blindings, { evaluated, proof: bytes(answer.proof) });
  if (!outputs) throw badProof(setup.round);
  return Buffer.concat(outputs);
}

export interface OwnInputs {
  readonly secretKey: Uint8Array;
  readonly label: string;
  readonly inputs: readonly Uint8Array[];
}

/** The randomness for each input, end to end, for whoever has the key and so needs no query. */
export function evaluateInputs({ secretKey, label, inputs }: OwnInputs): Uint8Array {
  const info = Buffer.from(label);
  const tweaked = tweakKey(secretKey, info);
  return Buffer.concat(inputs.map((input) => evaluate(tweaked, info, input)));
}
