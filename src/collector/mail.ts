// Turns a mailbox's released batches into results. An epoch has one batch, so its one result is final at once.

import { createHash } from "node:crypto";
import { join } from "node:path";
import { StarError } from "../errors.js";
import { noteRejection, type Rejections } from "../formats/reports/report-lines.js";
import { publishedKeys, readGatewayKeys } from "../formats/store/gateway-keys.js";
import { gatewayKeyPath } from "../formats/store/key-folder.js";
import { MAIL_VERSION, pinIn, type Released, releaseIn } from "../formats/store/mail.js";
import { groupBy } from "../group-by.js";
import type { Lock } from "../platform/files/lock.js";
import { readToken } from "../platform/http/bearer.js";
import { noAnswer } from "../platform/http/connect.js";
import { Endpoint } from "../platform/http/endpoint.js";
import { AGENT } from "../platform/http/message.js";
import { asBuffer } from "../platform/text/lines.js";
import type { Source } from "../platform/text/source.js";
import { type Failure, failureOf, under } from "../protocol/answer.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import { collectionUrl } from "../protocol/mail.js";
import { type GatewayKey, usableKey } from "../protocol/ohttp/key-config.js";
import { VersionedFile } from "../protocol/versioned-file.js";
import { type EpochSummary, hasWholeRows, madeFromOthers, readResult } from "./results.js";
import { type RunOptions, type Step, underLease } from "./run.js";

export interface MailOptions extends RunOptions {
  readonly mailbox: URL;
  readonly tokenFile: string;
  /** The folder of `gateway.key`. */
  readonly dir: string;
}

/** The timeout is for an answer to begin, which may wait for a release, and then for each pause in it. */
const LIMITS = { timeoutMs: 60_000, maxAnswerBytes: 64 << 20 };

/** The collector's requests to the key holder. */
class RemoteMailbox {
  private readonly headers: Record<string, string>;

  constructor(private readonly options: MailOptions) {
    this.headers = { authorization: `Bearer ${readToken(options.tokenFile)}`, ...AGENT };
  }

  /** The batches, and an error for each epoch that the mailbox cannot release. */
  async list(): Promise<{ batches: Released[]; faults: StarError[] }> {
    const url = under(this.options.mailbox, "mail");
    const body = await this.ask("get", url);
    const name = `the answer of ${url.origin}${url.pathname}`;
    const file = new VersionedFile(body.toString(), name, "check that --mailbox names the key holder", [
      MAIL_VERSION,
    ]);
    const { epochs, stuck = [] } = file.members;
    const isList = (list: unknown): list is JsonObject[] => Array.isArray(list) && list.every(isObject);
    if (!isList(epochs) || !isList(stuck)) throw file.damaged('"epochs" and "stuck" must list objects');
    const hint = "ask the key holder, whose server's log names the cause";
    return {
      batches: epochs.map((each) => ({ ...pinIn(file, each, name), ...releaseIn(file, each) })),
      faults: stuck.map(
        ({ collection, epoch }) =>
          new StarError("IO", `the mailbox cannot release ${collection} epoch ${epoch}`, hint),
      ),
    };
  }

  /** Fails at the end unless the bytes were those of the listed digest. */
  async *batch(released: Released): AsyncGenerator<Buffer> {
    const url = this.urlOf(released);
    const endpoint = new Endpoint(url, LIMITS);
    const digest = createHash("sha256");
    try {
      const answer = await endpoint.stream(this.headers);
      if (!("stream" in answer)) throw this.errorOf(url, failureOf(answer));
      for await (const bytes of answer.stream) {
        digest.update(bytes);
        yield bytes;
      }
    } catch (error) {
      throw error instanceof StarError ? error : this.errorOf(url, noAnswer(error));
    } finally {
      endpoint.close();
    }
    if (digest.digest("hex") === released.digest) return;
    throw new StarError(
      "BAD_RESPONSE",
      `${url.origin}${url.pathname} is not the batch that the mailbox lists, so it got no result`,
      "run again; if this lasts, ask the key holder to check any proxy on the way, and to remove that file if it is damaged",
    );
  }

  async delete(released: Released): Promise<void> {
    await this.ask("delete", this.urlOf(released));
  }

  private urlOf({ parameters: { collection, epoch } }: Released): URL {
    return collectionUrl(this.options.mailbox, collection, `mail/${epoch}`);
  }

  private async ask(method: "get" | "delete", url: URL): Promise<Buffer> {
    const endpoint = new Endpoint(url, LIMITS);
    const answer = await endpoint[method](this.headers).finally(() => endpoint.close());
    if ("body" in answer && answer.status === 200) return answer.body;
    throw this.errorOf(url, failureOf(answer));
  }

  private errorOf(url: URL, { failure, status, passing, remedy }: Failure): StarError {
    if (status === 401) {
      const message = `the mailbox at ${url.origin} does not accept the token in ${this.options.tokenFile}`;
      return new StarError(
        "REFUSED",
        message,
        "give the key holder that file, as collector.token beside star.key",
      );
    }
    const hint = passing
      ? "nothing is lost; run again"
      : "check --mailbox, and that the key holder serves with --mailbox";
    return new StarError("IO", `cannot use ${url.origin}${url.pathname}: ${failure}`, remedy ?? hint);
  }
}

/** The key that the batch is sealed to. Under another key no line would open, and a purge would lose the epoch. */
function keyFor({ gateway, parameters }: Released, dir: string): GatewayKey {
  const wanted = usableKey(gateway) as Uint8Array;
  const key = readGatewayKeys(dir).find((each) => Buffer.compare(publishedKeys([each]), wanted) === 0);
  if (key) return key;
  throw new StarError(
    "BAD_FILE",
    `${gatewayKeyPath(dir)} does not hold the key that ${parameters.collection} epoch ${parameters.epoch} is sealed to`,
    "name the folder with the gateway.key whose gateway.pub the key holder had, with --dir",
  );
}

async function aggregateBatch(
  mailbox: RemoteMailbox,
  released: Released,
  options: MailOptions,
  lease: Lock,
): Promise<EpochSummary> {
  const { parameters, digest: inputs, loss } = released;
  const { collection, epoch } = parameters;
  const keys = [keyFor(released, options.dir)];
  // A run that finds nothing new should not wait for the aggregator to load.
  const { openStage } = await import("../formats/store/open.js");
  const { writeResult } = await import("./rows.js");
  const refused: Rejections = new Map();
  const name = `the batch of ${collection} epoch ${epoch}`;
  async function* reports(): AsyncGenerator<Buffer> {
    const batch: Source = { name, bytes: mailbox.batch(released), layout: "lines" };
    for await (const { bytes, rejected } of openStage([batch], { keys, parameters }, options.jobs)) {
      for (const rejection of rejected) noteRejection(refused, rejection);
      yield asBuffer(bytes);
    }
  }
  const sources: Source[] = [{ name, bytes: reports(), layout: "lines" }];
  const origin = { parameters, published: parameters, refused, inputs, loss };
  return writeResult(join(options.results, collection), epoch, sources, { ...options, ...origin, lease });
}

async function* collectBatch(
  mailbox: RemoteMailbox,
  released: Released,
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
    if (!earlier || (options.purge && !(await hasWholeRows(results, earlier))))
      yield { did: "aggregated", epoch, summary: await aggregateBatch(mailbox, released, options, lease) };
  }
  if (!options.purge) return;
  await mailbox.delete(released);
  yield { did: "purged", epoch };
}

/** For each collection that has batches, a run that yields what it does. `onFault` hears of the epochs that have none. */
export async function mailRuns(
  options: MailOptions,
  onFault: (error: StarError) => void,
): Promise<[collection: string, run: AsyncIterable<Step>][]> {
  // A missing key should show today, not on the day of the first batch.
  readGatewayKeys(options.dir);
  const mailbox = new RemoteMailbox(options);
  const { batches: all, faults } = await mailbox.list();
  for (const fault of faults) onFault(fault);
  const byCollection = groupBy(all, ({ parameters }) => parameters.collection);
  return Array.from(byCollection, ([collection, listed]) => {
    const batches = new Map(listed.map((each) => [each.parameters.epoch, each]));
    const work = (epoch: number, lease: Lock): AsyncIterable<Step> =>
      collectBatch(mailbox, batches.get(epoch) as Released, options, lease);
    return [collection, underLease(join(options.results, collection), options, () => batches.keys(), work)];
  });
}
