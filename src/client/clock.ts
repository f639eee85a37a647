// The device's clock at one moment, and what it suggests of the collection's epochs. It may be far out, so it only
// ever decides how long to wait. Which epoch is open, `star.json` alone says.

import type { Config } from "./config.js";
import type { Wait } from "./state.js";

export const HOUR_MS = 3_600_000;

export class Clock {
  /** Absent if epochs do not follow the clock. */
  private readonly periodMs: number | undefined;

  constructor(
    { parameters: { period } }: Config,
    readonly now: number,
  ) {
    this.periodMs = period && period * 1000;
  }

  waitOf(ms: number): Wait {
    return { until: this.now + Math.ceil(ms), ms: Math.ceil(ms) };
  }

  msLeft(wait: Wait | undefined): number {
    return Math.max(0, (wait?.until ?? 0) - this.now);
  }

  /** Whether what was recorded at that time is too old to say anything of today. */
  hasExpired(at: number): boolean {
    return this.now - at > Math.max(28 * 24 * HOUR_MS, 2 * (this.periodMs ?? 0));
  }

  /** The number of the period that it is in. */
  get period(): number | undefined {
    return this.periodMs && Math.floor(this.now / this.periodMs);
  }

  /** How often to ask whether the epoch has closed. */
  get pollMs(): number {
    return this.periodMs ? Math.min(Math.max(this.periodMs / 8, 1000), HOUR_MS) : HOUR_MS / 4;
  }

  /** Half of it is random, so that clients do not all come at once. It hides nothing, and so needs no WebCrypto. */
  somePollMs(): number {
    return Math.ceil((this.pollMs * (1 + Math.random())) / 2);
  }

  /** For how long the open epoch is due to last. Without a period it may end at any moment. */
  msToEnd(openEpoch: number): number {
    if (!this.periodMs) return 0;
    // Where the clock and the key holder disagree, only asking again can tell.
    return this.period === openEpoch ? this.periodMs - (this.now % this.periodMs) : this.pollMs;
  }
}
