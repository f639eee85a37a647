// The key folders that one server holds, with the health and the metrics of each.

import { realpathSync } from "node:fs";
import { ifPossible, StarError } from "../errors.js";
import { epochMetrics, perCollection } from "../formats/store/epoch-metrics.js";
import type { Metric } from "../platform/http/router.js";
import { secondsOverdue } from "../protocol/public-parameters.js";
import type { RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
import { Evaluator, serverPools } from "./evaluator.js";
import { CurrentKey, folderParameters, requirePublished } from "./key-store.js";
import type { Identity, Quota, QuotaSetting } from "./quota.js";
import { Registry } from "./registry.js";
import { RotatingKey, type RotationListener, requirePeriod } from "./rotating-key.js";
import { Turns } from "./turns.js";

export interface CollectionsOptions extends RotationListener {
  readonly dirs: readonly string[];
  readonly jobs?: number | undefined;
  readonly quota?: QuotaSetting | undefined;
  /** The folder in which mail waits, if the server takes any. */
  readonly mailbox?: string | undefined;
  /** Close each epoch when the clock leaves it. */
  readonly rotate?: boolean | undefined;
}

/** For fewer elements, a look at the quota beforehand costs more than it can save. */
const SCREENED_ABOVE = 16;

export class Collection {
  elementsEvaluated = 0;
  quotaRefusals = 0;
  onQuotaRefusal: () => void = () => {};

  constructor(
    readonly name: string,
    readonly dir: string,
    readonly key: CurrentKey,
    private readonly evaluator: Evaluator,
    private readonly turns: Turns,
    readonly registry?: Registry,
  ) {}

  get quota(): Quota | undefined {
    return this.evaluator.quota;
  }

  /** Gives `undefined` if the request was dropped while it waited for its turn. */
  async answer(
    request: RandomnessRequest,
    identity: Identity,
    abandoned: () => boolean = () => false,
  ): Promise<RandomnessResponse | undefined> {
    const { evaluator, turns } = this;
    const claim = { identity: identity.value, elements: request.blinded.length, abandoned };
    const hopeless = claim.elements > SCREENED_ABOVE ? await evaluator.screen(request) : undefined;
    const response = hopeless ?? (await turns.take(claim, () => evaluator.answer(request, identity)));
    if (response === undefined) return undefined;
    if (!("error" in response)) this.elementsEvaluated += response.evaluated.length;
    else if (response.error === "rate-limited") {
      this.quotaRefusals++;
      this.onQuotaRefusal();
    }
    return response;
  }

  async healthy(): Promise<boolean> {
    const { publicText, period, round } = await this.key.get();
    return publicText !== undefined && (period === undefined || secondsOverdue(round.epoch, period) < period);
  }

  async close(): Promise<void> {
    await Promise.all([this.key instanceof RotatingKey && this.key.close(), this.evaluator.close()]);
  }
}

/** From collection to folder, with the last of `dirs` last. A folder that is named twice counts once. */
function foldersOf({ dirs, rotate }: CollectionsOptions): Map<string, string> {
  const folders = new Map<string, string>();
  for (const dir of dirs) {
    const { collection, period } = folderParameters(dir);
    if (rotate) requirePeriod(dir, period);
    const rival = folders.get(collection);
    if (rival !== undefined && ifPossible(() => realpathSync(rival) === realpathSync(dir)) !== true) {
      throw new StarError(
        "USAGE",
        `${rival} and ${dir} both hold the collection ${collection}`,
        "give one --dir for each collection; star keygen --collection names a new one",
      );
    }
    folders.delete(collection);
    folders.set(collection, dir);
  }
  return folders;
}

/** Fails unless some folder can answer now. The others are served as soon as they are mended. */
export async function openCollections(options: CollectionsOptions): Promise<Collection[]> {
  const { jobs, quota, mailbox, rotate, onError } = options;
  const folders = foldersOf(options);
  const pools = serverPools(jobs);
  const turns = new Turns(pools.evaluation.size);
  const collections: Collection[] = [];
  const faults: unknown[] = [];
  for (const [name, dir] of folders) {
    // A lone folder without a mailbox gets every request, so it may take up another collection while it is served.
    const fixed = folders.size > 1 || mailbox ? name : undefined;
    const key = rotate ? new RotatingKey(dir, fixed, options) : new CurrentKey(dir, fixed);
    try {
      requirePublished(dir, await key.get());
    } catch (error) {
      if (faults.push(error) === folders.size) throw error;
    }
    const registry = mailbox === undefined ? undefined : new Registry(dir, mailbox, name);
    const evaluator = new Evaluator({ dir, quota, mailbox, registry, background: true }, key, pools);
    collections.push(new Collection(name, dir, key, evaluator, turns, registry));
  }
  for (const fault of faults) onError(fault);
  await Promise.all(collections.map(({ key }) => key instanceof RotatingKey && key.start()));
  return collections;
}

/** A folder whose key cannot be read gives its counters, but no gauges of its epoch. */
export async function metricsOf(collections: readonly Collection[]): Promise<Metric[]> {
  const keys = await Promise.all(collections.map(({ key }) => key.get().catch(() => undefined)));
  const counter = perCollection(collections, ({ name }, index) => keys[index]?.round.collection ?? name);
  return [
    ...epochMetrics(keys.flatMap((key) => (key ? { ...key.round, period: key.period } : []))),
    counter("star_quota_refusals_total", "Requests refused for want of quota.", (each) => each.quotaRefusals),
    counter("star_elements_evaluated_total", "Blinded elements evaluated.", (each) => each.elementsEvaluated),
  ];
}
