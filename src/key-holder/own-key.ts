// The key for a key holder who encodes measurements itself. It has the key and the inputs, so it has nothing
// to blind and nothing to prove, and gets the same outputs for a fifth of the work.

import { StarError } from "../errors.js";
import { secretPath } from "../formats/store/key-folder.js";
import { refused } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import { CurrentKey, requirePublished } from "./key-store.js";
import { isReleased } from "./mail-record.js";
import { checkRound } from "./request.js";

/** Like `star eval`, the function reads the key files each time, and serves only the open epoch. */
export function ownKey(dir: string, { round, publicKey }: StarSetup): () => Promise<Uint8Array> {
  const current = new CurrentKey(dir);
  return async () => {
    const key = await current.get();
    requirePublished(dir, key);
    const refusal = checkRound({ round: round.label }, key, isReleased(dir, undefined, key.round));
    if (refusal) throw refused(round, refusal.error, secretPath(dir));
    // This stands in for the proof. Reports under two keys would split a value's count.
    if (key.published?.publicKeys[round.epoch] === publicKey) return key.secretKey;
    throw new StarError(
      "BAD_PROOF",
      `the key for epoch ${round.epoch} in ${secretPath(dir)} was replaced during the run`,
      "start again",
    );
  };
}
