// The lines between a client and the randomness server, and what a client checks of them.

import { StarError } from "../errors.js";
import { fromBase64url } from "./base64url.js";
import { isObject } from "./json.js";
import { RETURN_TO_CLOCK } from "./public-parameters.js";
import type { Round } from "./round.js";

export const MAX_ELEMENTS = 1024;
export const MAX_ID_LENGTH = 64;

/** The random bytes in the `id` that a client gives its request. */
export const ID_BYTES = 12;

export const REFUSALS = [
  "bad-request",
  "wrong-round",
  "epoch-closed",
  "epoch-not-open",
  "rate-limited",
] as const;

/** Asks for 1 to 1,024 blinded elements to be evaluated. Bytes are in base64url. */
export interface RandomnessRequest {
  readonly round: string;
  readonly blinded: readonly string[];
  /** Random; the response repeats it. */
  readonly id?: string;
}

export interface RandomnessAnswer {
  readonly round: string;
  readonly evaluated: readonly string[];
  readonly proof: string;
  readonly id?: string;
}

export interface RandomnessRefusal {
  readonly error: (typeof REFUSALS)[number];
  readonly message: string;
  readonly id?: string;
}

export type RandomnessResponse = RandomnessAnswer | RandomnessRefusal;

/** What a client keeps about a request until the answer comes, in base64url. Only `id` and `blinded` are sent. */
export interface Query {
  readonly id: string;
  readonly inputs: readonly string[];
  readonly blinds: readonly string[];
  readonly blinded: readonly string[];
}

export function requestOf(round: Round, { blinded, id }: Query): RandomnessRequest {
  return { round: round.label, blinded, id };
}

function adviceOn(code: RandomnessRefusal["error"]): string {
  return {
    "bad-request": "the request was changed on its way; check what carries it",
    "wrong-round": "the server has other parameters; get a fresh star.json from the key holder",
    "epoch-closed": `the keys were rotated; start again with a fresh star.json, or with --epoch now; if that epoch is closed too, the key holder's ${RETURN_TO_CLOCK}`,
    "epoch-not-open":
      "wait until the key holder has rotated to that epoch, or get a fresh star.json if yours is ahead of the clock",
    "rate-limited":
      "the quota for this epoch is spent; send fewer distinct measurements, or wait for the next epoch",
  }[code];
}

export function refused({ label }: Round, code: RandomnessRefusal["error"], place: string): StarError {
  return new StarError(
    "REFUSED",
    `the randomness server refused round ${label}: ${code} (${place})`,
    adviceOn(code),
  );
}

const malformed = (place: string, why: string): StarError =>
  new StarError(
    "BAD_RESPONSE",
    `${place} ${why}`,
    "the randomness source must answer each request as star eval does",
  );

const RESPONSE = "the randomness server's response";

/** Checks all of an answer but its proof. `place` names it. */
export function checkAnswer(
  response: unknown,
  query: Query,
  { label }: Round,
  place = RESPONSE,
): RandomnessAnswer {
  if (!isObject(response)) throw malformed(place, "is not a JSON object");
  const { round, evaluated, proof } = response;
  if (!Array.isArray(evaluated) || fromBase64url(proof, 64) === undefined)
    throw malformed(place, 'is not a randomness response: it lacks "evaluated" or a 64-byte "proof"');
  if (round !== label) throw malformed(place, `is not for round ${label}`);
  if (evaluated.length !== query.blinded.length)
    throw malformed(place, `has ${evaluated.length} elements for a request of ${query.blinded.length}`);
  return { round: label, evaluated, proof: proof as string };
}

/** For a source whose responses may be refusals, or be out of order. The server's own words are never passed on. */
export function checkResponse(
  response: unknown,
  query: Query,
  round: Round,
  place = RESPONSE,
): RandomnessAnswer {
  const { id = query.id, error } = isObject(response) ? response : {};
  if (id !== query.id) {
    throw new StarError(
      "BAD_RESPONSE",
      `${place} answers another request: a response is missing or out of order, or it comes from another run`,
      "pass all of this run's requests through star eval, and keep the responses in order",
    );
  }
  if (error === undefined) return checkAnswer(response, query, round, place);
  const code = REFUSALS.find((known) => known === error);
  throw code ? refused(round, code, place) : malformed(place, "is an error of an unknown kind");
}

export function badPublicKey({ epoch }: Round): StarError {
  const message = `the public key for epoch ${epoch} in star.json is not a valid key`;
  return new StarError("BAD_FILE", message, "get a fresh copy from the key holder");
}

export function badProof({ epoch }: Round): StarError {
  return new StarError(
    "BAD_PROOF",
    `the randomness server's proof does not verify against the public key for epoch ${epoch} in star.json`,
    "the keys may have been replaced, as they are when a length changes: fetch a fresh star.json and start again; compare the fingerprints that star status prints on both sides, since a server that uses another key can single clients out",
  );
}
