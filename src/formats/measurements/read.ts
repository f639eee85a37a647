import { StarError } from "../../errors.js";
import { repairedText } from "../../platform/text/repairs.js";
import type { Doubt, OnDoubt, Source } from "../../platform/text/source.js";
import { type Measurement, privateMisfit, type Room, toMeasurement } from "../../protocol/measurement.js";
import { badInput, type Entry, type InputFormat, located, type Selection } from "./entry.js";
import { fitted, type Misfits, refusalOf, type Seen, seenAgain } from "./fit.js";
import { jsonEntries } from "./json.js";
import { lineEntries } from "./lines.js";

export interface ReadOptions extends Selection, Room {
  /** Count bad records and go on. */
  readonly skipInvalid?: boolean | undefined;
  /** One record is wanted, so there is no going on past a bad one. */
  readonly single?: boolean | undefined;
  /** If false, long aux is cut and a long measurement is noted. A private round still takes neither. */
  readonly strict?: boolean | undefined;
}

/** What a reading had to leave out. It is filled in as the reading goes. */
export interface ReadNotes extends Misfits {
  count: number;
  withAux: number;
  skipped?: Seen;
  /** The flags and names that have found nothing in any record. */
  unmatched?: readonly string[];
  doubts?: Map<Doubt, Seen>;
}

function noteDoubt(doubt: Doubt, place: () => string, notes: ReadNotes): void {
  notes.doubts ??= new Map();
  notes.doubts.set(doubt, seenAgain(notes.doubts.get(doubt), place));
}

const EXTENSIONS: [RegExp, InputFormat][] = [
  [/\.(ndjson|jsonl)(\.gz)?$/i, "ndjson"],
  [/\.json(\.gz)?$/i, "json"],
  [/\.csv(\.gz)?$/i, "csv"],
  [/\.(tsv|tab)(\.gz)?$/i, "tsv"],
];

const CONTENTS = { ndjson: "json", json: "json", csv: "table", tsv: "table", lines: "lines" } as const;

function formatOf({ name }: Source, selection: Selection): InputFormat | undefined {
  const { inputFormat, delimiter, header, backslashEscapes } = selection;
  const table = delimiter !== undefined || header === false || backslashEscapes;
  return inputFormat ?? EXTENSIONS.find(([ending]) => ending.test(name))?.[1] ?? (table ? "csv" : undefined);
}

async function entriesOf(
  source: Source,
  options: Selection,
  onDoubt: OnDoubt,
): Promise<AsyncIterable<Entry[]>> {
  const inputFormat = formatOf(source, options);
  const selection = { ...options, inputFormat };
  const content = CONTENTS[inputFormat ?? "ndjson"];
  if (content === "lines" && (options.measurement ?? options.aux ?? options.number)) {
    const message = "plain lines have no names for --measurement, --aux or --number";
    throw new StarError("USAGE", message, "leave those flags out");
  }
  const text = await repairedText(source, { content, encoding: options.encoding, onDoubt });
  if (content === "lines") return lineEntries(text, selection);
  if (content === "json") return jsonEntries(source.name, text, selection, options.inputFormat === "ndjson");
  return (await import("./csv.js")).csvEntries(source.name, text, selection, onDoubt);
}

const ALLOW = "--no-strict allows it";

/** A client's input is its own data, so the first bad record stops the reading unless told otherwise. */
export async function* readMeasurements(
  sources: readonly Source[],
  options: ReadOptions,
  notes: ReadNotes,
): AsyncGenerator<Measurement[]> {
  let firstHint = "";
  let unmatched: readonly string[] | undefined;
  const refused = (): boolean => options.strict !== false && (notes.cut ?? notes.long) !== undefined;
  for (const source of sources) {
    const onDoubt: OnDoubt = (doubt, line) => noteDoubt(doubt, () => `${source.name} line ${line}`, notes);
    for await (const entries of await entriesOf(source, options, onDoubt)) {
      const measurements: Measurement[] = [];
      for (const entry of entries) {
        const place = (): string => `${source.name} line ${entry.line}`;
        let measurement: Measurement;
        try {
          const picked = entry.read();
          picked.measurement ??= toMeasurement(picked.value, picked.aux, options.layers);
          measurement = picked.measurement;
          const misfit = privateMisfit(measurement, options);
          if (misfit) throw misfit;
          for (const doubt of picked.doubts ?? []) if (doubt) noteDoubt(doubt, place, notes);
          if (unmatched?.length !== 0)
            unmatched = picked.unmatched?.().filter((name) => unmatched?.includes(name) ?? true) ?? [];
        } catch (error) {
          if (!options.skipInvalid || !(error instanceof StarError)) {
            throw located(place(), error, options.single ? "" : "; --skip-invalid goes on past bad records");
          }
          notes.skipped = seenAgain(notes.skipped, () => `${place()}: ${error.message}`);
          firstHint ||= error.hint;
          continue;
        }
        if (measurement.aux !== undefined) notes.withAux++;
        measurements.push(fitted(measurement, place, options, notes));
      }
      notes.count += measurements.length;
      if (!refused()) yield measurements;
      // Files are read on, for the lengths that fit them all. A pipe may never end.
      else if (sources.some(({ size }) => size === undefined))
        throw refusalOf(notes, options, `star plan measures the whole input; ${ALLOW}`);
    }
  }
  if (refused()) throw refusalOf(notes, options, ALLOW);
  if (unmatched?.length) notes.unmatched = unmatched;
  if (notes.skipped && notes.count === 0)
    throw badInput(`no record could be used; the first is at ${notes.skipped.first}`, firstHint);
}
