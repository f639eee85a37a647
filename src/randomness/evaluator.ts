import { StarError } from "../errors.js";
import { Pool } from "../io/pool.js";
import { publicPath, secretPath } from "../key-folder.js";
import type { RandomnessResponse } from "../protocol/messages.js";
import { requireTestKeys } from "../protocol/public-parameters.js";
import { CurrentKey } from "./current-key.js";
import { checkRequest } from "./request.js";
import * as tasks from "./tasks.js";

export interface EvaluatorOptions {
  readonly dir: string;
  readonly jobs?: number | undefined;
  readonly seed?: string | undefined;
}

/** About the work that it takes to start a thread. */
const FEW_ELEMENTS = 256;

/** The randomness server, apart from how requests reach it. */
export class Evaluator {
  readonly key: CurrentKey;
  private readonly pool: Pool<typeof tasks>;
  private elements = 0;

  private constructor(private readonly options: EvaluatorOptions) {
    this.key = new CurrentKey(options.dir);
    this.pool = new Pool(new URL("./tasks.js", import.meta.url), tasks, options.jobs);
  }

  /** Fails unless the folder holds keys that can answer now. */
  static async open(options: EvaluatorOptions): Promise<Evaluator> {
    const evaluator = new Evaluator(options);
    const { publicText, round, test } = await evaluator.key.get();
    if (publicText === undefined) {
      throw new StarError(
        "BAD_FILE",
        `${publicPath(options.dir)} is missing or disagrees with ${secretPath(options.dir)}, as after an interrupted rotation`,
        `star rotate --to ${round.epoch} repairs it`,
      );
    }
    requireTestKeys(options.seed, test);
    return evaluator;
  }

  /** How many requests to keep under way. */
  get depth(): number {
    return this.pool.depth;
  }

  /** Answers any parsed JSON value, or `undefined` for what was not JSON. A bad request gets a refusal. */
  async answer(value: unknown): Promise<RandomnessResponse> {
    const key = await this.key.get();
    const { seed } = this.options;
    requireTestKeys(seed, key.test);
    const request = checkRequest(value, key);
    if ("error" in request) return request;
    this.elements += request.blinded.length;
    const small = this.elements <= FEW_ELEMENTS;
    return this.pool.run("evaluate", { request, secretKey: key.secretKey, seed }, { small });
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
