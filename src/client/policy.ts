// What a client holds to, whatever a fetched `star.json` says: the shipped parameters, and one length.

import { StarError } from "../errors.js";
import { FIELDS } from "../protocol/fields.js";
import { excessOf, type Measurement, privateMisfit } from "../protocol/measurement.js";
import type { Harden, Parameters } from "../protocol/parameters.js";
import type { Privacy } from "../protocol/privacy.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import type { Config } from "./config.js";

/** All that a client compares. */
type Terms = Omit<PublicParameters, "publicKeys">;

/** The costs of two functions cannot be compared, so another function counts as less. */
function hardensLess(harden: Harden, shipped: Harden): boolean {
  const [[kind, cost], [shippedKind, shippedCost]] = [harden.split(":"), shipped.split(":")];
  return shipped !== "none" && (kind !== shippedKind || Number(cost) < Number(shippedCost));
}

/** Any client can afford these: 32 MiB for scrypt, and about a second for either. */
const AFFORDABLE = { pbkdf2: 100_000, scrypt: 15 };

/** A key holder could otherwise hang the application. Four times the shipped cost is the most. */
function hardensFarMore(harden: Harden, shipped: Harden): boolean {
  const [[kind, cost], [, shippedCost = 0]] = [harden.split(":"), shipped.split(":")];
  if (kind === "scrypt") return Number(cost) > Math.max(AFFORDABLE.scrypt, Number(shippedCost) + 2);
  return Number(cost) > Math.max(AFFORDABLE.pbkdf2, 4 * Number(shippedCost));
}

/** Why `fetched` cannot be trusted even to say which of the collection's epochs are closed. */
export function whyForeign(fetched: Terms, shipped: Terms): string | undefined {
  if (fetched.collection !== shipped.collection) return "is for another collection";
  return fetched.test && !shipped.test ? "has test keys" : undefined;
}

function privacyWeakness(fetched: Privacy | undefined, shipped: Privacy): string | undefined {
  if (!fetched) return "is not private";
  const higher = (["epsilon", "delta", "rate"] as const).find((name) => fetched[name] > shipped[name]);
  if (higher) return `has a higher ${higher}`;
  // A lower rate needs fewer dummies.
  const fewer = fetched.dummySizes < shipped.dummySizes || fetched.dummyWeight < shipped.dummyWeight;
  return fewer && fetched.rate === shipped.rate ? "has fewer dummies" : undefined;
}

function weakness(fetched: Terms, shipped: Terms): string | undefined {
  if (fetched.threshold < shipped.threshold) return "has a lower threshold";
  if (hardensLess(fetched.harden, shipped.harden)) return "has less hardening, or another kind";
  if (hardensFarMore(fetched.harden, shipped.harden)) return "has far more hardening";
  if (FIELDS[fetched.field].elementBytes < FIELDS[shipped.field].elementBytes) return "has a smaller field";
  if (fetched.layers !== shipped.layers) return "has other layers";
  return shipped.privacy && privacyWeakness(fetched.privacy, shipped.privacy);
}

/** Why a client that was shipped with these terms encodes nothing under `fetched`. */
export const findRefusal = (fetched: Terms, shipped: Terms): string | undefined =>
  whyForeign(fetched, shipped) ?? weakness(fetched, shipped);

/** A client that followed other lengths would be marked by them, or would show by its silence that its value is long. */
export const hasOtherLengths = (fetched: Terms, shipped: Terms): boolean =>
  fetched.padBytes !== shipped.padBytes || fetched.auxBytes !== shipped.auxBytes;

/** Without this, one rotation to threshold 1 would open every client's next form. Questions have lengths of their own. */
export function requireNoWeaker(fetched: PublicParameters, { parameters, questions }: Config): void {
  const why =
    findRefusal(fetched, parameters) ??
    (!questions && hasOtherLengths(fetched, parameters) && "has other lengths");
  if (!why) return;
  throw new StarError(
    "POLICY",
    `the config does not allow the current star.json: it ${why}, so nothing was encoded`,
    "have the key holder rotate back, or ship a new config if the change is meant",
  );
}

/** Why a value cannot be reported as it is. Nothing is cut, and no report may stand out by its length. */
export function misfit(measurement: Measurement, parameters: Parameters): StarError | undefined {
  const { layers = 1, padBytes, auxBytes } = parameters;
  const tooLong = (what: string, bytes: number, room: number, flag: string): StarError =>
    new StarError(
      "BAD_INPUT",
      `${what} has ${bytes} bytes as JSON, and the config allows ${room}`,
      `shorten it, or have the key holder raise ${flag} and ship a new config`,
    );
  if (measurement.parts.length !== layers)
    return new StarError("BAD_INPUT", "the value has other layers", "record it again");
  if (parameters.privacy) return privateMisfit(measurement, parameters);
  const { part, aux } = excessOf(measurement, parameters);
  if (part)
    return tooLong(layers > 1 ? "an attribute" : "the measurement", part, padBytes - 1, "--pad-bytes");
  return aux ? tooLong("the aux", aux, auxBytes, "--aux-bytes") : undefined;
}
