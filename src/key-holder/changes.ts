// A change of parameters from one epoch to the next, and how `star.key` keeps one that is queued.

import { StarError } from "../errors.js";
import { findShortfall, requireCalibrated } from "../kernels/privacy/accountant.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { findBadParameter, findPrivacyConflict, type Parameters } from "../protocol/parameters.js";
import { DELTA, EPSILON, isWithin, type Privacy } from "../protocol/privacy.js";
import type { VersionedFile } from "../protocol/versioned-file.js";

const CHANGEABLE = ["threshold", "field", "padBytes", "auxBytes", "harden", "layers", "privacy"] as const;

/** Members that are absent stay as they are. `undefined` ends layering or privacy. */
export interface Changes extends Partial<Pick<Parameters, Exclude<(typeof CHANGEABLE)[number], "privacy">>> {
  readonly privacy?: Partial<Pick<Privacy, "epsilon" | "delta">> | undefined;
}

/** Both changes as one, in which the later outranks the earlier. */
export function combined(earlier: Changes | undefined, later: Changes): Changes {
  return {
    ...earlier,
    ...later,
    ...(later.privacy && { privacy: { ...earlier?.privacy, ...later.privacy } }),
  };
}

function privacyAfter(old: Parameters, changes: Changes): Privacy | undefined {
  if (!("privacy" in changes ? changes : old).privacy) return undefined;
  const { epsilon, delta } = { ...old.privacy, ...changes.privacy };
  if (epsilon === undefined || delta === undefined) {
    throw new StarError(
      "USAGE",
      "a round becomes private only with both --epsilon and --delta",
      "give both, such as --epsilon 1 --delta 1e-8",
    );
  }
  const { threshold = old.threshold } = changes;
  const same = threshold === old.threshold && epsilon === old.privacy?.epsilon && delta === old.privacy.delta;
  // An edit to `star.key` that voids the guarantee does not outlive its epoch.
  return same && !findShortfall(old) ? old.privacy : requireCalibrated(epsilon, delta, threshold);
}

/** `old` with the changes, and with all that follows from them in a private round. */
export function changed<Old extends Parameters>(old: Old, changes: Changes): Old {
  const privacy = privacyAfter(old, changes);
  const result = { ...old, ...(privacy && { auxBytes: 0 }), ...changes, privacy };
  const conflict = findPrivacyConflict(result);
  if (conflict === undefined) return result;
  throw new StarError(
    "USAGE",
    conflict,
    "leave out --layers and --aux-bytes, and keep --pad-bytes above 1; star rotate ends layers with --no-layers, and privacy with --no-privacy",
  );
}

/** JSON has no `undefined`, so `null` stands for it. No changes give no object. `privacy` has only ε and δ. */
export function changesToJson(changes: Changes = {}): JsonObject | undefined {
  const names = CHANGEABLE.filter((name) => name in changes);
  if (names.length === 0) return undefined;
  return Object.fromEntries(names.map((name) => [name, changes[name] ?? null]));
}

function isPrivacyChange(value: unknown): boolean {
  if (!isObject(value)) return false;
  const { epsilon = EPSILON.min, delta = DELTA.min } = value;
  return isWithin(epsilon, EPSILON) && isWithin(delta, DELTA);
}

export function queuedIn(file: VersionedFile): Changes | undefined {
  const { queued } = file.members;
  if (queued === undefined) return undefined;
  if (!isObject(queued)) throw file.damaged('"queued" must be an object');
  const names = CHANGEABLE.filter((name) => name in queued);
  const valued = names.filter((name) => name !== "privacy" && (name !== "layers" || queued.layers !== null));
  const problem = findBadParameter(queued, valued);
  if (problem !== undefined) throw file.damaged(`in "queued", ${problem}`);
  if (!isPrivacyChange(queued.privacy ?? {}))
    throw file.damaged(
      'in "queued", "privacy" must be null, or an object with epsilon and delta in their ranges',
    );
  return Object.fromEntries(names.map((name) => [name, queued[name] ?? undefined]));
}
