import { Encoder } from "../encoder/encoder.js";
import { askEach } from "../encoder/exchange.js";
import { StarError } from "../errors.js";
import { located } from "../formats/measurements/entry.js";
import { fitted, type Misfits, refusalOf } from "../formats/measurements/fit.js";
import { asBuffer } from "../platform/text/lines.js";
import type { JsonValue } from "../protocol/json.js";
import { type Measurement, privateMisfit, toMeasurement } from "../protocol/measurement.js";
import { MAX_EPOCH, type Parameters } from "../protocol/parameters.js";
import { formatParameters, type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import type { RandomnessRequest } from "../protocol/randomness.js";
import { liteSetup, starSetup } from "../protocol/setup.js";
import { checkInteger } from "./check.js";

export interface Input {
  /** In a layered round, an array with one attribute for each layer. */
  readonly measurement: NonNullable<JsonValue>;
  readonly aux?: JsonValue | undefined;
}

/** Carries a request to the randomness server, and returns its response as parsed JSON, or a promise of that. */
export type RandomnessSource = (request: RandomnessRequest) => unknown;

export interface EncodeOptions {
  readonly parameters: PublicParameters;
  /** `"lite"` is STARLite, which exposes every measurement that can be guessed. */
  readonly randomness: RandomnessSource | "lite";
  /** By default, the epoch of `parameters`. */
  readonly epoch?: number | "now" | undefined;
  /** Ask the server once for every input, even for equal measurements. */
  readonly perClient?: boolean | undefined;
  /** With `false`, long aux is cut, and a measurement that outgrows the padding makes a report that stands out. */
  readonly strict?: boolean | undefined;
  /** Threads to use. By default all the work is done on the caller's. */
  readonly jobs?: number | undefined;
}

type Inputs = Iterable<Input> | AsyncIterable<Input>;

async function* measurementsOf(
  inputs: Inputs,
  parameters: Parameters,
  strict?: boolean,
): AsyncGenerator<Measurement[]> {
  const misfits: Misfits = {};
  let index = 0;
  for await (const input of inputs) {
    const place = (): string => `input ${index}`;
    let measurement: Measurement;
    try {
      measurement = toMeasurement(input?.measurement, input?.aux, parameters.layers);
      const misfit = privateMisfit(measurement, parameters);
      if (misfit) throw misfit;
    } catch (error) {
      throw located(place(), error);
    }
    const made = fitted(measurement, place, parameters, misfits);
    if (strict !== false && (misfits.cut ?? misfits.long))
      throw refusalOf(misfits, parameters, "strict: false allows it");
    yield [made];
    index++;
  }
}

/**
 * Yields one report for each input, in order, as a line of JSON without its newline. Every proof is verified.
 * A private round yields only a sample, which each call draws anew: keep the reports, and encode no input twice.
 */
export async function* encode(inputs: Inputs, options: EncodeOptions): AsyncGenerator<string, void> {
  const { randomness, epoch, perClient, strict, jobs = 1 } = options;
  if (randomness !== "lite" && typeof randomness !== "function") {
    throw new StarError(
      "USAGE",
      'randomness must be a function or "lite"',
      "pass a function that asks the randomness server",
    );
  }
  checkInteger("jobs", jobs, 1);
  if (epoch !== "now") checkInteger("epoch", epoch, 0, MAX_EPOCH);
  // The caller may have built the parameters by hand.
  const published = parseParameters(formatParameters({ ...options.parameters }), "parameters");
  const measurements = measurementsOf(inputs, published, strict);
  const encoder = new Encoder({ jobs, perClient });

  function reports(): ReturnType<Encoder["lite"]> {
    if (randomness === "lite") return encoder.lite(liteSetup(published, epoch), measurements);
    const setup = starSetup(published, epoch);
    return encoder.finish(setup, askEach(setup, encoder.blind(setup, measurements), randomness));
  }

  try {
    for await (const { bytes, count } of reports()) yield* asBuffer(bytes).toString().split("\n", count);
  } finally {
    await encoder.close();
  }
}
