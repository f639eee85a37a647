import { StarError } from "../errors.js";
import { GroupCommit } from "../files/group-commit.js";
import { type TweakedKey, tweakKey } from "../native/poprf.js";
import { requireTestKeys } from "../protocol/public-parameters.js";
import type { RandomnessRefusal, RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { publicPath, secretPath } from "../store/key-folder.js";
import { defaultJobs } from "../threads/capacity.js";
import { later } from "../threads/ordered.js";
import { Pool } from "../threads/pool.js";
import { plural } from "../words.js";
import { CurrentKey } from "./key-store.js";
import type { EpochKey } from "./keys.js";
import { isReleased } from "./mail-record.js";
import { type Identity, Quota, type QuotaPool, type QuotaSetting, quotaPool, removeCounts } from "./quota.js";
import type { Registry } from "./registry.js";
import { checkRound, parseRequest, refuse } from "./request.js";
import * as tasks from "./tasks.js";
import { ELEMENTS_PER_THREAD } from "./turns.js";

export interface EvaluatorOptions {
  readonly dir: string;
  readonly jobs?: number | undefined;
  readonly seed?: string | undefined;
  /** Without one, there is no limit. */
  readonly quota?: QuotaSetting | undefined;
  /** The folder in which mail waits, if the server takes any. */
  readonly mailbox?: string | undefined;
  readonly registry?: Registry | undefined;
  /** Keep all heavy work off the calling thread, which has connections to serve. */
  readonly background?: boolean | undefined;
}

const THREAD_MIB = 48;
/** Evaluating so many takes about as long as a thread takes to start. */
const FEW_ELEMENTS = 256;

/** Requests with fewer elements are short: they go to a thread together, and are checked without one. */
const SHORT_BELOW = 16;

const isShort = ({ blinded }: RandomnessRequest): boolean => blinded.length < SHORT_BELOW;

/** The tweak is the same for a whole epoch. An entry goes when its key does. */
const tweakedKeys = new WeakMap<EpochKey, TweakedKey>();

/** A request on its way to an answer. */
interface Call {
  readonly request: RandomnessRequest;
  readonly identity: Identity | undefined;
  response?: RandomnessResponse | Promise<RandomnessResponse> | undefined;
}

const unanswered = (calls: readonly Call[]): Call[] => calls.filter(({ response }) => response === undefined);

/** The threads of a server, however many folders it has. */
interface Pools {
  readonly evaluation: Pool<typeof tasks>;
  readonly quota: QuotaPool;
}

export function serverPools(jobs: number = defaultJobs(THREAD_MIB)): Pools {
  return { evaluation: new Pool(new URL("./tasks.js", import.meta.url), tasks, jobs), quota: quotaPool() };
}

export function requirePublished(dir: string, { publicText, round }: EpochKey): void {
  if (publicText !== undefined) return;
  throw new StarError(
    "BAD_FILE",
    `${publicPath(dir)} is missing or disagrees with ${secretPath(dir)}, as after an interrupted rotation`,
    `star rotate --to ${round.epoch} repairs it`,
  );
}

function overQuota(request: RandomnessRequest, limit: number): RandomnessRefusal {
  return refuse(request, "rate-limited", `the quota is ${plural(limit, "element")} an epoch`);
}

/**
 * The randomness server of one key folder, apart from how requests reach it. Requests that wait at the same time form
 * a group, which shares its readings of the key, its trip to the disk and its trips to the threads.
 */
export class Evaluator {
  readonly quota: Quota | undefined;
  private readonly groups = new GroupCommit<Call, Call>((calls) => this.start(calls));
  private shortWork: Promise<unknown> = Promise.resolve();
  private elements = 0;
  private readonly pool: Pool<typeof tasks>;

  /** Evaluators that share their pools must close together. */
  constructor(
    private readonly options: EvaluatorOptions,
    readonly key: CurrentKey,
    private readonly pools: Pools,
  ) {
    const { dir, quota, registry, background = false } = options;
    this.pool = pools.evaluation;
    this.quota =
      quota === undefined
        ? undefined
        : new Quota(dir, quota, pools.quota, background, (epoch) => registry?.takenIn(epoch) ?? []);
  }

  /** Fails unless the folder holds keys that can answer now. */
  static async open(options: EvaluatorOptions): Promise<Evaluator> {
    const key = new CurrentKey(options.dir);
    const current = await key.get();
    requirePublished(options.dir, current);
    requireTestKeys(options.seed, current.test);
    return new Evaluator(options, key, serverPools(options.jobs));
  }

  /** How many requests to keep under way. */
  get depth(): number {
    return this.pool.depth;
  }

  /** Answers any parsed JSON value, or `undefined` for what was not JSON. A bad request gets a refusal. */
  async answer(value: unknown, identity?: Identity): Promise<RandomnessResponse> {
    const request = parseRequest(value);
    if ("error" in request) return request;
    const { response } = await this.groups.add({ request, identity });
    return response as Promise<RandomnessResponse>;
  }

  /**
   * Refuses at once what no identity could be granted. It looks at no count, since a request that is refused later
   * costs nothing, and would read a neighbour's balance for free.
   */
  async screen(request: RandomnessRequest): Promise<RandomnessRefusal | undefined> {
    const key = await this.key.get();
    const limit = this.quota?.elementsIn(key.round) ?? Number.POSITIVE_INFINITY;
    return (
      checkRound(request, key) ?? (request.blinded.length > limit ? overQuota(request, limit) : undefined)
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.pool.close(), this.pools.quota.close()]);
  }

  /** Gives each call of a group its refusal, or the promise of its evaluation. */
  private async start(group: readonly Call[]): Promise<Call[]> {
    const { dir, mailbox, seed, background } = this.options;
    const key = await this.key.get();
    requireTestKeys(seed, key.test);
    const released = isReleased(dir, mailbox, key.round);
    const calls: Call[] = group.map((call) => ({
      ...call,
      response: checkRound(call.request, key, released),
    }));
    for (const { request } of unanswered(calls)) this.elements += request.blinded.length;
    const small = !background && this.elements <= FEW_ELEMENTS;
    if (this.quota && (await this.charge(this.quota, calls, key, small))) {
      // A rotation since the key was read has removed the counts that this charge should have met.
      const now = await this.key.get();
      if (Buffer.compare(now.secretKey, key.secretKey) !== 0) {
        await removeCounts(dir, (epoch) => epoch < now.round.epoch);
        return this.start(group);
      }
    }
    const short = unanswered(calls).filter(({ request }) => isShort(request));
    const before = this.shortWork;
    const shares: Promise<unknown>[] = [];
    const each = Math.ceil(short.length / this.pool.size);
    while (short.length > 0) shares.push(this.evaluate(short.splice(0, each), key, small));
    this.shortWork = Promise.allSettled(shares);
    for (const call of unanswered(calls)) void this.evaluate([call], key, small);
    // While the threads have two groups to do, nothing is lost if the next one waits and grows.
    await before;
    return calls;
  }

  /** Gives the calls their responses, from one task for a thread. */
  private evaluate(calls: readonly Call[], key: EpochKey, small: boolean): Promise<unknown> {
    const { seed, background } = this.options;
    const requests = calls.map(({ request }) => request);
    const { secretKey, round } = key;
    if (!tweakedKeys.has(key)) tweakedKeys.set(key, tweakKey(secretKey, Buffer.from(round.label)));
    const task = { requests, checked: !!this.quota, secretKey, tweaked: tweakedKeys.get(key), seed };
    const long = background && requests[0].blinded.length >= ELEMENTS_PER_THREAD;
    const responses = this.pool.run("evaluateEach", task, { small, long });
    for (const [index, call] of calls.entries()) call.response = later(responses.then((all) => all[index]));
    return responses;
  }

  /**
   * Comes after every other check and before the evaluation: a refusal is free, and a crash gives nothing away.
   * Says whether any call was granted.
   */
  private async charge(
    quota: Quota,
    calls: readonly Call[],
    key: EpochKey,
    small: boolean,
  ): Promise<boolean> {
    const checks = unanswered(calls).map(async (call) => {
      const { request } = call;
      call.response = isShort(request)
        ? tasks.checkElements(request)
        : await this.pool.run("checkElements", request, { small });
    });
    await Promise.all(checks);
    const payers = unanswered(calls);
    if (payers.length === 0) return false;
    const grants = await quota.charge(
      key,
      payers.map(({ identity, request }) => {
        if (!identity) throw new TypeError("a quota needs an identity");
        return [identity, request.blinded.length];
      }),
    );
    const limit = quota.elementsIn(key.round);
    for (const [index, call] of payers.entries())
      if (!grants[index].granted) call.response = overQuota(call.request, limit);
    return grants.some(({ granted }) => granted);
  }
}
