// The server's heavy work, for a thread pool.

import { createHmac, randomBytes } from "node:crypto";
import { fromBase64urlPooled } from "../formats/reports/report-lines.js";
import { blindEvaluate, type TweakedKey, tweakKey } from "../kernels/native/poprf.js";
import { isElement, reduce } from "../kernels/native/ristretto.js";
import { toBase64url } from "../protocol/base64url.js";
import type { RandomnessRefusal, RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { refuse } from "./request.js";

interface EvaluateTask {
  readonly request: RandomnessRequest;
  readonly secretKey: Uint8Array;
  readonly seed: string | undefined;
}

interface GroupTask extends Omit<EvaluateTask, "request"> {
  readonly requests: readonly RandomnessRequest[];
  /** The key as the requests' one round tweaks it, if the caller has kept that. */
  readonly tweaked?: TweakedKey | undefined;
  /** They have passed `checkElements`. */
  readonly checked: boolean;
}

const NONCE_BYTES = 64;

/** A seeded nonce depends on the key and the whole request: one nonce in two proofs gives the key away. */
function seededNonce({ request, secretKey, seed }: EvaluateTask): Buffer {
  return createHmac("sha512", secretKey)
    .update(JSON.stringify([seed, request.round, request.blinded]))
    .digest();
}

const elementsOf = ({ blinded }: RandomnessRequest): Uint8Array[] =>
  blinded.map((text) => fromBase64urlPooled(text) ?? Buffer.alloc(0));

/** The refusal that `evaluate` would give, at a small part of its cost. */
export function checkElements(request: RandomnessRequest): RandomnessRefusal | undefined {
  const bad = elementsOf(request).findIndex((element) => !isElement(element));
  if (bad < 0) return undefined;
  return refuse(
    request,
    "bad-request",
    `blinded[${bad}] must be a ristretto255 point in base64url, and not the identity`,
  );
}

export function evaluateEach(task: GroupTask): RandomnessResponse[] {
  const { requests, checked, secretKey, seed } = task;
  const tweaked = task.tweaked ?? tweakKey(secretKey, Buffer.from(requests[0].round));
  const random = randomBytes(NONCE_BYTES * requests.length);
  return requests.map((request, index) => {
    const refusal = checked ? undefined : checkElements(request);
    if (refusal) return refusal;
    const nonce =
      seed === undefined
        ? random.subarray(NONCE_BYTES * index, NONCE_BYTES * (index + 1))
        : seededNonce({ request, secretKey, seed });
    const { evaluated, proof } = blindEvaluate(tweaked, elementsOf(request), reduce(nonce));
    const { round, id } = request;
    return {
      round,
      evaluated: evaluated.map(toBase64url),
      proof: toBase64url(proof),
      ...(id !== undefined && { id }),
    };
  });
}

export function evaluate({ request, ...keys }: EvaluateTask): RandomnessResponse {
  return evaluateEach({ ...keys, requests: [request], checked: false })[0];
}
