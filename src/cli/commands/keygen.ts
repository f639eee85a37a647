import { type Command, InvalidArgumentError } from "commander";
import { publicPath, secretPath } from "../../formats/store/key-folder.js";
import { generateKeys } from "../../key-holder/key-store.js";
import { parametersOf } from "../../protocol/parameters.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { roundOf } from "../../protocol/round.js";
import {
  addParameters,
  type CommonFlags,
  define,
  dirOption,
  givenParameters,
  type ParameterFlags,
  parameter,
  secondsIn,
  seedOption,
} from "../options/common.js";
import { addPrivacyOptions, givenPrivacy, type PrivacyFlags } from "../options/privacy.js";
import { adviseOnPrivacy, warnOfRefusal } from "../terminal/advice.js";
import { adviseOnTestKeys, adviseOnThreshold, note, warn } from "../terminal/messages.js";

interface Flags extends CommonFlags, ParameterFlags, PrivacyFlags {
  readonly epoch?: number;
  readonly period?: number;
  readonly force?: boolean;
}

function period(text: string): number {
  const seconds = secondsIn(text);
  if (seconds !== undefined) return seconds;
  throw new InvalidArgumentError("Give a length such as 30m, 6h, 1d or 1w.");
}

function settingsOf(published: PublicParameters): Record<string, unknown> {
  const { layers = "none", period, test = false } = published;
  const { privacy: wanted, ...parameters } = parametersOf(published);
  const privacy = wanted
    ? `epsilon ${wanted.epsilon} and delta ${wanted.delta} at rate ${wanted.rate}`
    : "none";
  return { ...parameters, layers, privacy, period: period ? `${period}s` : "none", test };
}

/** A flag that was left out goes back to its default, and the old value is kept nowhere else. */
function warnOfChanges(replaced: PublicParameters, published: PublicParameters): void {
  const now = settingsOf(published);
  const changes = Object.entries(settingsOf(replaced))
    .filter(([name, old]) => old !== now[name])
    .map(([name, old]) => `${name} from ${old} to ${now[name]}`);
  if (changes.length > 0)
    warn(
      `--force changed ${changes.join(", ")}; star rotate --rekey replaces keys and keeps their parameters`,
    );
}

async function run(flags: Flags): Promise<void> {
  const { dir, epoch, period, seed: testSeed, force = false } = flags;
  const extras = Object.entries({ epoch, period, testSeed }).filter(([, value]) => value !== undefined);
  const wanted = { ...givenParameters(flags), ...givenPrivacy(flags), ...Object.fromEntries(extras) };
  const { published, replaced, resumed } = await generateKeys(dir, wanted, force);
  const { label } = roundOf(published, "star");
  if (resumed)
    note(`kept the existing ${secretPath(dir)}, and wrote the missing ${publicPath(dir)} for round ${label}`);
  else note(`wrote ${publicPath(dir)} (public) and ${secretPath(dir)} (secret) for round ${label}`);
  if (replaced) {
    warnOfChanges(replaced, published);
    warnOfRefusal(replaced, published);
  }
  adviseOnTestKeys(published.test);
  adviseOnThreshold(published.threshold);
  adviseOnPrivacy(published);
}

export function command(): Command {
  const keygen = define(
    "keygen",
    "make star.json and star.key",
    "Makes the public star.json, which clients need, and the secret star.key, which never leaves the randomness server. --epsilon and --delta make the rounds differentially private. Private rounds have no aux.",
    "star keygen --threshold 50 --collection web --period 1d",
  )
    .addOption(dirOption())
    .option("--epoch <N>", "the first epoch (default: 0, or now with --period)", parameter("epoch"))
    .option("--period <LENGTH>", "the length of an epoch by the clock: 30m, 6h, 1d, 1w", period)
    .addOption(seedOption("make repeatable test keys, which protect nothing"))
    .option("--force", "replace existing keys, and their parameters too");
  return addPrivacyOptions(addParameters(keygen, { collection: true, defaults: true })).action(run);
}
