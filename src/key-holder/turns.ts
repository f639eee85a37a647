// Identities take turns at the threads, by self-clocked fair queueing (Golestani, 1994). Each request is due
// once its identity's elements so far have been evaluated, as if that identity had the server to itself. So a
// small request goes before the batches that wait, and an identity's own requests stay in their order.

import { MAX_ELEMENTS } from "../protocol/randomness.js";

/** More than this would wait longer than a client does. */
const MAX_WAITING_ELEMENTS = 32 * MAX_ELEMENTS;
/** One identity's requests must not take all the places that a server has for requests under way. */
const MAX_WAITING_EACH = 256;
/** A thread is given one batch, or enough small requests to share a trip to the disk. */
export const ELEMENTS_PER_THREAD = 64;

export interface Claim {
  readonly identity: string;
  readonly elements: number;
  /** Whether the client has hung up. */
  abandoned(): boolean;
}

interface Waiting extends Claim {
  readonly due: number;
  decide(served: boolean): void;
}

const weightOf = ({ elements }: Claim): number => Math.min(elements, ELEMENTS_PER_THREAD);

export class Turns {
  /** In the order in which they are due. */
  private readonly waiting: Waiting[] = [];
  private waitingElements = 0;
  private clock = 0;
  private load = 0;

  constructor(private readonly threads: number) {}

  /** Does the work in its turn, or gives `undefined` if it was dropped. */
  async take<T>(claim: Claim, work: () => Promise<T>): Promise<T | undefined> {
    if (!(await new Promise<boolean>((decide) => this.enqueue(claim, decide)))) return undefined;
    try {
      return await work();
    } finally {
      this.load -= weightOf(claim);
      this.serve();
    }
  }

  private enqueue(claim: Claim, decide: Waiting["decide"]): void {
    const { waiting } = this;
    const own = waiting.filter(({ identity }) => identity === claim.identity);
    if (own.length >= MAX_WAITING_EACH) return void decide(false);
    const due = (own.at(-1)?.due ?? this.clock) + claim.elements;
    waiting.splice(waiting.findLastIndex((each) => each.due <= due) + 1, 0, { ...claim, due, decide });
    this.waitingElements += claim.elements;
    this.serve();
    while (this.waitingElements > MAX_WAITING_ELEMENTS) {
      // With none abandoned, the index is -1: the request that is due last.
      this.remove(waiting.findIndex((each) => each.abandoned())).decide(false);
    }
  }

  private serve(): void {
    while (this.waiting.length > 0 && this.load < this.threads * ELEMENTS_PER_THREAD) {
      const next = this.remove(0);
      const served = !next.abandoned();
      if (served) {
        this.clock = next.due;
        this.load += weightOf(next);
      }
      next.decide(served);
    }
  }

  private remove(index: number): Waiting {
    const [removed] = this.waiting.splice(index, 1);
    this.waitingElements -= removed.elements;
    return removed;
  }
}
