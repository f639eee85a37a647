// The encoder's heavy work, for a thread pool. STARLite never loads the curve.

import { hardenedDigest } from "../kernels/native/openssl.js";
import type { Query } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import type { AnsweredQuery, OwnInputs, QueryInputs } from "./query.js";

export { makeReports } from "../formats/reports/make-reports.js";

export function digests({ round, measurements }: Pick<QueryInputs, "round" | "measurements">): Uint8Array {
  return Buffer.concat(measurements.map((measurement) => hardenedDigest(measurement, round)));
}

export async function makeQuery(inputs: QueryInputs): Promise<Query> {
  return (await import("./query.js")).makeQuery(inputs);
}

export async function finishQuery(answered: AnsweredQuery & { setup: StarSetup }): Promise<Uint8Array> {
  return (await import("./query.js")).finishQuery(answered);
}

export async function evaluateInputs({ isFew, ...own }: OwnInputs & { isFew: boolean }): Promise<Uint8Array> {
  return (await (isFew ? import("./few-inputs.js") : import("./query.js"))).evaluateInputs(own);
}
