import { type TweakedKey, tweakKey } from "../kernels/native/poprf.js";
import { GroupCommit } from "../platform/files/group-commit.js";
import { defaultJobs } from "../platform/threads/capacity.js";
import { later } from "../platform/threads/ordered.js";
import { Pool } from "../platform/threads/pool.js";
import { requireTestKeys } from "../protocol/public-parameters.js";
import type { RandomnessRefusal, RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { plural } from "../words.js";
import { CurrentKey, requirePublished } from "./key-store.js";
import type { EpochKey } from "./keys.js";
import { isReleased } from "./mail-record.js";
import { type Identity, Quota, type QuotaSetting } from "./quota.js";
import { type QuotaPool, quotaPool, removeCounts } from "./quota-ledger.js";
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
/** About what it costs to evaluate an element. Checking one costs a tenth of that. */
const ELEMENT_MS = 0.3;

/** Requests with fewer elements are short: they go to a thread together, and are checked without one. */
const SHORT_BELOW = 16;

const costOf = (requests: readonly RandomnessRequest[]): number =>
  requests.reduce((sum, { blinded }) => sum + blinded.length * ELEMENT_MS, 0);

const isShort = ({ blinded }: RandomnessRequest): boolean => blinded.length < SHORT_BELOW;

/** The tweak is the same for a whole epoch. An entry goes when its key does. */
const tweakedKeys = new WeakMap<EpochKey, TweakedKey>();

interface Call {
  readonly request: RandomnessRequest;
  readonly identity: Identity | undefined;
}

/** What a stage gives for each request of a group: the call, to go on to the next stage, or its refusal. */
type Passed = Call | RandomnessRefusal;

const isCall = (each: Passed): each is Call => "request" in each;

/** It is wrapped, so that a group ends once its work is handed out, not once that is done. */
interface Pending {
  readonly response: RandomnessResponse | Promise<RandomnessResponse>;
}

/** The threads of a server, however many folders it has. */
interface Pools {
  readonly evaluation: Pool<typeof tasks>;
  readonly quota: QuotaPool;
}

export function serverPools(jobs: number = defaultJobs(THREAD_MIB)): Pools {
  return { evaluation: new Pool(new URL("./tasks.js", import.meta.url), tasks, jobs), quota: quotaPool() };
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
  private readonly groups = new GroupCommit<Call, Pending>((calls) => this.start(calls));
  private shortWork: Promise<unknown> = Promise.resolve();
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
    return (await this.groups.add({ request, identity })).response;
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

  /** The charge comes after every check and before the evaluation: a refusal is free, and a crash gives nothing away. */
  private async start(calls: readonly Call[]): Promise<Pending[]> {
    const key = await this.key.get();
    requireTestKeys(this.options.seed, key.test);
    const checked = await this.check(calls, key);
    const charged = this.quota ? await this.charge(this.quota, checked, key) : checked;
    if (this.quota && charged.some(isCall) && (await this.hasRotatedSince(key))) return this.start(calls);
    return this.evaluate(charged, key);
  }

  /** Without a quota, the elements are checked as they are evaluated. */
  private check(calls: readonly Call[], key: EpochKey): Promise<Passed[]> {
    const { dir, mailbox, background } = this.options;
    const released = isReleased(dir, mailbox, key.round);
    const checkElements = async (request: RandomnessRequest): Promise<RandomnessRefusal | undefined> =>
      isShort(request)
        ? tasks.checkElements(request)
        : this.pool.run("checkElements", request, { cost: costOf([request]) / 10, background });
    return Promise.all(
      calls.map(
        async (call) =>
          checkRound(call.request, key, released) ??
          (this.quota && (await checkElements(call.request))) ??
          call,
      ),
    );
  }

  private async charge(quota: Quota, passed: readonly Passed[], key: EpochKey): Promise<Passed[]> {
    const charges = passed.filter(isCall).map(({ identity, request }) => {
      if (!identity) throw new TypeError("a quota needs an identity");
      return [identity, request.blinded.length] as const;
    });
    const grants = charges.length > 0 ? await quota.charge(key, charges) : [];
    // The limit takes a look at the forms on disk, which a flood of refusals must not repeat for each.
    let limit: number | undefined;
    return passed.map((each) => {
      if (!isCall(each) || grants.shift()?.granted) return each;
      limit ??= quota.elementsIn(key.round);
      return overQuota(each.request, limit);
    });
  }

  /** A rotation since the key was read has removed the counts that its charges should have met. */
  private async hasRotatedSince(key: EpochKey): Promise<boolean> {
    const now = await this.key.get();
    if (Buffer.compare(now.secretKey, key.secretKey) === 0) return false;
    await removeCounts(this.options.dir, (epoch) => epoch < now.round.epoch);
    return true;
  }

  /** Each thread gets one share of the short requests. Any other request is a task of its own. */
  private async evaluate(passed: readonly Passed[], key: EpochKey): Promise<Pending[]> {
    const responses = new Map<RandomnessRequest, Promise<RandomnessResponse>>();
    const run = (requests: RandomnessRequest[]): Promise<unknown> => {
      const all = this.runTask(requests, key);
      for (const [index, request] of requests.entries())
        responses.set(request, later(all.then((each) => each[index])));
      return all;
    };
    const requests = passed.filter(isCall).map(({ request }) => request);
    const short = requests.filter(isShort);
    const share = Math.ceil(short.length / this.pool.size);
    const shares: Promise<unknown>[] = [];
    while (short.length > 0) shares.push(run(short.splice(0, share)));
    for (const request of requests) if (!isShort(request)) void run([request]);
    const before = this.shortWork;
    this.shortWork = Promise.allSettled(shares);
    // While the threads have two groups to do, nothing is lost if the next one waits and grows.
    await before;
    return passed.map((each) => ({
      response: isCall(each) ? (responses.get(each.request) as Promise<RandomnessResponse>) : each,
    }));
  }

  private runTask(requests: RandomnessRequest[], key: EpochKey): Promise<RandomnessResponse[]> {
    const { seed, background } = this.options;
    const { secretKey, round } = key;
    if (!tweakedKeys.has(key)) tweakedKeys.set(key, tweakKey(secretKey, Buffer.from(round.label)));
    const task = { requests, checked: !!this.quota, secretKey, tweaked: tweakedKeys.get(key), seed };
    // Without a cost, no other client's request is queued behind it.
    const isBatch = background && requests[0].blinded.length >= ELEMENTS_PER_THREAD;
    return this.pool.run("evaluateEach", task, isBatch ? {} : { cost: costOf(requests), background });
  }
}
