// Carries blinded batches to a randomness source, and pairs them with its answers.

import { waitAtMost } from "../bounded.js";
import { Backlog } from "../platform/spill/backlog.js";
import { later, mapOrdered } from "../platform/threads/ordered.js";
import { checkResponse, type Query, type RandomnessRequest, requestOf } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import type { AnsweredBatch, BlindedBatch } from "./encoder.js";

/** A source that answers each request on its own, such as a function or an HTTP server. */
export type Ask = (request: RandomnessRequest) => unknown;

/** A source that takes a stream of requests and gives a stream of responses, in order and in its own time. */
export interface Conversation {
  /** What errors call it. */
  readonly name: string;
  /** Resolves when there is room for more. It never fails: `receive` tells of a source that has gone. */
  send(requests: readonly RandomnessRequest[]): Promise<void>;
  end(): void;
  /** The next response, parsed, or `undefined` if it is not JSON. Fails if there is none. */
  receive(): Promise<unknown>;
}

const BATCHES_AHEAD = 4;
const PATIENCE_MS = 1000;

/** Takes one response for each of the batch's queries. `next` may also say what to call it. */
export async function answerBatch(
  { round }: StarSetup,
  { batch, queries }: BlindedBatch,
  next: (query: Query) => Promise<[response: unknown, place?: string]>,
): Promise<AnsweredBatch> {
  const answered = [];
  for (const query of queries) {
    const [response, place] = await next(query);
    answered.push({ query, answer: checkResponse(response, query, round, place) });
  }
  return { batch, answered };
}

export function askEach(
  setup: StarSetup,
  batches: AsyncIterable<BlindedBatch>,
  ask: Ask,
): AsyncIterable<AnsweredBatch> {
  return mapOrdered(batches, BATCHES_AHEAD, (blinded) =>
    answerBatch(setup, blinded, async (query) => [await ask(requestOf(setup.round, query))]),
  );
}

/**
 * Normally only a few batches wait for their answers. A source may hold its answers back until its input ends,
 * so when it falls silent, the rest of the input is sent regardless, and its batches wait in a backlog on disk.
 */
export async function* converse(
  setup: StarSetup,
  batches: AsyncIterable<BlindedBatch>,
  source: Conversation,
): AsyncGenerator<AnsweredBatch> {
  const backlog = new Backlog<BlindedBatch>(2 * BATCHES_AHEAD);
  const input = batches[Symbol.asyncIterator]();
  let sending: Promise<void> | undefined;
  let written: Promise<void> | undefined;
  let ended = false;
  let received = 0;

  async function sendNext(): Promise<void> {
    // The wait for room comes before the next batch, not after this one: a source whose answers are
    // not being read stops reading too.
    await written;
    const { done, value } = await input.next();
    if (done) {
      ended = true;
      source.end();
    } else {
      backlog.push(value);
      written = source.send(value.queries.map((query) => requestOf(setup.round, query)));
    }
    sending = undefined;
  }

  /** Sends one more batch, or joins the sending that is under way. */
  function advance(): Promise<void> {
    sending ??= later(sendNext());
    return sending;
  }

  async function receive(): Promise<[unknown, string]> {
    let arrived = false;
    const response = later(
      source.receive().finally(() => {
        arrived = true;
      }),
    );
    while (!arrived && !ended && backlog.length < BATCHES_AHEAD) await Promise.race([response, advance()]);
    await waitAtMost(PATIENCE_MS, response);
    while (!arrived && !ended) await Promise.race([response, advance()]);
    return [await response, `response ${++received} from ${source.name}`];
  }

  try {
    while (backlog.length > 0 || !ended) {
      const blinded = backlog.shift();
      if (blinded === undefined) await advance();
      else yield await answerBatch(setup, blinded, receive);
    }
  } finally {
    backlog.close();
    later(Promise.resolve(input.return?.()));
  }
}
