// What the steps of one flush share: the store, the network, their counts, and when a peer is left alone.

import { backOffMs } from "../delivery/retry.js";
import type { HttpAnswer } from "../delivery/verdict.js";
import type { Config } from "./config.js";
import { type Delay, type Dropped, msLeft, type Outbox, type Peer, type Transact, waitOf } from "./outbox.js";
import { type Request, TIMEOUT_MS } from "./request.js";

const HOUR_MS = 3_600_000;
/** The longest `Retry-After` that is believed. */
const LONGEST_WAIT_MS = 24 * HOUR_MS;
/** Longer than a request can take. After a crash, this is how long the claimed value or report waits. */
export const CLAIM_MS = TIMEOUT_MS + 10_000;

/** From 0 to 1. A relay that could predict it could tell which reports have one sender. */
export const random = (): number => crypto.getRandomValues(new Uint32Array(1))[0] / 2 ** 32;

export const causeOf = (answer: HttpAnswer | undefined): Delay =>
  answer === undefined ? "offline" : answer.status === 429 ? "rate-limited" : "unavailable";

function add(counts: Dropped, cause: string, count: number): void {
  if (count > 0) counts[cause] = (counts[cause] ?? 0) + count;
}

export class FlushRun {
  encoded = 0;
  sent = 0;
  readonly dropped: Dropped = {};
  delayed: Delay | undefined;

  constructor(
    readonly config: Config,
    readonly transact: Transact,
    readonly request: Request,
  ) {}

  async countAsSent(step: (outbox: Outbox) => number): Promise<void> {
    this.sent += await this.transact((outbox) => {
      const count = step(outbox);
      outbox.sent += count;
      return count;
    });
  }

  /** Counts what `step` removes, for the store and for this flush. */
  async drop(cause: string, step: (outbox: Outbox) => number): Promise<void> {
    const count = await this.transact((outbox) => {
      const removed = step(outbox);
      add(outbox.dropped, cause, removed);
      return removed;
    });
    add(this.dropped, cause, count);
  }

  mayAsk({ backOffs }: Outbox, peer: Peer): boolean {
    if (msLeft(backOffs[peer]) === 0) return true;
    this.delayed ??= backOffs[peer]?.cause;
    return false;
  }

  backOff(peer: Peer, cause: Delay, askedMs: number): Promise<void> {
    this.delayed ??= cause;
    return this.transact((outbox) => {
      const { backOffs } = outbox;
      if (peer === "server") outbox.look = undefined;
      const failures = (backOffs[peer]?.failures ?? 0) + 1;
      const ms = Math.max(backOffMs(failures, 1000, this.pollMs), Math.min(askedMs, LONGEST_WAIT_MS));
      backOffs[peer] = { ...waitOf(ms), failures, cause };
    });
  }

  recover({ backOffs }: Outbox, peer: Peer): void {
    if (msLeft(backOffs[peer]) === 0) delete backOffs[peer];
  }

  /** How often to look for the next epoch. */
  private get pollMs(): number {
    const { period } = this.config.parameters;
    return period === undefined ? HOUR_MS / 4 : Math.min(Math.max((period * 1000) / 8, 1000), HOUR_MS);
  }

  /** Half of it is random, so that clients do not all come at once. */
  somePollMs(): number {
    return Math.ceil((this.pollMs * (1 + random())) / 2);
  }
}
