// The flags that ask for differential privacy.

import { type Command, InvalidArgumentError, Option } from "commander";
import { DELTA, EPSILON, isWithin } from "../../protocol/privacy.js";
import { PARAMETER_GROUP } from "./common.js";

export interface PrivacyFlags {
  readonly epsilon?: number;
  readonly delta?: number;
}

const DECIMAL = /^(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function numberWithin(
  range: { min: number; max: number },
  advice = `Give a number from ${range.min} to ${range.max}.`,
): (text: string) => number {
  return (text) => {
    if (DECIMAL.test(text) && isWithin(Number(text), range)) return Number(text);
    throw new InvalidArgumentError(advice);
  };
}

export const epsilonOption = (): Option =>
  new Option("--epsilon <E>", "the ε of differential privacy, such as 1").argParser(numberWithin(EPSILON));

export const deltaOption = (): Option =>
  new Option("--delta <D>", "the δ of differential privacy, such as 1e-8").argParser(numberWithin(DELTA));

export const budgetOption = (): Option =>
  new Option(
    "--budget <EPSILON>",
    "in a private round, the most epsilon that a client spends in an epoch, on all the places of its form",
  ).argParser(numberWithin({ min: 0, max: Number.MAX_VALUE }, "Give a number such as 2 or 0.5."));

export function addPrivacyOptions(command: Command): Command {
  for (const option of [epsilonOption(), deltaOption()]) command.addOption(option.helpGroup(PARAMETER_GROUP));
  return command;
}

/** Only the flags that were given, and no member at all for none. */
export function givenPrivacy({ epsilon, delta }: PrivacyFlags): { privacy?: PrivacyFlags } {
  return epsilon || delta ? { privacy: { ...(epsilon && { epsilon }), ...(delta && { delta }) } } : {};
}
