import type { Command } from "commander";
import { countPrefixes, tally } from "../../analysis/tally.js";
import { sealedAt } from "../../formats/results/row.js";
import { findPublished } from "../../formats/store/key-folder.js";
import { grouped, plural } from "../../words.js";
import {
  addParameters,
  addStreams,
  type CommonFlags,
  chooseParameters,
  define,
  type ParameterFlags,
} from "../options/common.js";
import { addMeasurementOptions, type MeasurementFlags, MeasurementInput } from "../options/measurements.js";
import { addResultOptions, type ResultFlags, writeRows } from "../options/results.js";
import { Outputs, orStandardInput } from "../streams.js";
import { note, thenTell } from "../terminal/messages.js";
import { withProgress } from "../terminal/progress.js";
import { noteSealed } from "../terminal/report-notes.js";

type Flags = CommonFlags & MeasurementFlags & ParameterFlags & ResultFlags;

async function run(files: string[], flags: Flags): Promise<void> {
  const paths = orStandardInput(files);
  const { threshold, auxBytes, layers, privacy } = chooseParameters(flags, findPublished(flags.dir));
  // Padding changes no row, and neither does the length of aux that is left out.
  const input = new MeasurementInput(
    paths,
    flags,
    flags.showAux === false ? { layers } : { auxBytes, layers },
  );
  const output = new Outputs(flags.dir, paths).open(flags.output);

  const root = await withProgress(
    () => input.status("read"),
    () => countPrefixes(input, flags.showAux !== false),
  );
  const layered = layers !== undefined;
  const rows = tally(root, threshold, layers);
  const writing = writeRows(
    output,
    rows,
    { ...flags, round: false },
    { layered: layered && rows.length > 0 },
  );
  await thenTell(writing.then(output.commit), () => input.warnOfLosses());
  const revealed = rows.reduce((sum, { count, rest = count }) => sum + rest, 0);
  note(
    `${plural(root.count, "measurement")} at threshold ${threshold}: ${grouped(revealed)} revealed as ${plural(rows.length, "value")}, ${grouped(root.count - revealed)} hidden`,
  );
  if (privacy)
    note(
      "star.json is for a private round, but these are true counts, unsampled: the round would reveal less, and its guarantee does not cover them",
    );
  if (flags.showAux !== false && input.notes.withAux > 0)
    noteSealed(rows.reduce((sum, row) => sum + sealedAt(row), 0));
}

export function command(): Command {
  const tallying = define(
    "tally",
    "compute in the clear what a round would reveal",
    "Prints what star aggregate --no-round would print for these measurements. It never samples them, even for a private round. Parameter flags outrank star.json, which outranks the defaults.",
    "star tally --threshold 50 --format table measurements.ndjson",
  );
  addMeasurementOptions(addStreams(tallying, "measurements"));
  return addResultOptions(addParameters(tallying)).action(run);
}
