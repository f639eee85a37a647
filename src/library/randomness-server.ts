import type { RandomnessResponse } from "../protocol/randomness.js";
import { checkInteger } from "./check.js";

export interface RandomnessServer {
  /** Answers one request, given as parsed JSON. A bad request gets a response with `error`, not an exception. */
  answer(request: unknown): Promise<RandomnessResponse>;
  /** Stops the threads, if there are any. */
  close(): Promise<void>;
}

/** Answers with the keys that `star keygen` left in `dir`, and follows `star rotate` as it happens. */
export async function openRandomnessServer(options: {
  readonly dir: string;
  readonly jobs?: number | undefined;
}): Promise<RandomnessServer> {
  const { dir, jobs = 1 } = options;
  checkInteger("jobs", jobs, 1);
  // A client that only encodes should not load the code that reads secret keys.
  const { Evaluator } = await import("../key-holder/evaluator.js");
  const evaluator = await Evaluator.open({ dir, jobs });
  return { answer: (request) => evaluator.answer(request), close: () => evaluator.close() };
}
