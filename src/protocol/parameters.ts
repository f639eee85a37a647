import { FIELD_NAMES, type FieldName } from "./fields.js";
import { isInteger, type JsonObject } from "./json.js";
import { isPrivacy, type Privacy } from "./privacy.js";

export type Harden = "none" | `pbkdf2:${number}` | `scrypt:${number}`;

/** What all the clients of one epoch agree on. */
export interface Parameters {
  readonly collection: string;
  readonly threshold: number;
  readonly field: FieldName;
  readonly padBytes: number;
  readonly auxBytes: number;
  readonly harden: Harden;
  readonly epoch: number;
  /** The attributes in a nested measurement. Absent in a flat round. */
  readonly layers?: number | undefined;
  /** Present in a private round, which has no layers, no aux and one length. */
  readonly privacy?: Privacy | undefined;
}

export const MAX_THRESHOLD = 100_000;
export const MAX_EPOCH = 2 ** 32 - 1;
export const MAX_PAD_BYTES = 16_384;
export const MAX_AUX_BYTES = 16_384;

export const DEFAULTS = {
  threshold: 1000,
  field: "f129",
  padBytes: 64,
  auxBytes: 64,
  harden: "none",
  epoch: 0,
} as const;

function isHarden(value: unknown): boolean {
  const [, kind, cost] = (typeof value === "string" && /^(pbkdf2|scrypt):([1-9]\d*)$/.exec(value)) || [];
  return value === "none" || Number(cost) <= (kind === "scrypt" ? 20 : 10_000_000);
}

/** What `scrypt:L` stands for. It takes about 128 · r · N bytes, more than libraries allow unless told. */
export function scryptCost(L: number): { N: number; r: number; p: number; maxmem: number } {
  return { N: 2 ** L, r: 8, p: 1, maxmem: 2048 * 2 ** L + 2 ** 20 };
}

interface Rule {
  readonly expected: string;
  accepts(value: unknown): boolean;
}

function between(min: number, max: number): Rule {
  return { expected: `a whole number from ${min} to ${max}`, accepts: (value) => isInteger(value, min, max) };
}

/** The one statement of each parameter's range, for flags, files and round labels alike. */
export const RULES: Readonly<Record<keyof Parameters, Rule>> = {
  collection: {
    expected: "1 to 32 lower-case letters, digits or hyphens",
    accepts: (value) => typeof value === "string" && /^[a-z0-9-]{1,32}$/.test(value),
  },
  threshold: /* @__PURE__ */ between(1, MAX_THRESHOLD),
  field: {
    expected: /* @__PURE__ */ FIELD_NAMES.join(" or "),
    accepts: (value) => FIELD_NAMES.includes(value as FieldName),
  },
  padBytes: /* @__PURE__ */ between(1, MAX_PAD_BYTES),
  auxBytes: {
    expected: `0, or a whole number from 2 to ${MAX_AUX_BYTES}`,
    accepts: (value) => value === 0 || isInteger(value, 2, MAX_AUX_BYTES),
  },
  harden: {
    expected: "none, pbkdf2:I (I from 1 to 10000000) or scrypt:L (L from 1 to 20)",
    accepts: isHarden,
  },
  epoch: /* @__PURE__ */ between(0, MAX_EPOCH),
  layers: /* @__PURE__ */ between(2, 16),
  privacy: {
    expected: "an object with epsilon, delta, rate, dummySizes and dummyWeight, each in its range",
    accepts: isPrivacy,
  },
};

/** An earlier release must refuse layers, whose bytes differ, and a private round, in which it would not sample. */
export function formatVersion({ layers, privacy }: Pick<Parameters, "layers" | "privacy">): 1 | 2 | 3 {
  return privacy ? 3 : layers === undefined ? 1 : 2;
}

/** Just the parameters, in the order in which files list them. */
export function parametersOf(source: Parameters): Parameters {
  const { collection, threshold, field, padBytes, auxBytes, harden, epoch, layers, privacy } = source;
  const flat = { collection, threshold, field, padBytes, auxBytes, harden, epoch };
  if (!privacy) return { ...flat, ...(layers && { layers }) };
  const { epsilon, delta, rate, dummySizes, dummyWeight } = privacy;
  return { ...flat, privacy: { epsilon, delta, rate, dummySizes, dummyWeight } };
}

export const NO_PRIVATE_LAYERS =
  "a private round has no layers, since a prefix's count less its children's would expose a lone client";

/** Why these parameters would void the guarantee of their `privacy`. */
export function findPrivacyConflict(parameters: Parameters): string | undefined {
  const { privacy, layers, auxBytes, padBytes, threshold } = parameters;
  if (!privacy) return undefined;
  if (layers !== undefined) return NO_PRIVATE_LAYERS;
  if (auxBytes > 0) return "a private round has no aux, which would tell its reports apart";
  if (padBytes < 2) return "a private round's one length must hold a measurement and its zero byte";
  return privacy.dummySizes < threshold
    ? undefined
    : "a private round's dummy groups must stay below the threshold";
}

/** Says what is wrong with the first of the named members that breaks its rule. */
export function findBadParameter(
  source: JsonObject,
  names: readonly (keyof Parameters)[],
): string | undefined {
  const name = names.find((each) => !RULES[each].accepts(source[each]));
  return name && `"${name}" must be ${RULES[name].expected}`;
}
