import { type Command, Option } from "commander";
import { type Changes, changed, changesToJson } from "../../key-holder/changes.js";
import { queueChanges, type Rotated, rotateKeys } from "../../key-holder/key-store.js";
import { EPOCHS_AHEAD, type Keys, type Rotation } from "../../key-holder/keys.js";
import { wantsMailbox } from "../../key-holder/mail-record.js";
import { isAheadOfClock, RETURN_TO_CLOCK } from "../../protocol/public-parameters.js";
import { plural } from "../../words.js";
import {
  addParameters,
  type CommonFlags,
  define,
  dirOption,
  epochOrNow,
  givenParameters,
  PARAMETER_GROUP,
  type ParameterFlags,
} from "../options/common.js";
import { addPrivacyOptions, givenPrivacy, type PrivacyFlags } from "../options/privacy.js";
import { Outputs } from "../streams.js";
import { adviseOnGuarantee, adviseOnPrivacy, warnOfRefusal } from "../terminal/advice.js";
import { adviseOnThreshold, note, warn } from "../terminal/messages.js";

interface Flags extends CommonFlags, PrivacyFlags, Omit<ParameterFlags, "layers"> {
  readonly layers?: number | false;
  readonly privacy?: boolean;
  readonly to?: number | "now";
  readonly force?: boolean;
  readonly rekey?: boolean;
  readonly queue?: boolean;
}

const spell = (changes: Changes): string => JSON.stringify(changesToJson(changes) ?? {});

function warnOfClock(old: Keys, keys: Keys, { to }: Rotation): void {
  if (keys.period === undefined || keys.epoch === old.epoch) return;
  const clock = `this machine's clock (${new Date().toISOString()})`;
  if (keys.epoch < old.epoch) {
    warn(
      `went back from epoch ${old.epoch} to ${keys.epoch} to follow ${clock}; reports made before will not pool with those made from here on`,
    );
  } else if (isAheadOfClock(keys)) {
    warn(
      `epoch ${keys.epoch} is ahead of ${clock}: the key of the present epoch is deleted, so clients with --epoch now are refused; ${RETURN_TO_CLOCK}`,
    );
  } else if (typeof to !== "number" && keys.epoch > old.epoch + EPOCHS_AHEAD) {
    warn(
      `${clock} made the keys jump ${plural(keys.epoch - old.epoch, "epoch")}, past every published key; if it is wrong, set it right, and ${RETURN_TO_CLOCK}`,
    );
  }
}

function describeRotation({ old, keys, repaired, unapplied, countsError }: Rotated): void {
  if (countsError)
    warn(`${countsError.message}; star rotate --to ${keys.epoch} removes the old quota counts`);
  if (repaired)
    warn(`finished a half-done rotation: star.json follows star.key again, at epoch ${old.epoch}`);
  if (unapplied)
    warn(
      `no new epoch began, so the parameters stay as they are; give the flags again with the next rotation, or keep them for it with star rotate --queue`,
    );
  if (keys.epoch !== old.epoch) {
    note(`epoch ${keys.epoch} is open, and every earlier key is deleted`);
    if (old.queued) note(`applied the queue ${spell(old.queued)}, unless a flag said otherwise`);
    adviseOnThreshold(keys.threshold);
    if (old.privacy && !keys.privacy)
      note(`privacy has ended, but epoch ${old.epoch} still needs star dummies, unless a mailbox holds it`);
    adviseOnPrivacy(keys);
    warnOfRefusal(old, keys);
  }
  if (keys.seeds[keys.epoch] === old.seeds[keys.epoch]) return;
  note("every seed is new, so every client needs the new star.json");
  if (keys.epoch === old.epoch)
    warn(
      `epoch ${keys.epoch} stays open with a new key; reports made under the old one will not pool with later ones`,
    );
}

/** Gives the epoch, which stays open. */
async function enqueue(dir: string, changes: Changes): Promise<number> {
  const old = await queueChanges(dir, changes);
  const dropped = old.queued ? `; it held ${spell(old.queued)}` : "";
  if (changesToJson(changes)) note(`the queue for the next epoch is ${spell(changes)}${dropped}`);
  else note(`the queue is empty${dropped}`);
  if (changes.threshold !== undefined) adviseOnThreshold(changes.threshold);
  const next = changed(old, changes);
  if (changes.privacy) adviseOnGuarantee(next.privacy);
  warnOfRefusal(old, next);
  return old.epoch;
}

/** Gives the epoch that is open afterwards. */
async function openEpoch(dir: string, rotation: Rotation): Promise<number> {
  const rotated = await rotateKeys(dir, rotation);
  describeRotation(rotated);
  if (rotation.rekey && wantsMailbox(dir))
    warn(
      `a mailbox deletes what it has taken in epoch ${rotated.old.epoch}, since the old key could test guesses on it`,
    );
  warnOfClock(rotated.old, rotated.keys, rotation);
  return rotated.keys.epoch;
}

async function run({ layers, ...flags }: Flags): Promise<void> {
  const { dir, to, force, rekey, queue } = flags;
  const changes = {
    ...givenParameters(flags),
    ...(layers !== undefined && { layers: layers || undefined }),
    ...(flags.privacy === false ? { privacy: undefined } : givenPrivacy(flags)),
  };
  const epoch = await (queue ? enqueue(dir, changes) : openEpoch(dir, { to, force, rekey, changes }));
  await new Outputs(dir, []).open().write(`${JSON.stringify({ epoch })}\n`);
}

export function command(): Command {
  const rotate = define(
    "rotate",
    "delete the epoch's key and open the next epoch",
    "Deletes the current epoch's key and opens the next epoch. Parameter flags apply from the new epoch on. Changing --pad-bytes or --aux-bytes replaces all keys, so clients need the new star.json.",
    "star rotate --to now",
  )
    .addOption(dirOption())
    .option("--to <N|now>", "open this epoch, and delete all earlier keys; safe to repeat", epochOrNow)
    .option("--force", "let --to pass the published keys, or let --to now return to an earlier epoch")
    .option(
      "--rekey",
      "replace all keys after a theft, and have a mailbox delete the open epoch's mail; with a period, open no epoch ahead of the clock",
    )
    .addOption(
      new Option(
        "--queue",
        "save the parameter flags for the next rotation, and do not rotate; without such flags, empty the queue",
      ).conflicts(["to", "force", "rekey"]),
    );
  return addPrivacyOptions(addParameters(rotate))
    .addOption(
      new Option("--no-privacy", "end differential privacy, so that clients send every report")
        .conflicts(["epsilon", "delta"])
        .helpGroup(PARAMETER_GROUP),
    )
    .addOption(new Option("--no-layers", "go back to flat measurements").helpGroup(PARAMETER_GROUP))
    .action(run);
}
