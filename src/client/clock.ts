// The device's clock at one moment, and what it suggests of the collection's epochs. It may be far out, so it only
// ever decides how long to wait. Which epoch is open, `star.json` alone says.

import type { Config } from "./config.js";
import type { Wait } from "./store.js";

export const HOUR_MS = 3_600_000;

/** From 0 to 1. A relay that could predict it could tell which reports have one sender. */
export const random = (): number => crypto.getRandomValues(new Uint32Array(1))[0] / 2 ** 32;

export class Clock {
  readonly spreadMs: number;
  /** Absent if epochs do not follow the clock. */
  private readonly periodMs: number | undefined;

  constructor(
    { spread, parameters: { period } }: Config,
    readonly now: number,
  ) {
    this.spreadMs = spread * 1000;
    this.periodMs = period && period * 1000;
  }

  waitOf(ms: number): Wait {
    return { until: this.now + Math.ceil(ms), ms: Math.ceil(ms) };
  }

  msLeft(wait: Wait | undefined): number {
    return Math.max(0, (wait?.until ?? 0) - this.now);
  }

  /** The number of the period that it is in. */
  get period(): number | undefined {
    return this.periodMs && Math.floor(this.now / this.periodMs);
  }

  get periodEnd(): number {
    return this.periodMs ? this.now - (this.now % this.periodMs) + this.periodMs : Number.POSITIVE_INFINITY;
  }

  /** How often to ask whether the epoch has closed. */
  get pollMs(): number {
    return this.periodMs ? Math.min(Math.max(this.periodMs / 8, 1000), HOUR_MS) : HOUR_MS / 4;
  }

  /** Half of it is random, so that clients do not all come at once. It hides nothing, and so needs no WebCrypto. */
  somePollMs(): number {
    return Math.ceil((this.pollMs * (1 + Math.random())) / 2);
  }

  /** A client that is running asks within the first sixteenth of the spread, so that few reports are overdue. */
  msToRefresh(): number {
    return Math.min(this.somePollMs(), this.periodEnd - this.now + (random() * this.spreadMs) / 16);
  }

  /** For how long the open epoch is due to last. Without a period it may end at any moment. */
  msToEnd(openEpoch: number): number {
    if (!this.periodMs) return 0;
    // Where the clock and the key holder disagree, only asking again can tell.
    return this.period === openEpoch ? this.periodEnd - this.now : this.pollMs;
  }

  /**
   * How long ago a closed epoch ended. A client that asks again when it had planned to, at `presumedOpenUntil`,
   * takes the end to be now. So it keeps the whole spread, however wrong its clock or late the key holder is.
   */
  msSinceEnd(epoch: number, openEpoch: number, presumedOpenUntil = 0): number {
    const { now, periodMs } = this;
    const byClock = periodMs
      ? (openEpoch - epoch - 1) * periodMs + (now % periodMs)
      : Number.POSITIVE_INFINITY;
    return Math.max(0, Math.min(now - presumedOpenUntil, byClock));
  }

  /** A time of its own after a wait. A long wait that a gateway chose is blurred by as much again. */
  msPast(wait: Wait | undefined): number {
    if (!wait || this.msLeft(wait) === 0 || this.spreadMs === 0) return 0;
    return this.msLeft(wait) + random() * Math.max(this.spreadMs, wait.ms);
  }
}
