import { type Command, Option } from "commander";
import { collect, type Step } from "../../collector/collect.js";
import { StarError } from "../../errors.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { hiddenText } from "../../results/summary.js";
import { readAccepted, twoForOneCollection } from "../../store/accepted.js";
import { neglectedCollections, openStore } from "../../store/store.js";
import { grouped, plural } from "../../words.js";
import { addMemoryOptions, define, type MemoryFlags, nonEmpty } from "../options/common.js";
import { acceptedSources, addStoreOptions, type StoreFlags } from "../options/store.js";
import { adviseOnGuarantee } from "../terminal/advice.js";
import { note, warn } from "../terminal/messages.js";

interface Flags extends StoreFlags, MemoryFlags {
  readonly results: string;
  readonly purge?: boolean;
  readonly aux: boolean;
  readonly auxStats?: boolean;
}

function describe(collection: string, step: Exclude<Step, { did: "failed" }>): string {
  if (step.did === "nothing-while-locked") return `another star collect is at work on ${collection}`;
  const epoch = `${collection} epoch ${step.epoch}`;
  if (step.did === "purged") return `${epoch}: deleted its reports`;
  if (step.did === "withheld") return `${epoch} is private, so its one result waits until it is final`;
  if (step.did === "finalized") return `${epoch} is final`;
  const { revealed, values, final } = step.summary;
  return `${epoch}: ${grouped(revealed)} revealed as ${plural(values, "value")}, ${hiddenText(step.summary)}${final ? "; final" : ""}`;
}

async function run(flags: Flags): Promise<void> {
  // One collection's trouble holds up no other, so failures wait until the end.
  const failures: StarError[] = [];
  function keep(error: unknown): void {
    if (!(error instanceof StarError)) throw error;
    failures.push(error);
  }
  const accepted: PublicParameters[] = [];
  for (const source of acceptedSources(flags)) {
    const published = await readAccepted(source).catch(keep);
    if (published && accepted.some(({ collection }) => collection === published.collection))
      throw twoForOneCollection(published.collection);
    if (published) accepted.push(published);
  }
  if (accepted.length > 0) openStore(flags.store);
  // A star.json that could not be read names no collection.
  for (const name of failures.length === 0 ? neglectedCollections(flags.store, accepted) : []) {
    warn(
      `${flags.store} holds reports of ${name}, which no --accept names, so they are neither counted nor purged; give its --accept until its last epoch is final, or move its folder away`,
    );
  }

  const onWait = (seconds: number): void =>
    note(`waiting up to ${seconds} seconds to learn whether another star collect is still alive`);
  for (const published of accepted) {
    try {
      for await (const step of collect(published, { ...flags, onWait })) {
        if (step.did === "failed") keep(step.error);
        else note(describe(published.collection, step));
        if (step.did === "aggregated") adviseOnGuarantee(step.summary);
        if (step.did === "aggregated" && step.summary.unrecoverableGroups.length > 0)
          warn(
            `bad shares kept groups of ${published.collection} epoch ${step.epoch} shut; its summary lists them`,
          );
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
    "aggregate the closed epochs of a gateway's store",
    "Aggregates each closed epoch that has new reports into RESULTS/COLLECTION/EPOCH.ndjson, with a summary beside it; a private epoch only once, when it is final. It is safe to run at any time, and does no work when nothing changed.",
    "star collect --store reports --accept https://keys.example/star.json --results results --purge",
  );
  addStoreOptions(collecting, true)
    .requiredOption("--results <DIR>", "where to write the rows and summaries", nonEmpty)
    .option("--purge", "delete an epoch's reports once its result is final")
    .option("--no-aux", "leave aux out")
    .addOption(
      new Option("--aux-stats", "give statistics of numeric aux in place of the values").conflicts("aux"),
    );
  return addMemoryOptions(collecting).action(run);
}
