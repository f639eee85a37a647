// The δ of sampling, a threshold and dummy groups, and the parameters that keep it small enough. The letters
// are those of docs/differential-privacy.md: n other clients hold the value, and s of them all are sampled.

import { StarError } from "../../errors.js";
import type { Parameters } from "../../protocol/parameters.js";
import { type Privacy, RATE_STEPS } from "../../protocol/privacy.js";
import { least, logBinomial } from "./binomial.js";

/** The part of δ that the sizes without dummies may take. */
const UNCOVERED_SHARE = 0.9;
/** Probabilities below this part of δ are left out, and `ROUNDING` makes up for them and for floating point. */
const NEGLIGIBLE = 1e-15;
const ROUNDING = 1 + 1e-8;
/** Where ln t is looked for. The best t is seldom far above 1 / δ, and any other is safe too. */
const LOG_T: readonly [number, number] = [-10, 70];

/** c[s]: how much likelier a group of s is with the client than e^ε times without. */
class Excess {
  /** c[s] is positive just for s above q · (n + 1). */
  private readonly q: number;
  /** By Chernoff's bound, no greater n can exceed `UNCOVERED_SHARE` of δ. */
  readonly lastN: number;
  /** The t that served one n mostly serves the next, so each search starts where the last one ended. */
  private logT = 0;

  constructor(
    private readonly epsilon: number,
    private readonly delta: number,
    private readonly p: number,
  ) {
    const rest = (1 - p) * Math.exp(-epsilon);
    this.q = 1 - rest;
    const divergence = this.q * Math.log(this.q / p) - rest * epsilon;
    this.lastN = Math.ceil(-Math.log(UNCOVERED_SHARE * delta) / divergence);
  }

  /** Calls `visit` for s from `from` towards `to`, until it returns false or the rest is negligible. */
  private walk(
    n: number,
    from: number,
    to: number,
    step: 1 | -1,
    visit: (s: number, c: number) => boolean,
  ): void {
    const { p } = this;
    const all = n + 1;
    if (from > all || (to - from) * step < 0) return;
    const scale = Math.exp(this.epsilon) / (all * (1 - p));
    let probability = Math.exp(logBinomial(all, p, from));
    for (let s = from; s <= all && s !== to + step; s += step) {
      const pastTheMode = (s - all * p) * step > 1;
      if (pastTheMode && probability < NEGLIGIBLE * this.delta) return;
      if (!visit(s, probability * (1 - scale * (all - s)))) return;
      probability *= step > 0 ? ((all - s) * p) / ((s + 1) * (1 - p)) : (s * (1 - p)) / ((all - s + 1) * p);
    }
  }

  private firstPositive(n: number): number {
    return Math.min(Math.floor(this.q * (n + 1)), n) + 1;
  }

  /** The sum of the positive c[s] for s from `from` to `to`. */
  positive(n: number, from: number, to = n + 1): number {
    let sum = 0;
    this.walk(n, Math.max(from, this.firstPositive(n)), to, 1, (_, c) => {
      sum += Math.max(c, 0);
      return true;
    });
    return sum;
  }

  /** Whether R(n), for the sizes above m, stays within its share of δ for every n. */
  isCoveredBy(m: number): boolean {
    for (let n = m; n <= this.lastN; n++)
      if (this.positive(n, m + 1) * ROUNDING > UNCOVERED_SHARE * this.delta) return false;
    return true;
  }

  /** Whether some t bounds H(n) by `room`. The bound's logarithm is convex in t, so a bisection finds the best. */
  isHidden(n: number, m: number, lambda: number, room: number): boolean {
    if (this.positive(n, 1, m) <= room) return true;
    if (lambda === 0) return false;
    const first = this.firstPositive(n);
    const enough = Math.log(room);
    for (let [low, high] = LOG_T; high - low > 1e-3; this.logT = (low + high) / 2) {
      const t = Math.exp(this.logT);
      let [exponent, slope] = [-1 - this.logT, -1 / t];
      const add = (s: number, c: number): boolean => {
        const growth = Math.expm1((t * c * s) / lambda);
        exponent += s === 0 ? t * c : (lambda / s) * growth;
        slope += c * (growth + 1);
        // The positive c[s] come first, and the others can only lower the bound.
        return s >= first || exponent > enough;
      };
      this.walk(n, first, m, 1, add);
      this.walk(n, first - 1, 0, -1, add);
      if (exponent <= enough) return true;
      if (slope < 0) low = this.logT;
      else high = this.logT;
    }
    return false;
  }
}

/** The highest rate that the threshold allows, which is 0 if it allows none. */
function highestRate(epsilon: number, delta: number, threshold: number): number {
  // Beyond 1 − e^−ε, the client's absence would show.
  const most = Math.min(Math.floor(-Math.expm1(-epsilon) * RATE_STEPS), RATE_STEPS - 1);
  const tooHigh = (steps: number): boolean =>
    !new Excess(epsilon, delta, steps / RATE_STEPS).isCoveredBy(threshold - 1);
  return (least(1, most, tooHigh) - 1) / RATE_STEPS;
}

/** The lowest λ that keeps R + H within δ. R must be covered by `dummySizes`. */
function lowestWeight(excess: Excess, delta: number, dummySizes: number): number {
  // H(n) falls as λ grows, so each n can only raise what the others asked for. Coarse passes find most of it.
  let tenths = 0;
  for (const stride of [512, 64, 8, 1]) {
    for (let n = 0; n <= excess.lastN; n += stride) {
      const room = delta / ROUNDING - excess.positive(n, dummySizes + 1);
      const isEnough = (each: number): boolean => excess.isHidden(n, dummySizes, each / 10, room);
      let step = 0;
      while (!isEnough(tenths + step)) step = 2 * step || 1;
      tenths = least(tenths + (step >> 1), tenths + step - 1, isEnough);
    }
  }
  return tenths / 10;
}

/** The highest rate that the threshold allows, and then the fewest dummies. `undefined` if it allows none. */
export function calibrate(epsilon: number, delta: number, threshold: number): Privacy | undefined {
  const rate = highestRate(epsilon, delta, threshold);
  if (rate === 0) return undefined;
  const excess = new Excess(epsilon, delta, rate);
  const dummySizes = least(0, Math.min(threshold - 1, excess.lastN + 1), (m) => excess.isCoveredBy(m));
  return { epsilon, delta, rate, dummySizes, dummyWeight: lowestWeight(excess, delta, dummySizes) };
}

/** Why parameters that were read from a file do not give the ε and δ that they claim. They may give more. */
export function findShortfall({
  privacy,
  threshold,
}: Pick<Parameters, "privacy" | "threshold">): string | undefined {
  if (!privacy) return undefined;
  const { epsilon, delta, rate, dummySizes, dummyWeight } = privacy;
  const claim = `epsilon ${epsilon} and delta ${delta}`;
  const highest = highestRate(epsilon, delta, threshold);
  if (rate > highest)
    return `has the rate ${rate}, but ${claim} allow at most ${highest} at threshold ${threshold}`;
  const excess = new Excess(epsilon, delta, rate);
  const enough = excess.isCoveredBy(dummySizes) && dummyWeight >= lowestWeight(excess, delta, dummySizes);
  return enough ? undefined : `has too few dummies for ${claim}`;
}

export function requireCalibrated(epsilon: number, delta: number, threshold: number): Privacy {
  const privacy = calibrate(epsilon, delta, threshold);
  if (privacy) return privacy;
  throw new StarError(
    "USAGE",
    `at threshold ${threshold}, not even one report in ${RATE_STEPS} could be sent within epsilon ${epsilon} and delta ${delta}`,
    `raise --threshold; star plan --epsilon ${epsilon} --delta ${delta} shows what each allows`,
  );
}
