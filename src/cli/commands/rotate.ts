import { type Command, Option } from "commander";
import { StarError } from "../../errors.js";
import { rotateKeys } from "../../randomness/key-store.js";
import { removeCounts } from "../../randomness/quota-files.js";
import { adviseOnThreshold, note, warn } from "../messages.js";
import {
  addParameters,
  type CommonFlags,
  define,
  dirOption,
  epochOrNow,
  givenParameters,
  type ParameterFlags,
} from "../options.js";
import { Outputs } from "../streams.js";

interface Flags extends CommonFlags, Omit<ParameterFlags, "layers"> {
  readonly layers?: number | false;
  readonly to?: number | "now";
  readonly force?: boolean;
}

async function run({ layers, ...flags }: Flags): Promise<void> {
  const changes = { ...givenParameters(flags), ...(layers !== undefined && { layers: layers || undefined }) };
  const { from, keys, repaired, unapplied } = await rotateKeys(flags.dir, {
    to: flags.to,
    force: flags.force,
    changes,
  });
  // The rotation is done. Failing now would invite a second one, and the old counts no longer apply.
  await removeCounts(flags.dir, keys.epoch).catch((error: unknown) => {
    if (!(error instanceof StarError)) throw error;
    warn(`${error.message}; star rotate --to ${keys.epoch} removes the old quota counts`);
  });
  if (repaired) warn(`finished a half-done rotation: star.json follows star.key again, at epoch ${from}`);
  if (unapplied)
    warn(
      `no new epoch began, so the parameters stay as they are; give the flags again with the next rotation`,
    );
  if (keys.epoch > from) {
    note(`epoch ${keys.epoch} is open, and every earlier key is deleted`);
    adviseOnThreshold(keys.threshold);
  }
  await new Outputs(flags.dir, []).open().write(`${JSON.stringify({ epoch: keys.epoch })}\n`);
}

export function command(): Command {
  const rotate = define(
    "rotate",
    "delete the epoch's key and open the next epoch",
    "Deletes the current epoch's key and opens the next epoch. Parameter flags apply from the new epoch on.",
    "star rotate --to now",
  )
    .addOption(dirOption())
    .option("--to <N|now>", "delete every key below this epoch; safe to repeat", epochOrNow)
    .option("--force", "allow an epoch number beyond the published keys");
  return addParameters(rotate)
    .addOption(new Option("--no-layers", "go back to flat measurements").helpGroup("Round parameters:"))
    .action(run);
}
