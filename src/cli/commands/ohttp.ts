import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import type { Converted } from "../../formats/reports/chunks.js";
import { rejectLines } from "../../formats/reports/report-lines.js";
import { collectorTokenPath, gatewayKeyPath, gatewayPubPath } from "../../formats/store/key-folder.js";
import type { Marks, ShuffledLines } from "../../oblivious/relay/shuffle.js";
import { writeText } from "../../platform/files/output.js";
import type { Source } from "../../platform/text/source.js";
import { defaultJobs, defaultMemory } from "../../platform/threads/capacity.js";
import { grouped, plural } from "../../words.js";
import { addOwnLineOptions, addStrangerLineOptions, BadLines } from "../options/bad-lines.js";
import {
  addMemoryOptions,
  addStreams,
  type CommonFlags,
  define,
  dirOption,
  jobsOption,
  type MemoryFlags,
  withSubcommands,
} from "../options/common.js";
import { gatewayOption } from "../options/network.js";
import { Outputs, openInputs, orStandardInput, writesToScreen } from "../streams.js";
import { EXIT, note, thenTell, warn } from "../terminal/messages.js";
import { Meter, withProgress } from "../terminal/progress.js";

interface KeygenFlags extends CommonFlags {
  readonly force?: boolean;
  readonly rotate?: boolean;
}

interface StageFlags extends CommonFlags, MemoryFlags {
  readonly gateway?: string;
  readonly skipInvalid?: boolean;
  readonly rejects?: string;
  readonly strict?: boolean;
}

interface Stage {
  run(sources: readonly Source[]): AsyncIterable<Converted>;
  /** What was done to the lines, for messages. */
  readonly done: "sealed" | "shuffled" | "opened";
  /** What to do about input without one good line. */
  readonly hint?: string;
  /** Keeps the lines from the output until all have been read. */
  readonly held?: ShuffledLines;
}

async function pipe(files: string[], flags: StageFlags, { run, done, hint, held }: Stage): Promise<void> {
  const paths = orStandardInput(files);
  const sealing = done === "sealed";
  const meter = new Meter(openInputs(paths, sealing ? "reports" : "sealed reports"));
  const outputs = new Outputs(flags.dir, flags.gateway ? [...paths, flags.gateway] : paths);
  const output = outputs.open(flags.output);
  const rejects = flags.rejects === undefined ? undefined : outputs.open(flags.rejects, "--rejects");
  const bad = new BadLines(meter.sources, !sealing || flags.skipInvalid === true);
  let good = 0;

  const status = () => meter.status(`${done} ${plural(good, "report")}`);
  const writing = withProgress(writesToScreen(flags.output) ? undefined : status, async () => {
    for await (const { bytes, count, rejected } of run(meter.sources)) {
      for (const each of rejected) bad.add(each);
      if (rejects) await writeText(rejects, rejectLines(rejected, paths));
      good += count;
      await (held ?? output).write(bytes);
    }
    rejects?.commit();
    if (held) await writeText(output, held);
  });
  await thenTell(writing, () => {
    bad.conclude(good, hint);
    if (flags.strict && bad.count > 0) process.exitCode = EXIT.refusedSomething;
  });
  output.commit();
  note(`${done} ${plural(good, "report")}${bad.count > 0 ? ` of ${grouped(good + bad.count)} lines` : ""}`);
}

async function runKeygen({ dir, force, rotate }: KeygenFlags): Promise<void> {
  const { generateGatewayFiles } = await import("../../formats/store/gateway-keys.js");
  const [secret, published] = [gatewayKeyPath(dir), gatewayPubPath(dir)];
  const token = collectorTokenPath(dir);
  const hadToken = existsSync(token);
  const fresh = await generateGatewayFiles(dir, rotate ? "rotate" : force ? "replace" : "create");
  if (!fresh) note(`kept the existing ${secret}, and wrote ${published} to match it`);
  else
    note(
      `wrote ${published} (public) and ${secret} (secret)${rotate ? "; the earlier keys still open" : ""}`,
    );
  if (!hadToken) note(`wrote ${token} (secret), which a key holder with a mailbox needs too`);
}

async function runSeal(files: string[], flags: StageFlags): Promise<void> {
  const { readGatewayPub, sealStage } = await import("../../formats/reports/seal.js");
  const { keys } = await readGatewayPub(flags.gateway ?? gatewayPubPath(flags.dir));
  await pipe(files, flags, { run: (sources) => sealStage(sources, { keys }, flags.jobs), done: "sealed" });
}

/** The warnings do not say how many reports have each mark, since that could be the number of dummies. */
function warnOfMarks({ keyIds, lengths }: Marks): void {
  const harm = "so the gateway can tell their senders apart, and dummies hide only reports like themselves";
  if (keyIds.size > 1)
    warn(
      `the reports are sealed to ${keyIds.size} key ids, ${harm}; have every sender use the same gateway.pub`,
    );
  if (lengths.size > 1)
    warn(
      `the sealed reports have ${grouped(lengths.size)} lengths, ${harm}; relay one round at a time, with a --pad-bytes that holds every measurement`,
    );
}

async function runRelay(files: string[], flags: StageFlags): Promise<void> {
  const { ShuffledLines, stripStage } = await import("../../oblivious/relay/shuffle.js");
  const held = new ShuffledLines(flags.memory ?? defaultMemory(flags.jobs ?? defaultJobs()), flags.tmpDir);
  const marks: Marks = { keyIds: new Set(), lengths: new Set() };
  async function* run(sources: readonly Source[]): AsyncGenerator<Converted> {
    for await (const stripped of stripStage(sources, {}, flags.jobs)) {
      for (const keyId of stripped.keyIds) marks.keyIds.add(keyId);
      for (const length of stripped.lengths) marks.lengths.add(length);
      yield stripped;
    }
  }
  const hint = "give the lines that star ohttp seal writes";
  await thenTell(pipe(files, flags, { run, done: "shuffled", hint, held }), () => warnOfMarks(marks));
  held.close();
}

async function runOpen(files: string[], flags: StageFlags): Promise<void> {
  const { readGatewayKeys } = await import("../../formats/store/gateway-keys.js");
  const { openStage } = await import("../../formats/store/open.js");
  const keys = readGatewayKeys(flags.dir);
  await pipe(files, flags, {
    run: (sources) => openStage(sources, { keys }, flags.jobs),
    done: "opened",
    hint: `give the lines that star ohttp seal writes with the gateway.pub of ${gatewayKeyPath(flags.dir)}`,
  });
}

function keygen(): Command {
  return define(
    "keygen",
    "make gateway.pub and gateway.key",
    "Makes the public gateway.pub, which clients seal to, and the secret gateway.key, which stays with the collector. It also makes collector.token, if there is none. The key holder needs gateway.pub and that token.",
    "star ohttp keygen --dir gateway",
  )
    .addOption(dirOption())
    .addOption(new Option("--rotate", "add a key; the earlier keys still open reports").conflicts("force"))
    .option("--force", "replace existing keys")
    .action(runKeygen);
}

function seal(): Command {
  const sealing = define(
    "seal",
    "encrypt reports to the gateway",
    "Pads each report and encrypts it to gateway.pub, under a fresh HPKE context. The reports keep their order.",
    "star ohttp seal --gateway gateway.pub reports.ndjson > sealed.ndjson",
  );
  return addOwnLineOptions(addStreams(sealing, "reports").addOption(gatewayOption()))
    .addOption(jobsOption())
    .action(runSeal);
}

function relay(): Command {
  const relaying = define(
    "relay",
    "strip and shuffle sealed reports",
    'Reads all the sealed reports, and writes them in random order with only their "sealed" member. It needs no key. It warns of mixed key ids or lengths, and skips and counts bad lines.',
    "star ohttp relay inbox/*.ndjson > mixed.ndjson",
  );
  return addMemoryOptions(addStrangerLineOptions(addStreams(relaying, "sealed reports"))).action(runRelay);
}

function open(): Command {
  const opening = define(
    "open",
    "decrypt sealed reports",
    "Decrypts sealed reports with gateway.key, in order. It skips and counts bad lines.",
    "star ohttp open mixed.ndjson | star aggregate --threshold 1000",
  );
  return addStrangerLineOptions(addStreams(opening, "sealed reports"))
    .addOption(jobsOption())
    .action(runOpen);
}

export function command(): Command {
  const ohttp = define(
    "ohttp",
    "seal, relay and open reports in a pipe",
    "Runs Oblivious HTTP as pipe stages. The relay learns who sent a report, and the gateway learns the report. Neither learns both.",
    "star ohttp keygen\nstar ohttp seal reports.ndjson | star ohttp relay | star ohttp open | star aggregate",
  );
  return withSubcommands(ohttp, [keygen(), seal(), relay(), open()]);
}
