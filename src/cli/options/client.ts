// What `blind` and `encode` have in common.

import type { Command } from "commander";
import { StarError } from "../../errors.js";
import type { Parameters } from "../../protocol/parameters.js";
import { type PublicParameters, requireTestKeys } from "../../protocol/public-parameters.js";
import { type StarSetup, starSetup } from "../../protocol/setup.js";
import { adviseOnTestKeys } from "../terminal/messages.js";
import {
  addParameters,
  type CommonFlags,
  epochOrNow,
  flagName,
  givenParameters,
  jobsOption,
  type ParameterFlags,
  seedOption,
} from "./common.js";
import { addMeasurementOptions, type MeasurementFlags } from "./measurements.js";

export interface ClientFlags extends CommonFlags, MeasurementFlags, ParameterFlags {
  readonly epoch?: number | "now";
  readonly perClient?: boolean;
}

export function addClientOptions(command: Command): Command {
  command
    .option("--epoch <N|now>", "the epoch to report in (default: the one in star.json)", epochOrNow)
    .option("--per-client", "ask the server once for every line, even for equal measurements")
    .addOption(seedOption("make the output repeat, for fixtures; STAR needs test keys for it"))
    .addOption(jobsOption());
  return addParameters(addMeasurementOptions(command), { collection: true });
}

/** A parameter flag is an assertion: reports made with other parameters would never meet the others. */
export function checkParameterFlags(flags: ParameterFlags, parameters: Parameters, file: string): void {
  for (const [name, value] of Object.entries(givenParameters(flags)) as [keyof ParameterFlags, unknown][]) {
    if (value === parameters[name]) continue;
    throw new StarError(
      "USAGE",
      `${flagName(name)} ${value} contradicts ${file}, which has ${parameters[name] ?? "none"}`,
      "leave the flag out; the key holder changes parameters with star rotate",
    );
  }
}

export function checkedSetup(published: PublicParameters, flags: ClientFlags): StarSetup {
  checkParameterFlags(flags, published, "star.json");
  requireTestKeys(flags.seed, published.test);
  adviseOnTestKeys(published.test);
  return starSetup(published, flags.epoch);
}
