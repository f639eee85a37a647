// The library. Every name here is a promise to its users, so there are few.

export { type ErrorCode, StarError } from "../errors.js";
export type { Summary } from "../formats/results/summary.js";
export type { JsonValue } from "../protocol/json.js";
export { type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
export type { RandomnessRequest, RandomnessResponse } from "../protocol/randomness.js";
export { type Aggregated, type AggregateOptions, aggregate, type Result } from "./aggregate.js";
export { type EncodeOptions, encode, type Input, type RandomnessSource } from "./encode.js";
export { openRandomnessServer, type RandomnessServer } from "./randomness-server.js";
