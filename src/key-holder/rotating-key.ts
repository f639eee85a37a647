// Keys that close their own epochs. Replicas need no leader: each decides again under the folder's lock.

import { StarError } from "../errors.js";
import { RETURN_TO_CLOCK, resolveEpoch, secondsOverdue } from "../protocol/public-parameters.js";
import { CurrentKey, type Rotated, rotateKeys } from "./key-store.js";
import { dueEpoch, type EpochKey } from "./keys.js";

export interface RotationListener {
  /** Hears only of what this process did. */
  onRotated(rotated: Rotated): void;
  onError(error: unknown): void;
}

/** A timer stands still in a suspend and ignores a clock that is set, so no wait is longer. */
const LOOK_MS = 1000;

export function requirePeriod(dir: string, period: number | undefined): asserts period is number {
  if (period !== undefined) return;
  throw new StarError(
    "EPOCH",
    `--rotate follows the clock, and the keys in ${dir} have no period`,
    "leave --rotate out and run star rotate, or make keys with star keygen --period 1d",
  );
}

export class RotatingKey extends CurrentKey {
  private timer: NodeJS.Timeout | undefined;
  private rotation: Promise<void> | undefined;
  private looking: Promise<void> | undefined;
  private closed = false;
  /** What went wrong last, until a look finds all well. */
  private fault: string | undefined;

  constructor(
    dir: string,
    collection: string | undefined,
    private readonly listener: RotationListener,
  ) {
    super(dir, collection);
  }

  /** Catches up, and from then on closes each epoch even if nobody asks for a key. */
  start(): Promise<void> {
    this.looking = this.look().then((waitMs) => {
      if (!this.closed) this.timer = setTimeout(() => this.start(), waitMs).unref();
    });
    return this.looking;
  }

  /** A request that comes before the timer waits for the rotation. One that fails is left to the timer. */
  override async get(): Promise<EpochKey> {
    const key = await super.get();
    if (this.fault !== undefined || !isBehind(key)) return key;
    await this.rotate().catch((error) => this.tell(error));
    return super.get();
  }

  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.timer);
    await this.looking;
  }

  /** Gives the time until the next look. */
  private async look(): Promise<number> {
    try {
      const key = await super.get();
      const { period } = key;
      const { epoch } = key.round;
      requirePeriod(this.dir, period);
      // A clock that is not to be followed is no reason to take the lock every second.
      if (key.publicText === undefined || dueEpoch({ ...key.round, period }) > epoch) await this.rotate();
      // One epoch may be a rotation by hand, or a replica whose clock is a moment ahead.
      if (epoch > resolveEpoch("now", period) + 1) {
        throw new StarError(
          "EPOCH",
          `the keys in ${this.dir} are ahead of this machine's clock, and stay at epoch ${epoch}`,
          `set the clock right; if it is right, ${RETURN_TO_CLOCK}`,
        );
      }
      this.fault = undefined;
      return Math.min(LOOK_MS, period * 1000 - (Date.now() % (period * 1000)));
    } catch (error) {
      this.tell(error);
      return LOOK_MS;
    }
  }

  private rotate(): Promise<void> {
    this.rotation ??= rotateKeys(this.dir, { to: "due", changes: {} })
      .then((rotated) => {
        if (rotated.keys !== rotated.old || rotated.repaired) this.listener.onRotated(rotated);
      })
      .finally(() => {
        this.rotation = undefined;
      });
    return this.rotation;
  }

  /** A fault that lasts is told once. */
  private tell(error: unknown): void {
    if (this.fault !== String(error)) this.listener.onError(error);
    this.fault = String(error);
  }
}

/** Whether the epoch has ended, or a rotation was left half done. */
function isBehind({ round: { epoch }, period, publicText }: EpochKey): boolean {
  return period !== undefined && (publicText === undefined || secondsOverdue(epoch, period) >= 0);
}
