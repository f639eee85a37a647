// Randomness for a key holder who encodes measurements itself. It has the key and the inputs, so it has nothing
// to blind and nothing to prove, and gets the same outputs for a fifth of the work.

import { ristretto255_oprf } from "@noble/curves/ed25519.js";
import { StarError } from "../errors.js";
import { secretPath } from "../formats/store/key-folder.js";
import { Pool } from "../platform/threads/pool.js";
import { refused } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import { CurrentKey, requirePublished } from "./key-store.js";
import { isReleased } from "./mail-record.js";
import { checkRound } from "./request.js";
import type * as tasks from "./tasks.js";

/** About what it costs to evaluate an input. */
const INPUT_MS = 0.1;
/** Noble, which derived the key, evaluates so many inputs in the time that libsodium takes to load. */
const FEW_INPUTS = 8;

export class OwnKey {
  private readonly key: CurrentKey;
  private pool: Promise<Pool<typeof tasks>> | undefined;

  constructor(
    private readonly dir: string,
    private readonly jobs: number,
  ) {
    this.key = new CurrentKey(dir);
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
    if (key.published?.publicKeys[epoch] !== publicKey)
      throw new StarError(
        "BAD_PROOF",
        `the key for epoch ${epoch} in ${secretPath(dir)} was replaced during the run`,
        "start again",
      );
    return this.outputs(key.secretKey, label, inputs);
  }

  async close(): Promise<void> {
    await (await this.pool)?.close();
  }

  private async outputs(
    secretKey: Uint8Array,
    label: string,
    inputs: readonly Uint8Array[],
  ): Promise<Uint8Array> {
    if (!this.pool && inputs.length <= FEW_INPUTS) {
      const poprf = ristretto255_oprf.poprf(Buffer.from(label));
      return Buffer.concat(inputs.map((input) => poprf.evaluate(secretKey, input)));
    }
    this.pool ??= import("./tasks.js").then(
      (loaded) => new Pool(new URL("./tasks.js", import.meta.url), loaded, this.jobs),
    );
    const pool = await this.pool;
    return pool.run("evaluateInputs", { secretKey, label, inputs }, { cost: inputs.length * INPUT_MS });
  }
}
