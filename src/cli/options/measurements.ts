// How `encode`, `blind`, `client record`, `tally` and `plan` read measurements.

import { normalizeEncoding } from "@exodus/bytes/encoding-lite.js";
import { type Command, InvalidArgumentError, Option } from "commander";
import { badInput, INPUT_FORMATS, type Selection } from "../../formats/measurements/entry.js";
import { auxAdvice, padAdvice } from "../../formats/measurements/fit.js";
import { type ReadNotes, type ReadOptions, readMeasurements } from "../../formats/measurements/read.js";
import type { Measurement, Room } from "../../protocol/measurement.js";
import { grouped, plural } from "../../words.js";
import { openInputs } from "../streams.js";
import { warn } from "../terminal/messages.js";
import { Meter, type Status } from "../terminal/progress.js";

export type MeasurementFlags = Selection & Pick<ReadOptions, "skipInvalid" | "strict">;

function names(text: string, earlier: string[] = []): string[] {
  if (text === "") throw new InvalidArgumentError("Give one or more names, with commas between them.");
  return [...earlier, ...text.split(",")];
}

function delimiter(text: string): string {
  const character = text === "\\t" || text === "tab" ? "\t" : text;
  if ([...character].length === 1 && !/["\r\n]/.test(character)) return character;
  throw new InvalidArgumentError('Give one character, or "tab".');
}

function encoding(label: string): string {
  const name = normalizeEncoding(label);
  // The standard's "replacement" stands for encodings that it refuses to read.
  if (name && name !== "replacement") return name;
  throw new InvalidArgumentError("Give a name such as utf-8, utf-16le, windows-1252 or shift_jis.");
}

const inGroup = (option: Option): Option => option.helpGroup("Reading measurements:");

export function selectionOptions(): Option[] {
  return [
    new Option(
      "--input-format <FORMAT>",
      "the format; by default the file name decides, or else ndjson",
    ).choices(INPUT_FORMATS),
    new Option("--measurement <NAMES>", "the members or columns to count; several give an array").argParser(
      names,
    ),
    new Option("--aux <NAMES>", "the members or columns to attach; several give an object").argParser(names),
    new Option("--number <NAMES>", "the members or columns whose text is a number").argParser(names),
    new Option("--delimiter <CHAR>", "the separator of a table (default: detected)").argParser(delimiter),
    new Option("--no-header", "read a table without a header, and name its columns 1, 2, 3, …"),
    new Option("--backslash-escapes", "undo the escapes of MySQL and PostgreSQL; \\N is missing"),
    new Option("--literal-quotes", "take the quotes in a table as text"),
    new Option("--trim", "remove the outer spaces of the picked text"),
    new Option("--encoding <NAME>", "the encoding of input without a byte order mark").argParser(encoding),
  ].map(inGroup);
}

export function measurementOptions(): Option[] {
  return [
    ...selectionOptions(),
    inGroup(new Option("--skip-invalid", "skip and count bad records, instead of stopping")),
    // It is the default, and stays for the scripts that give it.
    new Option("--strict").hideHelp(),
    inGroup(new Option("--no-strict", "cut long aux, and allow a measurement that outgrows the padding")),
  ];
}

export function addMeasurementOptions(command: Command): Command {
  for (const option of measurementOptions()) command.addOption(option);
  return command;
}

export class MeasurementInput implements AsyncIterable<Measurement[]> {
  readonly notes: ReadNotes = { count: 0, withAux: 0 };
  private readonly meter: Meter;

  /** Without `auxBytes`, aux stays whole. Without `padBytes`, no length is too long. */
  constructor(
    paths: readonly string[],
    private readonly flags: MeasurementFlags,
    private readonly shape: Pick<ReadOptions, keyof Room | "single">,
  ) {
    this.meter = new Meter(openInputs(paths, "measurements"));
  }

  [Symbol.asyncIterator](): AsyncIterator<Measurement[]> {
    const { layers, auxBytes, padBytes, privacy, single } = this.shape;
    const options = { ...this.flags, layers, auxBytes, padBytes, privacy, single };
    return readMeasurements(this.meter.sources, options, this.notes);
  }

  /** Reading runs ahead of the work, so the bar follows how many of those read are `done`. */
  status(verb: string, done = this.notes.count): Status | undefined {
    if (this.notes.count === 0) return undefined;
    const { fraction } = this.meter;
    return {
      text: `${verb} ${plural(done, "measurement")}`,
      fraction: fraction && (fraction * done) / this.notes.count,
    };
  }

  /** One warning for each kind of loss. */
  warnOfLosses(): void {
    const { count, withAux, skipped, cut, long, doubts = [], unmatched = [] } = this.notes;
    if (skipped) warn(`skipped ${plural(skipped.count, "bad record")}, first at ${skipped.first}`);
    if (cut) {
      const what = this.shape.auxBytes === 0 ? "dropped" : `cut to ${this.shape.auxBytes} bytes`;
      warn(`aux was ${what} in ${plural(cut.count, "record")}, first at ${cut.first}; ${auxAdvice(cut)}`);
    }
    if (long) {
      warn(
        `the measurement outgrew the padding of ${plural(this.shape.padBytes ?? 0, "byte")} in ${plural(long.count, "record")}, first at ${long.first}, so those reports are longer and stand out; ${padAdvice(long)}`,
      );
    }
    for (const [{ what, advice }, seen] of doubts) {
      warn(
        `${seen.first}${seen.count > 1 ? ` and ${grouped(seen.count - 1)} more` : ""}: ${what}; ${advice}`,
      );
    }
    const noAux = this.flags.aux && count > 0 && withAux === 0;
    if (noAux) warn("no record has a value for --aux; check the name");
    for (const name of unmatched) {
      if (!(noAux && name.startsWith("--aux")))
        warn(`${name} matches no value in any record; check the name, and write a.b to reach inside a`);
    }
  }
}

/** The one record on standard input, with its aux whole. */
export async function readOneMeasurement(flags: Selection, layers: number | undefined): Promise<Measurement> {
  const input = new MeasurementInput(["-"], flags, { layers, single: true });
  let found: Measurement[] = [];
  for await (const batch of input) {
    found = found.concat(batch);
    if (found.length > 1) break;
  }
  if (found.length !== 1) {
    throw badInput(
      `standard input holds ${found.length === 0 ? "no record" : "more than one record"}`,
      "give exactly one, and run the command again for each further answer",
    );
  }
  input.warnOfLosses();
  return found[0];
}
