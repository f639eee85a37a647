// The server's heavy work, for a thread pool.

import { createHmac, randomBytes } from "node:crypto";
import { blindEvaluate } from "../native/poprf.js";
import { isElement, reduce } from "../native/ristretto.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import type { RandomnessRefusal, RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { refuse } from "./request.js";

interface EvaluateTask {
  readonly request: RandomnessRequest;
  readonly secretKey: Uint8Array;
  readonly seed: string | undefined;
}

/** A seeded nonce depends on the key and the whole request: one nonce in two proofs gives the key away. */
function nonceBytes({ request, secretKey, seed }: EvaluateTask): Buffer {
  if (seed === undefined) return randomBytes(64);
  return createHmac("sha512", secretKey)
    .update(JSON.stringify([seed, request.round, request.blinded]))
    .digest();
}

function elementsOf(request: RandomnessRequest): Uint8Array[] | RandomnessRefusal {
  const blinded = request.blinded.map((text) => fromBase64url(text) ?? Buffer.alloc(0));
  const bad = blinded.findIndex((element) => !isElement(element));
  if (bad >= 0) {
    return refuse(
      request,
      "bad-request",
      `blinded[${bad}] must be a ristretto255 point in base64url, and not the identity`,
    );
  }
  return blinded;
}

/** The refusal that `evaluate` would give, at a small part of its cost. */
export function checkElements(request: RandomnessRequest): RandomnessRefusal | undefined {
  const blinded = elementsOf(request);
  return "error" in blinded ? blinded : undefined;
}

export function evaluate(task: EvaluateTask): RandomnessResponse {
  const { request, secretKey } = task;
  const { round, id } = request;
  const blinded = elementsOf(request);
  if ("error" in blinded) return blinded;
  const { evaluated, proof } = blindEvaluate(
    secretKey,
    Buffer.from(round),
    blinded,
    reduce(nonceBytes(task)),
  );
  return {
    round,
    evaluated: evaluated.map(toBase64url),
    proof: toBase64url(proof),
    ...(id !== undefined && { id }),
  };
}
