// What makes a round differentially private, as far as a client has to know it.

import { isInteger, isObject } from "./json.js";

/** `rate`, `dummySizes` and `dummyWeight` are the p, m and λ that follow from ε, δ and the threshold. */
export interface Privacy {
  readonly epsilon: number;
  readonly delta: number;
  /** The probability with which a report is sent. */
  readonly rate: number;
  /** Dummy groups have every size from 1 to this. */
  readonly dummySizes: number;
  /** For each size, the dummy reports to expect. */
  readonly dummyWeight: number;
}

/** A rate is a whole number of these parts. */
export const RATE_STEPS = 1000;

export const EPSILON = { min: 0.01, max: 10 } as const;
export const DELTA = { min: 1e-20, max: 0.1 } as const;

export const isWithin = (value: unknown, { min, max }: { min: number; max: number }): value is number =>
  typeof value === "number" && value >= min && value <= max;

export function isRate(value: unknown): value is number {
  const steps = Math.round(Number(value) * RATE_STEPS);
  return value === steps / RATE_STEPS && isInteger(steps, 1, RATE_STEPS - 1);
}

export function isPrivacy(value: unknown): value is Privacy {
  return (
    isObject(value) &&
    isWithin(value.epsilon, EPSILON) &&
    isWithin(value.delta, DELTA) &&
    isRate(value.rate) &&
    isInteger(value.dummySizes, 0, 100_000) &&
    isWithin(value.dummyWeight, { min: 0, max: 1e9 })
  );
}

/** The dummy reports to expect in one epoch. */
export const expectedDummies = ({ dummySizes, dummyWeight }: Privacy): number =>
  Math.round(dummySizes * dummyWeight);

/** The δ of so many reports from one client in one epoch, which share their dummies: δ · (1 + e^ε + …). */
export function composedDelta(
  { epsilon, delta }: Pick<Privacy, "epsilon" | "delta">,
  reports: number,
): number {
  return Math.min(1, (delta * Math.expm1(reports * epsilon)) / Math.expm1(epsilon));
}

export const COIN_BYTES = 6;

/** Whether a report is sent, from `COIN_BYTES` secret random bytes. Rounding can only lower the rate. */
export function isSampled(rate: number, coin: Uint8Array): boolean {
  const drawn = coin.subarray(0, COIN_BYTES).reduce((sum, byte) => sum * 256 + byte, 0);
  return drawn < Math.round(rate * RATE_STEPS) * Math.floor(256 ** COIN_BYTES / RATE_STEPS);
}
