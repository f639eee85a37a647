import { type Command, InvalidArgumentError } from "commander";
import { filter } from "../../analysis/filter.js";
import { addRejections, type Rejections } from "../../formats/reports/report-lines.js";
import { readPublished } from "../../formats/store/key-folder.js";
import { grouped, plural } from "../../words.js";
import { addStreams, type CommonFlags, define, jobsOption, parameter } from "../options/common.js";
import { Outputs, openInputs, orStandardInput, writesToScreen } from "../streams.js";
import { note, thenTell } from "../terminal/messages.js";
import { Meter, withProgress } from "../terminal/progress.js";
import { noReports, noteRejections } from "../terminal/report-notes.js";

interface Flags extends CommonFlags {
  readonly closed?: boolean;
  readonly epoch?: number;
  readonly collection?: string;
  readonly shard?: [number, number];
  readonly split?: boolean;
}

function shard(text: string): [number, number] {
  const [, index, count] = /^(\d{1,9})\/(\d{1,9})$/.exec(text)?.map(Number) ?? [];
  if (index < count) return [index, count];
  throw new InvalidArgumentError("Give I/N with I from 0 to N - 1, such as 0/4.");
}

async function run(files: string[], flags: Flags): Promise<void> {
  const { epoch, collection, shard, dir } = flags;
  const paths = orStandardInput(files);
  const layout = flags.split ? "glued" : undefined;
  const meter = new Meter(openInputs(paths, "reports").map((source) => ({ ...source, layout })));
  const criteria = { epoch, collection, shard, closed: flags.closed ? readPublished(dir) : undefined };
  const output = new Outputs(dir, paths).open(flags.output);
  const rejections: Rejections = new Map();
  const total = { passed: 0, held: 0, others: 0 };

  const status = () => meter.status(`passed ${plural(total.passed, "report")}`);
  const writing = withProgress(writesToScreen(flags.output) ? undefined : status, async () => {
    for await (const selected of filter(meter.sources, criteria, flags.jobs)) {
      addRejections(rejections, selected.rejections);
      for (const name of ["passed", "held", "others"] as const) total[name] += selected[name];
      await output.write(selected.bytes);
    }
  });
  const reports = (): number => total.passed + total.held + total.others;
  await thenTell(writing, () => {
    if (reports() === 0 && rejections.size > 0) throw noReports(rejections, meter.sources);
    noteRejections(rejections, meter.sources);
  });
  output.commit();
  const held = flags.closed
    ? `; held back ${grouped(total.held)} whose epoch star.json does not show as closed`
    : "";
  note(`passed ${grouped(total.passed)} of ${plural(reports(), "report")}${held}`);
}

export function command(): Command {
  const selecting = define(
    "filter",
    "pass some reports on, unchanged",
    "Passes on the reports that meet every given condition. It skips and counts bad lines.",
    "star filter --closed outbox.ndjson > ready.ndjson",
  );
  return addStreams(selecting, "reports")
    .option("--closed", "only epochs that star.json shows as closed")
    .option("--epoch <N>", "only this epoch", parameter("epoch"))
    .option("--collection <NAME>", "only this collection", parameter("collection"))
    .option("--shard <I/N>", "only part I of N, counted from 0; a group is never split", shard)
    .option("--split", "take apart reports that share a line")
    .addOption(jobsOption())
    .action(run);
}
