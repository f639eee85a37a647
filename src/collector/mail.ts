// Turns a mailbox's released batches into results. An epoch has one batch, so its one result is final at once.

import { join } from "node:path";
import { StarError } from "../errors.js";
import { noteRejection, type Rejections } from "../formats/reports/report-lines.js";
import type { AskedRound } from "../formats/results/summary.js";
import { publishedKeys, readGatewayKeys } from "../formats/store/gateway-keys.js";
import { gatewayKeyPath } from "../formats/store/key-folder.js";
import { groupBy } from "../group-by.js";
import type { Lock } from "../platform/files/lock.js";
import { asBuffer } from "../platform/text/lines.js";
import type { Source } from "../platform/text/source.js";
import { type GatewayKey, usableKey } from "../protocol/ohttp/key-config.js";
import { syncForms } from "./forms.js";
import { askedRounds } from "./questions.js";
import { type Batch, RemoteMailbox } from "./remote-mailbox.js";
import { type EpochSummary, isUsable, madeFromOthers, readResult } from "./results.js";
import { type OpenEpoch, type Run, type RunOptions, type Step, underLease } from "./run.js";
import { noticeResult } from "./silence.js";

export interface MailOptions extends RunOptions {
  readonly mailbox: URL;
  readonly tokenFile: string;
  /** The folder of `gateway.key`. */
  readonly dir: string;
}

class MailCollector {
  private readonly keys: GatewayKey[];
  /** The `gateway.pub` of each of the keys. */
  private readonly held: readonly Buffer[];
  readonly mailbox: RemoteMailbox;

  /** A missing key should show today, not on the day of the first batch. */
  constructor(private readonly options: MailOptions) {
    this.keys = readGatewayKeys(options.dir);
    this.held = this.keys.map((key) => asBuffer(publishedKeys([key])));
    this.mailbox = new RemoteMailbox(options);
  }

  async *collect(batch: Batch, results: string, lease: Lock): AsyncGenerator<Step> {
    const { epoch } = batch;
    const { purge } = this.options;
    const earlier = readResult(results, epoch);
    if (batch.loss === "no-batch") {
      if (!earlier) yield { did: "lost", epoch };
    } else {
      if (earlier && earlier.inputs !== batch.digest)
        throw madeFromOthers(results, epoch, "the mailbox's batch");
      if (!earlier || !(await isUsable(results, earlier, purge)))
        yield* noticeResult(results, await this.aggregate(batch, results, lease));
    }
    if (!purge) return;
    await this.mailbox.delete(batch);
    yield { did: "purged", epoch };
  }

  async *follow(open: OpenEpoch): AsyncGenerator<Step> {
    const { lost, inUse } = await syncForms(this.mailbox, this.options.results, open.collection, this.hasKey);
    if (lost.length > 0) yield { did: "registered", ids: lost };
    yield { did: "open", ...open, forms: inUse };
  }

  private readonly hasKey = ({ gateway }: Pick<Batch, "gateway">): boolean => {
    const key = usableKey(gateway);
    return key !== undefined && this.held.some((each) => each.equals(key));
  };

  private async aggregate(batch: Batch, results: string, lease: Lock): Promise<EpochSummary> {
    const { keys, mailbox, options, hasKey } = this;
    const { parameters, digest: inputs, loss, turnedAway } = batch;
    const { collection, epoch } = parameters;
    // With a wrong folder no line would open, and a purge would lose the epoch.
    if (![batch, ...batch.forms].some(hasKey)) {
      throw new StarError(
        "BAD_FILE",
        `${gatewayKeyPath(options.dir)} does not hold the key that ${collection} epoch ${epoch} is sealed to`,
        "name the folder with the gateway.key whose gateway.pub the key holder had, with --dir",
      );
    }
    const lines = new Map<string, number>();
    const questions = (): AskedRound[] => askedRounds(batch, lines, hasKey);
    const asked = new Set(questions().map(({ round }) => round));
    // A run that finds nothing new should not wait for the aggregator to load.
    const { openStage } = await import("../formats/store/open.js");
    const { writeResult } = await import("./rows.js");
    const refused: Rejections = new Map();
    const name = `the batch of ${collection} epoch ${epoch}`;
    async function* reports(): AsyncGenerator<Buffer> {
      const sealed: Source = { name, bytes: mailbox.batch(batch), layout: "lines" };
      const opened = openStage([sealed], { keys, parameters, asked }, options.jobs);
      for await (const { bytes, rejected, places } of opened) {
        for (const rejection of rejected) noteRejection(refused, rejection);
        for (const [label, count] of places) lines.set(label, (lines.get(label) ?? 0) + count);
        yield asBuffer(bytes);
      }
    }
    const sources: Source[] = [{ name, bytes: reports(), layout: "lines" }];
    const ofMail = { refused, inputs, loss, turnedAway, questions };
    const origin = { collection, parameters, published: parameters, ...ofMail };
    return writeResult(results, epoch, sources, { ...options, ...origin, lease });
  }
}

/** `onFault` hears of the epochs that have no batch. */
export async function mailRuns(options: MailOptions, onFault: (error: StarError) => void): Promise<Run[]> {
  const collector = new MailCollector(options);
  const { batches, open, faults } = await collector.mailbox.list();
  for (const fault of faults) onFault(fault);
  const byCollection = groupBy(batches, ({ parameters }) => parameters.collection);
  const collecting = Array.from(byCollection, ([collection, own]): Run => {
    const results = join(options.results, collection);
    return [
      collection,
      underLease(results, options, own, (batch, lease) => collector.collect(batch, results, lease)),
    ];
  });
  return [...collecting, ...open.map((each): Run => [each.collection, collector.follow(each)])];
}
