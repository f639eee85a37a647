// Randomness for a key holder who encodes measurements itself. It has the key and the inputs, so it has nothing
// to blind and nothing to prove, and gets the same outputs for a fifth of the work.

import { StarError } from "../errors.js";
import { secretPath } from "../formats/store/key-folder.js";
import { Pool } from "../platform/threads/pool.js";
import { parseParameters } from "../protocol/public-parameters.js";
import { refused } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import { CurrentKey, requirePublished } from "./key-store.js";
import { isReleased } from "./mail-record.js";
import { checkRound } from "./request.js";
import * as tasks from "./tasks.js";

/** About what it costs to evaluate an input. */
const INPUT_MS = 0.1;

export class OwnKey {
  private readonly key: CurrentKey;
  private readonly pool: Pool<typeof tasks>;

  constructor(
    private readonly dir: string,
    jobs: number,
  ) {
    this.key = new CurrentKey(dir);
    this.pool = new Pool(new URL("./tasks.js", import.meta.url), tasks, jobs);
  }

  /** The outputs, end to end. Like `star eval`, it reads the key files each time, and serves only the open epoch. */
  async evaluate({ round, publicKey }: StarSetup, inputs: readonly Uint8Array[]): Promise<Uint8Array> {
    const { dir } = this;
    const { label, epoch } = round;
    const key = await this.key.get();
    requirePublished(dir, key);
    const refusal = checkRound({ round: label }, key, isReleased(dir, undefined, key.round));
    if (refusal) throw refused(round, refusal.error, secretPath(dir));
    // This stands in for the proof. Reports under two keys would split a value's count.
    if (parseParameters(key.publicText as string).publicKeys[epoch] !== publicKey)
      throw new StarError(
        "BAD_PROOF",
        `the key for epoch ${epoch} in ${secretPath(dir)} was replaced during the run`,
        "start again",
      );
    const task = { secretKey: key.secretKey, label, inputs };
    return this.pool.run("evaluateInputs", task, { cost: inputs.length * INPUT_MS });
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
