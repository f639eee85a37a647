import { isObject } from "../protocol/json.js";
import { isAheadOfClock, RETURN_TO_CLOCK } from "../protocol/public-parameters.js";
import {
  MAX_ELEMENTS,
  MAX_ID_LENGTH,
  type RandomnessRefusal,
  type RandomnessRequest,
} from "../protocol/randomness.js";
import { parseRound } from "../protocol/round.js";
import type { EpochKey } from "./keys.js";

function isId(id: unknown): id is string {
  return typeof id === "string" && id.length <= 2 * MAX_ID_LENGTH && [...id].length <= MAX_ID_LENGTH;
}

export function refuse(
  request: unknown,
  error: RandomnessRefusal["error"],
  message: string,
): RandomnessRefusal {
  return { error, message, ...(isObject(request) && isId(request.id) && { id: request.id }) };
}

/** Keeps nothing else of what was sent, since a request may have to wait. */
export function parseRequest(request: unknown): RandomnessRequest | RandomnessRefusal {
  const bad = (message: string): RandomnessRefusal => refuse(request, "bad-request", message);
  if (!isObject(request)) return bad("a request is one JSON object, on a line of at most 1 MiB");
  const { round, blinded, id } = request;
  if (id !== undefined && !isId(id)) return bad(`"id" must be a string of up to ${MAX_ID_LENGTH} characters`);
  if (typeof round !== "string") return bad('"round" must be a round label; star blind writes requests');
  if (!Array.isArray(blinded) || blinded.length < 1 || blinded.length > MAX_ELEMENTS) {
    return bad(`"blinded" must list 1 to ${MAX_ELEMENTS} elements`);
  }
  if (!blinded.every((element) => typeof element === "string")) return bad('"blinded" must list strings');
  return { round, blinded, ...(id !== undefined && { id }) };
}

/** The server answers for its current round alone, and not for that if keys from a backup have returned to it. */
export function checkRound(
  request: Pick<RandomnessRequest, "round">,
  { round, period, publicText }: EpochKey,
  isReleased = false,
): RandomnessRefusal | undefined {
  if (request.round === round.label && isReleased) {
    const message = `the mail of epoch ${round.epoch} is released, so that epoch stays closed; the key holder must run star rotate`;
    return refuse(request, "epoch-closed", message);
  }
  if (request.round === round.label && publicText !== undefined) return undefined;
  const asked = parseRound(request.round);
  if ("kind" in asked)
    return refuse(request, asked.kind === "bad-round" ? "bad-request" : "wrong-round", asked.reason);
  const ours = asked.mode === "star" && asked.collection === round.collection;
  const current = `the current round is ${round.label}`;
  if (ours && asked.epoch < round.epoch) {
    const early = isAheadOfClock({ epoch: round.epoch, period })
      ? `, which is early; ${RETURN_TO_CLOCK}`
      : "";
    return refuse(request, "epoch-closed", `epoch ${asked.epoch} is closed; ${current}${early}`);
  }
  if (ours && asked.epoch > round.epoch) {
    return refuse(request, "epoch-not-open", `epoch ${asked.epoch} is not open yet; ${current}`);
  }
  if (request.round !== round.label) return refuse(request, "wrong-round", current);
  return refuse(request, "epoch-not-open", `a rotation is half done; run star rotate --to ${round.epoch}`);
}
