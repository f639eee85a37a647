// Runs in the browser: one form as a flush makes it, without the store and the network.

import { draftOf } from "../../../dist/client/answers.js";
import { parseConfig } from "../../../dist/client/config.js";
import { blindDraft } from "../../../dist/client/seal.js";
import type { RandomnessRequest } from "../../../dist/protocol/randomness.js";

declare function askTheServer(request: RandomnessRequest): Promise<unknown>;

/** Milliseconds by step, for the text of a client's config. A wrong proof throws. */
export async function timeForm(configText: string): Promise<Record<string, number>> {
  const times: Record<string, number> = {};
  async function step<T>(name: string, work: () => T): Promise<Awaited<T>> {
    const start = performance.now();
    const result = await work();
    times[name] = performance.now() - start;
    return result;
  }

  const config = parseConfig(configText);
  // An empty place costs as much as a full one.
  const draft = draftOf(config, [], []) ?? { content: { parts: [String(Math.random())] }, uses: [] };
  const { request, seal } = await step("hash and blind", () => blindDraft(config, config.parameters, draft));
  const response = await askTheServer(request);
  await step("verify, unblind, share and seal", () => seal(response));
  return { ...times, total: Object.values(times).reduce((sum, time) => sum + time) };
}
