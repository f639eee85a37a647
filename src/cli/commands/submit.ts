import type { Command } from "commander";
import { StarError } from "../../errors.js";
import { gatewayPubPath } from "../../formats/store/key-folder.js";
import type { RelayClient } from "../../oblivious/submit/relay-client.js";
import type { Submission, Undelivered } from "../../oblivious/submit/submission.js";
import { writeText } from "../../platform/files/output.js";
import type { Source } from "../../platform/text/source.js";
import { grouped, plural } from "../../words.js";
import { addOwnLineOptions, BadLines } from "../options/bad-lines.js";
import { define, dirOption, nonEmpty, wholeNumber } from "../options/common.js";
import { gatewayOption, proxyOption, serverUrl } from "../options/network.js";
import { Outputs, openInputs, orStandardInput } from "../streams.js";
import { note, say } from "../terminal/messages.js";
import { type Status, withProgress } from "../terminal/progress.js";

interface Flags {
  readonly relay: string;
  readonly proxy?: string;
  readonly dir: string;
  readonly gateway?: string;
  readonly allowOpenEpoch?: boolean;
  readonly undelivered?: string;
  readonly retries: number;
  readonly timeout: number;
  readonly concurrency: number;
  readonly reuseConnections?: boolean;
  readonly skipInvalid?: boolean;
}

/** Names every line, with neighbours that failed alike as one range. */
function listUndelivered(undelivered: Iterable<Undelivered>, sources: readonly Source[]): void {
  let range: (Undelivered & { last: number }) | undefined;
  function tell(): void {
    if (!range) return;
    const { source, line, last, reason } = range;
    say(
      `not delivered: ${sources[source].name} ${last > line ? `lines ${line}-${last}` : `line ${line}`}: ${reason}`,
    );
  }
  for (const each of undelivered) {
    if (range?.source === each.source && range.reason === each.reason && each.line <= range.last + 1) {
      range.last = each.line;
    } else {
      tell();
      range = { ...each, last: each.line };
    }
  }
  tell();
}

function* reportLines(undelivered: Iterable<Undelivered>): Generator<string> {
  for (const { report } of undelivered) yield `${report}\n`;
}

/** A first signal stops the sending but not the run, which still has to say what is left. */
async function send(submission: Submission, relay: RelayClient, concurrency: number): Promise<void> {
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
  const interrupt = (): void => relay.stop("the run was interrupted");
  const status = (): Status => ({
    text: `delivered ${plural(submission.delivered, "report")}`,
    fraction: submission.delivered / submission.total,
  });
  for (const signal of signals) process.once(signal, interrupt);
  await withProgress(status, () => submission.send(relay, concurrency));
  for (const signal of signals) process.off(signal, interrupt);
  relay.endpoint.close();
}

function wayOut(remedies: readonly string[], undelivered: string | undefined): string {
  if (remedies.length > 0) {
    return `${remedies.join("; ")}; ${undelivered ?? "--undelivered FILE"} keeps the reports that are left`;
  }
  return undelivered
    ? `submit ${undelivered} once the cause is gone; a report that arrives twice counts once`
    : "submit the same reports again, since one that arrives twice counts once; --undelivered FILE keeps those that are left";
}

async function run(files: string[], flags: Flags): Promise<void> {
  const { RelayClient } = await import("../../oblivious/submit/relay-client.js");
  const { readGatewayPub } = await import("../../formats/reports/seal.js");
  const { closedEpochGuard, Submission } = await import("../../oblivious/submit/submission.js");
  const { dir, gateway = gatewayPubPath(dir) } = flags;
  const url = serverUrl(flags.relay, "--relay");
  const paths = orStandardInput(files);
  const sources = openInputs(paths, "reports");
  const { seal } = await readGatewayPub(gateway);
  const relay = new RelayClient(url, { ...flags, seal, keysPath: gateway, timeoutMs: flags.timeout * 1000 });
  const leftovers =
    flags.undelivered && new Outputs(dir, [...paths, gateway]).open(flags.undelivered, "--undelivered");

  const submission = new Submission();
  const bad = new BadLines(sources, flags.skipInvalid === true);
  const guard = flags.allowOpenEpoch ? undefined : closedEpochGuard(dir);
  await submission.read(sources, (rejection) => bad.add(rejection), guard);
  bad.conclude(submission.total);
  await send(submission, relay, flags.concurrency);

  listUndelivered(submission.undelivered(), sources);
  if (leftovers) {
    await writeText(leftovers, reportLines(submission.undelivered()));
    leftovers.commit();
  }
  submission.close();
  const { total, delivered } = submission;
  if (delivered === total) return note(`delivered ${plural(total, "report")}`);
  throw new StarError(
    "IO",
    `${grouped(total - delivered)} of ${plural(total, "report")} not delivered through ${relay.endpoint.name}`,
    wayOut([...relay.remedies], flags.undelivered),
  );
}

export function command(): Command {
  const submit = define(
    "submit",
    "send reports through a relay",
    "Checks all the reports, then seals and sends each one separately, in random order. It sends nothing unless star.json shows their epoch as closed. It exits 0 only if the gateway acknowledged every report.",
    "star submit --relay https://relay.example --undelivered retry.ndjson reports.ndjson",
  )
    .argument("[FILE...]", "reports; - or no FILE means standard input")
    .requiredOption("--relay <URL>", "the relay")
    .addOption(proxyOption("the relay"))
    .addOption(gatewayOption())
    .addOption(dirOption())
    .option("--allow-open-epoch", "send even if star.json does not show the epoch as closed")
    .option("--undelivered <FILE>", "write the reports that were not delivered, for another run", nonEmpty)
    .option("--retries <N>", "how often to try a report again", wholeNumber(0, 1000), 6)
    .option("--timeout <SECONDS>", "how long to wait for each answer", wholeNumber(1, 3600), 30)
    .option("--concurrency <N>", "how many reports to send at once", wholeNumber(1, 256), 8)
    .option("--reuse-connections", "send faster, but let the relay see which reports have one sender");
  return addOwnLineOptions(submit).action(run);
}
