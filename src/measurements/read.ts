import { StarError } from "../errors.js";
import { decode } from "../io/decode.js";
import { withNewlines } from "../io/newlines.js";
import type { Source } from "../io/source.js";
import { cutAux } from "../protocol/canonical.js";
import { type Measurement, toMeasurement } from "../protocol/measurement.js";
import { MAX_AUX_BYTES } from "../protocol/parameters.js";
import { badInput, type Doubt, type Entry, type InputFormat, located, type Selection } from "./entry.js";
import { jsonEntries } from "./json.js";
import { lineEntries } from "./text.js";

export interface ReadOptions extends Selection {
  readonly layers?: number | undefined;
  /** Longer aux is cut. Without this, aux stays whole. */
  readonly auxBytes?: number | undefined;
  /** Count bad records and go on. */
  readonly skipInvalid?: boolean | undefined;
  /** Aux that would be cut is an error. */
  readonly strict?: boolean | undefined;
}

/** What a reading had to leave out. It is filled in as the reading goes. */
export interface ReadNotes {
  count: number;
  withAux: number;
  skipped?: { count: number; readonly first: string };
  cut?: { count: number; readonly first: string; longest: number };
  doubts?: Map<Doubt, { count: number; readonly first: string }>;
}

const EXTENSIONS: Record<string, InputFormat> = {
  ndjson: "ndjson",
  jsonl: "ndjson",
  json: "json",
  csv: "csv",
  tsv: "tsv",
  tab: "tsv",
};

function formatOf({ name }: Source, { inputFormat, delimiter }: Selection): InputFormat | undefined {
  const extension = /\.(ndjson|jsonl|json|csv|tsv|tab)(\.gz)?$/i.exec(name)?.[1].toLowerCase();
  return inputFormat ?? EXTENSIONS[extension ?? ""] ?? (delimiter === undefined ? undefined : "csv");
}

async function* entriesOf(source: Source, options: Selection): AsyncGenerator<Entry[]> {
  const selection = { ...options, inputFormat: formatOf(source, options) };
  const bytes = withNewlines(decode(source, options));
  if (selection.inputFormat === "csv" || selection.inputFormat === "tsv") {
    return yield* (await import("./csv.js")).csvEntries(source.name, bytes, selection);
  }
  if (selection.inputFormat !== "lines")
    return yield* jsonEntries(source.name, bytes, selection, options.inputFormat === "ndjson");
  if (options.measurement ?? options.aux ?? options.number) {
    throw new StarError(
      "USAGE",
      "plain lines have no names for --measurement, --aux or --number",
      "leave those flags out",
    );
  }
  yield* lineEntries(bytes, selection);
}

/** The advice for aux of this many bytes. */
export function auxAdvice(bytes: number): string {
  return bytes > MAX_AUX_BYTES
    ? `the longest has ${bytes} bytes, and --aux-bytes goes up to ${MAX_AUX_BYTES}`
    : `--aux-bytes ${Math.max(bytes, 2)} would have fitted`;
}

export function fitAux(
  measurement: Measurement,
  place: () => string,
  { auxBytes, strict }: ReadOptions,
  notes: ReadNotes,
): Measurement {
  const { parts, aux } = measurement;
  if (aux === undefined) return measurement;
  notes.withAux++;
  const fitted = auxBytes === undefined ? aux : cutAux(aux, auxBytes);
  if (fitted === aux) return measurement;
  const bytes = Buffer.byteLength(aux);
  if (strict) {
    throw badInput(
      `${place()}: the aux has ${bytes} bytes, and the round allows ${auxBytes}`,
      `${auxAdvice(bytes)}; without --strict it is cut`,
    );
  }
  notes.cut ??= { count: 0, first: place(), longest: 0 };
  notes.cut.count++;
  notes.cut.longest = Math.max(notes.cut.longest, bytes);
  return { parts, aux: fitted };
}

function noteDoubt(doubt: Doubt, place: () => string, notes: ReadNotes): void {
  notes.doubts ??= new Map();
  const seen = notes.doubts.get(doubt) ?? { count: 0, first: place() };
  seen.count++;
  notes.doubts.set(doubt, seen);
}

/** A client's input is its own data, so the first bad record stops the reading unless told otherwise. */
export async function* readMeasurements(
  sources: readonly Source[],
  options: ReadOptions,
  notes: ReadNotes,
): AsyncGenerator<Measurement[]> {
  for (const source of sources) {
    for await (const entries of entriesOf(source, options)) {
      const measurements: Measurement[] = [];
      for (const entry of entries) {
        const place = (): string => `${source.name} line ${entry.line}`;
        let measurement: Measurement;
        try {
          const { value, aux, doubt } = entry.read();
          measurement = toMeasurement(value, aux, options.layers);
          if (doubt) noteDoubt(doubt, place, notes);
        } catch (error) {
          if (!options.skipInvalid || !(error instanceof StarError)) {
            throw located(place(), error, "; --skip-invalid goes on past bad records");
          }
          notes.skipped ??= { count: 0, first: `${place()}: ${error.message}` };
          notes.skipped.count++;
          continue;
        }
        measurements.push(fitAux(measurement, place, options, notes));
      }
      notes.count += measurements.length;
      yield measurements;
    }
  }
}
