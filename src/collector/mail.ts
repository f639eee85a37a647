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
import type { Form } from "../protocol/form.js";
import { usableKey } from "../protocol/ohttp/key-config.js";
import { syncForms } from "./forms.js";
import { askedRounds } from "./questions.js";
import { type Batch, RemoteMailbox } from "./remote-mailbox.js";
import { type EpochSummary, hasWholeRows, madeFromOthers, readResult } from "./results.js";
import { type OpenEpoch, type Run, type RunOptions, type Step, underLease } from "./run.js";
import { noticeSilence } from "./silence.js";

export interface MailOptions extends RunOptions {
  readonly mailbox: URL;
  readonly tokenFile: string;
  /** The folder of `gateway.key`. */
  readonly dir: string;
}

/** Gives the test whether `gateway.key` holds the key of a `gateway.pub`. */
function keyTest(dir: string): (gateway: Uint8Array) => boolean {
  const held = readGatewayKeys(dir).map((key) => publishedKeys([key]));
  return (gateway) => held.some((each) => Buffer.compare(each, usableKey(gateway) ?? new Uint8Array()) === 0);
}

async function aggregateBatch(
  mailbox: RemoteMailbox,
  released: Batch,
  options: MailOptions,
  lease: Lock,
): Promise<EpochSummary> {
  const { parameters, digest: inputs, loss, turnedAway } = released;
  const { collection, epoch } = parameters;
  const hasKey = keyTest(options.dir);
  // With a wrong folder no line would open, and a purge would lose the epoch.
  if (![released, ...released.forms].some(({ gateway }) => hasKey(gateway))) {
    throw new StarError(
      "BAD_FILE",
      `${gatewayKeyPath(options.dir)} does not hold the key that ${collection} epoch ${epoch} is sealed to`,
      "name the folder with the gateway.key whose gateway.pub the key holder had, with --dir",
    );
  }
  const keys = readGatewayKeys(options.dir);
  const lines = new Map<string, number>();
  const questions = (): AskedRound[] => askedRounds(released, lines, hasKey);
  const asked = new Set(questions().map(({ round }) => round));
  // A run that finds nothing new should not wait for the aggregator to load.
  const { openStage } = await import("../formats/store/open.js");
  const { writeResult } = await import("./rows.js");
  const refused: Rejections = new Map();
  const name = `the batch of ${collection} epoch ${epoch}`;
  async function* reports(): AsyncGenerator<Buffer> {
    const batch: Source = { name, bytes: mailbox.batch(released), layout: "lines" };
    for await (const { bytes, rejected, places } of openStage(
      [batch],
      { keys, parameters, asked },
      options.jobs,
    )) {
      for (const rejection of rejected) noteRejection(refused, rejection);
      for (const [label, count] of places) lines.set(label, (lines.get(label) ?? 0) + count);
      yield asBuffer(bytes);
    }
  }
  const sources: Source[] = [{ name, bytes: reports(), layout: "lines" }];
  const origin = {
    collection,
    parameters,
    published: parameters,
    refused,
    inputs,
    loss,
    turnedAway,
    questions,
  };
  return writeResult(join(options.results, collection), epoch, sources, { ...options, ...origin, lease });
}

async function* collectBatch(
  mailbox: RemoteMailbox,
  released: Batch,
  options: MailOptions,
  lease: Lock,
): AsyncGenerator<Step> {
  const { collection, epoch } = released.parameters;
  const results = join(options.results, collection);
  const earlier = readResult(results, epoch);
  if (released.loss === "no-batch") {
    if (!earlier) yield { did: "lost", epoch };
  } else {
    if (earlier && earlier.inputs !== released.digest)
      throw madeFromOthers(results, epoch, "the mailbox's batch");
    // Rows that do not match their summary are made again, since nothing could mend them after a purge.
    if (!earlier || (options.purge && !(await hasWholeRows(results, earlier)))) {
      const summary = await aggregateBatch(mailbox, released, options, lease);
      yield { did: "aggregated", epoch, summary };
      yield* noticeSilence(results, summary);
    }
  }
  if (!options.purge) return;
  await mailbox.delete(released);
  yield { did: "purged", epoch };
}

async function* follow(mailbox: RemoteMailbox, open: OpenEpoch, options: MailOptions): AsyncGenerator<Step> {
  const hasKey = keyTest(options.dir);
  const isOwn = ({ gateway }: Form): boolean => hasKey(gateway);
  const { lost, inUse } = await syncForms(mailbox, options.results, open.collection, isOwn);
  if (lost.length > 0) yield { did: "registered", ids: lost };
  yield { did: "open", ...open, forms: inUse };
}

/** `onFault` hears of the epochs that have no batch. */
export async function mailRuns(options: MailOptions, onFault: (error: StarError) => void): Promise<Run[]> {
  // A missing key should show today, not on the day of the first batch.
  readGatewayKeys(options.dir);
  const mailbox = new RemoteMailbox(options);
  const { batches: all, open, faults } = await mailbox.list();
  for (const fault of faults) onFault(fault);
  const byCollection = groupBy(all, ({ parameters }) => parameters.collection);
  const collecting = Array.from(byCollection, ([collection, listed]): Run => {
    const batches = new Map(listed.map((each) => [each.parameters.epoch, each]));
    const work = (epoch: number, lease: Lock): AsyncIterable<Step> =>
      collectBatch(mailbox, batches.get(epoch) as Batch, options, lease);
    return [collection, underLease(join(options.results, collection), options, () => batches.keys(), work)];
  });
  return [...collecting, ...open.map((each): Run => [each.collection, follow(mailbox, each, options)])];
}
