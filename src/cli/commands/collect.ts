import { join } from "node:path";
import { type Command, Option } from "commander";
import type { Thresholds } from "../../aggregator/job.js";
import type { EpochLines } from "../../collector/by-epoch.js";
import { collect } from "../../collector/collect.js";
import type { Run, RunOptions } from "../../collector/run.js";
import { StarError } from "../../errors.js";
import { readAccepted, twoForOneCollection } from "../../formats/store/accepted.js";
import { collectorTokenPath, findPublished, publicPath } from "../../formats/store/key-folder.js";
import { neglectedCollections, openStore } from "../../formats/store/store.js";
import { makeDurableFolder } from "../../platform/files/files.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { addMemoryOptions, define, dirOption, type MemoryFlags, nonEmpty } from "../options/common.js";
import { serverUrl } from "../options/network.js";
import { acceptedSources, addStoreOptions, type StoreFlags } from "../options/store.js";
import { thresholdOrRange } from "../options/threshold.js";
import { Outputs, openInputs } from "../streams.js";
import { tellStep, warnOfEarlyReports, warnOfOtherCollections } from "../terminal/collect-notes.js";
import { note, warn } from "../terminal/messages.js";

interface Flags extends Partial<StoreFlags>, MemoryFlags {
  readonly late: number;
  readonly mailbox?: string;
  readonly tokenFile?: string;
  readonly threshold?: Thresholds;
  readonly dir: string;
  readonly results: string;
  readonly purge?: boolean;
  readonly aux: boolean;
  readonly auxStats?: boolean;
}

type Options = Omit<Flags, "threshold"> & Thresholds & RunOptions;

/** Notes a failure, and lets the work go on. */
type Keep = (error: unknown) => void;

async function readEachAccepted(flags: Pick<StoreFlags, "accept">, keep: Keep): Promise<PublicParameters[]> {
  const accepted: PublicParameters[] = [];
  for (const source of acceptedSources(flags)) {
    const published = await readAccepted(source).catch(keep);
    if (published && accepted.some(({ collection }) => collection === published.collection))
      throw twoForOneCollection(published.collection);
    if (published) accepted.push(published);
  }
  return accepted;
}

async function* storeRuns(options: RunOptions & StoreFlags, keep: Keep): AsyncGenerator<Run> {
  const { store, accept } = options;
  const accepted = await readEachAccepted(options, keep);
  if (accepted.length > 0) openStore(store);
  // A star.json that could not be read names no collection.
  for (const name of accepted.length === accept.length ? neglectedCollections(store, accepted) : []) {
    warn(
      `${store} holds reports of ${name}, which no --accept names, so they are neither counted nor purged; give its --accept until its last epoch is final, or move its folder away`,
    );
  }
  for (const published of accepted) {
    const { collection, epoch, period } = published;
    yield [collection, collect(published, options)];
    yield [collection, [{ did: "open", collection, epoch, period }]];
  }
}

/** The collections of reports that need no star.json. STARLite has no key, and so no open epoch. */
function liteCollections(epochs: readonly EpochLines[], dir: string): Set<string> {
  if (epochs.every(({ rounds }) => rounds.every(({ mode }) => mode === "lite")))
    return new Set(epochs.map(({ collection }) => collection));
  throw new StarError(
    "MISSING",
    `${publicPath(dir)} does not exist, so nothing shows which epochs are closed`,
    "name its folder with --dir, or give the key holder's star.json or its URL with --accept",
  );
}

async function* fileRuns(files: readonly string[], options: Options, keep: Keep): AsyncGenerator<Run> {
  const { dir, accept } = options;
  const { LinesByEpoch } = await import("../../collector/by-epoch.js");
  const { collectFiles } = await import("../../collector/files.js");
  const { noReports, noteRejections } = await import("../terminal/report-notes.js");
  const sources = openInputs(files, "reports");
  const outputs = new Outputs(dir, files);
  const fileOptions = { ...options, claim: (path: string) => outputs.claim(path, "--results") };
  const accepted = accept ? await readEachAccepted({ accept }, keep) : [findPublished(dir) ?? []].flat();
  const all = new LinesByEpoch(options.tmpDir);
  try {
    await all.add(sources);
    const { epochs, rejections } = all;
    if (epochs.length === 0 && rejections.size > 0) throw noReports(rejections, sources);
    noteRejections(rejections, sources);
    if (epochs.length === 0) note("the input is empty");
    if (sources.some(({ size }) => size === undefined)) warnOfEarlyReports(epochs, accepted, options.late);

    const hasStarJson = accept !== undefined || accepted.length > 0;
    if (hasStarJson) warnOfOtherCollections(epochs, accepted);
    for (const name of hasStarJson ? [] : liteCollections(epochs, dir))
      yield [name, collectFiles(all, name, undefined, fileOptions)];
    for (const published of accepted)
      yield [published.collection, collectFiles(all, published.collection, published, fileOptions)];
  } finally {
    all.close();
  }
}

async function runsOf(
  files: readonly string[],
  options: Options,
  keep: Keep,
): Promise<AsyncIterable<Run> | Run[]> {
  const { mailbox, tokenFile, store, accept, purge, dir } = options;
  if (files.length > 0) {
    if (mailbox === undefined && !tokenFile && !store && !purge) return fileRuns(files, options, keep);
    throw new StarError(
      "USAGE",
      "FILE does not go with --mailbox, --token-file, --store or --purge",
      "give one source of reports; collect never deletes a FILE",
    );
  }
  if (store && accept) return storeRuns({ ...options, store, accept }, keep);
  if (mailbox === undefined) {
    throw new StarError(
      "USAGE",
      "collect needs either --mailbox, or --store with --accept, or files of reports",
      "give --mailbox URL for a key holder's mailbox, --store DIR --accept star.json for a gateway's store, or each FILE; - is standard input",
    );
  }
  const { mailRuns } = await import("../../collector/mail.js");
  const remote = {
    mailbox: serverUrl(mailbox, "--mailbox"),
    tokenFile: tokenFile ?? collectorTokenPath(dir),
  };
  return mailRuns({ ...options, ...remote }, keep);
}

async function run(files: string[], { threshold, ...flags }: Flags, command: Command): Promise<void> {
  // One collection's trouble holds up no other, so failures wait until the end.
  const failures: StarError[] = [];
  function keep(error: unknown): void {
    if (!(error instanceof StarError)) throw error;
    failures.push(error);
  }
  const onWait = (seconds: number): void =>
    note(`waiting up to ${seconds} seconds to learn whether another star collect is still alive`);
  // Whoever names files has their reports in hand, and waits for no more unless they say so.
  const late = files.length > 0 && command.getOptionValueSource("late") === "default" ? 0 : flags.late;
  const options = { ...flags, ...threshold, late, onWait };
  for await (const [collection, steps] of await runsOf(files, options, keep)) {
    try {
      for await (const step of steps) {
        if (step.did === "failed") keep(step.error);
        else tellStep(collection, step);
        // The folder shows star trend a collection that has no result yet, and shows a wrong --results today.
        if (step.did === "open") makeDurableFolder(join(flags.results, collection));
      }
    } catch (error) {
      keep(error);
    }
  }
  for (const { message, hint } of failures.slice(1)) warn(`${message}; ${hint}`);
  if (failures.length > 0) throw failures[0];
}

export function command(): Command {
  const collecting = define(
    "collect",
    "aggregate the closed epochs of a mailbox, a gateway's store or files",
    "Aggregates each closed epoch into RESULTS/COLLECTION/EPOCH.ndjson, with a summary beside it. With --mailbox, it fetches each batch once and opens it with gateway.key. With --store, it waits until an epoch takes no more late reports. With files, it takes each epoch that star.json shows as closed, and waits for late reports only if --late is given. Each result is written once. The command is safe to run at any time.",
    "star collect --mailbox https://keys.example --results results --purge\nstar collect --store reports --accept https://keys.example/star.json --results results --purge\nstar collect reports/*.ndjson --results results",
  );
  const mailboxOption = (flags: string, description: string): Option =>
    new Option(flags, description).conflicts(["store", "accept", "late"]);
  collecting
    .argument("[FILE...]", "all the reports of one or more epochs; - means standard input")
    .addOption(mailboxOption("--mailbox <URL>", "the randomness server whose mailbox holds the reports"))
    .addOption(
      mailboxOption(
        "--token-file <FILE>",
        "the collector's token for that mailbox (default: collector.token in --dir)",
      ).argParser(nonEmpty),
    )
    .addOption(dirOption());
  addStoreOptions(collecting)
    .addOption(
      new Option("--threshold <N>", "with files, the threshold or the range to trust, as for star aggregate")
        .argParser(thresholdOrRange)
        .conflicts(["mailbox", "store"]),
    )
    .requiredOption("--results <DIR>", "where to write the rows and summaries", nonEmpty)
    .option("--purge", "delete an epoch's reports once its result is final")
    .option("--no-aux", "leave aux out")
    .addOption(
      new Option("--aux-stats", "print statistics of numeric aux in place of its values").conflicts("aux"),
    );
  return addMemoryOptions(collecting).action(run);
}
