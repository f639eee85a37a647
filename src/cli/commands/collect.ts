import { type Command, Option } from "commander";
import { collect } from "../../collector/collect.js";
import type { EpochSummary } from "../../collector/results.js";
import type { RunOptions, Step } from "../../collector/run.js";
import { StarError } from "../../errors.js";
import { hiddenText } from "../../formats/results/summary.js";
import { readAccepted, twoForOneCollection } from "../../formats/store/accepted.js";
import { LOSSES } from "../../formats/store/mail.js";
import { neglectedCollections, openStore } from "../../formats/store/store.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { grouped, plural } from "../../words.js";
import { addMemoryOptions, define, dirOption, type MemoryFlags, nonEmpty } from "../options/common.js";
import { serverUrl } from "../options/network.js";
import { acceptedSources, addStoreOptions, type StoreFlags } from "../options/store.js";
import { adviseOnGuarantee } from "../terminal/advice.js";
import { note, warn } from "../terminal/messages.js";

interface Flags extends Partial<StoreFlags>, MemoryFlags {
  readonly late: number;
  readonly mailbox?: string;
  readonly tokenFile?: string;
  readonly dir: string;
  readonly results: string;
  readonly purge?: boolean;
  readonly aux: boolean;
  readonly auxStats?: boolean;
}

function tellResult(name: string, summary: EpochSummary): void {
  const { revealed, values, loss, unrecoverableGroups } = summary;
  note(`${name}: ${grouped(revealed)} revealed as ${plural(values, "value")}, ${hiddenText(summary)}; final`);
  adviseOnGuarantee(summary);
  if (loss) warn(`the counts of ${name} are too low: ${LOSSES[loss]}`);
  if (unrecoverableGroups.length > 0) warn(`bad shares kept groups of ${name} shut; its summary lists them`);
}

function tell(collection: string, step: Exclude<Step, { did: "failed" }>): void {
  const name = "epoch" in step ? `${collection} epoch ${step.epoch}` : collection;
  if (step.did === "nothing-while-locked") note(`another star collect is at work on ${name}`);
  else if (step.did === "aggregated") tellResult(name, step.summary);
  else if (step.did === "lost") warn(`${name} gets no result: ${LOSSES["no-batch"]}`);
  else if (step.did === "purged") note(`${name}: deleted its reports`);
  else note(`${name} still takes late reports, so its one result waits until it is final`);
}

type Runs = [collection: string, run: AsyncIterable<Step>][];

async function storeRuns(flags: RunOptions & StoreFlags, keep: (error: unknown) => void): Promise<Runs> {
  const sources = acceptedSources(flags);
  const accepted: PublicParameters[] = [];
  for (const source of sources) {
    const published = await readAccepted(source).catch(keep);
    if (published && accepted.some(({ collection }) => collection === published.collection))
      throw twoForOneCollection(published.collection);
    if (published) accepted.push(published);
  }
  if (accepted.length > 0) openStore(flags.store);
  // A star.json that could not be read names no collection.
  for (const name of accepted.length === sources.length ? neglectedCollections(flags.store, accepted) : []) {
    warn(
      `${flags.store} holds reports of ${name}, which no --accept names, so they are neither counted nor purged; give its --accept until its last epoch is final, or move its folder away`,
    );
  }
  return accepted.map((published) => [published.collection, collect(published, flags)]);
}

async function runsOf(
  { mailbox, tokenFile, store, accept, ...flags }: Flags,
  keep: (error: unknown) => void,
): Promise<Runs> {
  const onWait = (seconds: number): void =>
    note(`waiting up to ${seconds} seconds to learn whether another star collect is still alive`);
  if (store && accept) return storeRuns({ ...flags, store, accept, onWait }, keep);
  if (mailbox === undefined || tokenFile === undefined) {
    throw new StarError(
      "USAGE",
      "collect needs either --mailbox with --token-file, or --store with --accept",
      "give --mailbox URL --token-file FILE for a key holder's mailbox, or --store DIR --accept star.json for a gateway's store",
    );
  }
  const { mailRuns } = await import("../../collector/mail.js");
  return mailRuns({ ...flags, mailbox: serverUrl(mailbox, "--mailbox"), tokenFile, onWait }, keep);
}

async function run(flags: Flags): Promise<void> {
  // One collection's trouble holds up no other, so failures wait until the end.
  const failures: StarError[] = [];
  function keep(error: unknown): void {
    if (!(error instanceof StarError)) throw error;
    failures.push(error);
  }
  for (const [collection, steps] of await runsOf(flags, keep)) {
    try {
      for await (const step of steps) {
        if (step.did === "failed") keep(step.error);
        else tell(collection, step);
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
    "aggregate the closed epochs of a mailbox, or of a gateway's store",
    "Aggregates each closed epoch into RESULTS/COLLECTION/EPOCH.ndjson, with a summary beside it. With --mailbox, it fetches each batch once and opens it with gateway.key. With --store, it waits until an epoch takes no more late reports. Each result is written once. The command is safe to run at any time.",
    "star collect --mailbox https://keys.example --token-file collector.token --results results --purge\nstar collect --store reports --accept https://keys.example/star.json --results results --purge",
  );
  const mailboxOption = (flags: string, description: string): Option =>
    new Option(flags, description).conflicts(["store", "accept", "late"]);
  collecting
    .addOption(mailboxOption("--mailbox <URL>", "the randomness server whose mailbox holds the reports"))
    .addOption(
      mailboxOption("--token-file <FILE>", "the collector's token for that mailbox").argParser(nonEmpty),
    )
    .addOption(dirOption());
  addStoreOptions(collecting)
    .requiredOption("--results <DIR>", "where to write the rows and summaries", nonEmpty)
    .option("--purge", "delete an epoch's reports once its result is final")
    .option("--no-aux", "leave aux out")
    .addOption(
      new Option("--aux-stats", "print statistics of numeric aux in place of its values").conflicts("aux"),
    );
  return addMemoryOptions(collecting).action(run);
}
