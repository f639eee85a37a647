import { StarError } from "../errors.js";
import { requireTestKeys } from "../protocol/public-parameters.js";
import type { RandomnessRefusal, RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { publicPath, secretPath } from "../store/key-folder.js";
import { defaultJobs } from "../threads/capacity.js";
import { Pool } from "../threads/pool.js";
import { plural } from "../words.js";
import { CurrentKey } from "./key-store.js";
import type { EpochKey } from "./keys.js";
import { type Balance, type Identity, Quota, removeCounts } from "./quota.js";
import { checkRound, parseRequest, refuse } from "./request.js";
import * as tasks from "./tasks.js";
import { ELEMENTS_PER_THREAD } from "./turns.js";

export interface EvaluatorOptions {
  readonly dir: string;
  readonly jobs?: number | undefined;
  readonly seed?: string | undefined;
  /** How many elements each identity may have evaluated in an epoch. */
  readonly quota?: number | undefined;
  /** Keep all heavy work off the calling thread, which has connections to serve. */
  readonly background?: boolean | undefined;
}

const THREAD_MIB = 48;
/** Evaluating so many takes about as long as a thread takes to start. */
const FEW_ELEMENTS = 256;

export function evaluationPool(jobs: number = defaultJobs(THREAD_MIB)): Pool<typeof tasks> {
  return new Pool(new URL("./tasks.js", import.meta.url), tasks, jobs);
}

export function requirePublished(dir: string, { publicText, round }: EpochKey): void {
  if (publicText !== undefined) return;
  throw new StarError(
    "BAD_FILE",
    `${publicPath(dir)} is missing or disagrees with ${secretPath(dir)}, as after an interrupted rotation`,
    `star rotate --to ${round.epoch} repairs it`,
  );
}

function overQuota(
  request: RandomnessRequest,
  { granted, limit, left }: Balance,
): RandomnessRefusal | undefined {
  if (granted) return undefined;
  return refuse(
    request,
    "rate-limited",
    `the quota is ${plural(limit, "element")} an epoch, with ${left} left`,
  );
}

/** The randomness server of one key folder, apart from how requests reach it. */
export class Evaluator {
  readonly quota: Quota | undefined;
  private turn: Promise<unknown> = Promise.resolve();
  private elements = 0;

  /** Evaluators that share a pool must close together. */
  constructor(
    private readonly options: EvaluatorOptions,
    readonly key: CurrentKey,
    private readonly pool: Pool<typeof tasks>,
  ) {
    const { dir, quota, background = false } = options;
    this.quota = quota === undefined ? undefined : new Quota(dir, quota, background);
  }

  /** Fails unless the folder holds keys that can answer now. */
  static async open(options: EvaluatorOptions): Promise<Evaluator> {
    const key = new CurrentKey(options.dir);
    const current = await key.get();
    requirePublished(options.dir, current);
    requireTestKeys(options.seed, current.test);
    return new Evaluator(options, key, evaluationPool(options.jobs));
  }

  /** How many requests to keep under way. */
  get depth(): number {
    return this.pool.depth;
  }

  /** Answers any parsed JSON value, or `undefined` for what was not JSON. A bad request gets a refusal. */
  async answer(value: unknown, identity?: Identity): Promise<RandomnessResponse> {
    const key = await this.key.get();
    const { seed } = this.options;
    requireTestKeys(seed, key.test);
    const request = parseRequest(value);
    if ("error" in request) return request;
    const wrongRound = checkRound(request, key);
    if (wrongRound) return wrongRound;
    this.elements += request.blinded.length;
    const small = !this.options.background && this.elements <= FEW_ELEMENTS;
    if (this.quota) {
      if (!identity) throw new TypeError("a quota needs an identity");
      const refusal = await this.charge(this.quota, identity, request, key, small);
      if (refusal) return refusal;
      // A rotation since the key was read has removed the counts that this charge should have met.
      const now = await this.key.get();
      if (Buffer.compare(now.secretKey, key.secretKey) !== 0) {
        await removeCounts(this.options.dir, (epoch) => epoch < now.round.epoch);
        return this.answer(value, identity);
      }
    }
    const long = this.options.background && request.blinded.length >= ELEMENTS_PER_THREAD;
    return this.pool.run("evaluate", { request, secretKey: key.secretKey, seed }, { small, long });
  }

  /** The refusal that `answer` would give, as far as that needs no curve arithmetic. Nothing is charged. */
  async screen(request: RandomnessRequest, identity: Identity): Promise<RandomnessRefusal | undefined> {
    const { quota } = this;
    const key = await this.key.get();
    return (
      checkRound(request, key) ??
      (quota && overQuota(request, await quota.wouldGrant(identity, key, request.blinded.length)))
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.quota?.close()]);
  }

  /** Comes after every other check and before the evaluation: a refusal is free, and a crash gives nothing away. */
  private async charge(
    quota: Quota,
    identity: Identity,
    request: RandomnessRequest,
    key: EpochKey,
    small: boolean,
  ): Promise<RandomnessRefusal | undefined> {
    // The checks end in any order, but the quota goes to the request that came first.
    const checked = this.pool.run("checkElements", request, { small });
    const inTurn = Promise.all([checked, this.turn]);
    this.turn = inTurn.then(
      () => {},
      () => {},
    );
    const [malformed] = await inTurn;
    if (malformed) return malformed;
    return overQuota(request, await quota.charge(identity, key, request.blinded.length));
  }
}
