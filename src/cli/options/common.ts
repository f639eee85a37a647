// Flags that many commands share, and the parsers of their values.

import { statSync } from "node:fs";
import { Command, InvalidArgumentError, Option } from "commander";
import { ifPossible, StarError } from "../../errors.js";
import { DEFAULTS, MAX_EPOCH, type Parameters, RULES } from "../../protocol/parameters.js";
import { setQuiet } from "../terminal/messages.js";

export interface CommonFlags {
  readonly dir: string;
  readonly output?: string;
  readonly jobs?: number;
  readonly seed?: string;
}

const DIGITS = /^\d+$/;
/** One letter would be a drive. */
const URL_START = /^[\w+.-]{2,}:\/\//;

export function wholeNumber(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (DIGITS.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(
      `Give a whole number from ${min}${max < Number.MAX_SAFE_INTEGER ? ` to ${max}` : " up"}.`,
    );
  };
}

/** Parses a flag by the protocol's rule for that parameter. */
export function parameter<Name extends keyof Parameters>(
  name: Name,
): (text: string) => NonNullable<Parameters[Name]> {
  return (text) => {
    const value = DIGITS.test(text) && name !== "collection" ? Number(text) : text;
    if (RULES[name].accepts(value)) return value as NonNullable<Parameters[Name]>;
    throw new InvalidArgumentError(`Give ${RULES[name].expected}.`);
  };
}

export function epochOrNow(text: string): number | "now" {
  return text === "now" ? text : parameter("epoch")(text);
}

const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };

/** Reads a length of time such as 30m. */
export function secondsIn(text: string): number | undefined {
  const [, count, unit] = /^([1-9]\d*)([smhdw])$/.exec(text) ?? [];
  const seconds = Number(count) * SECONDS[unit];
  return seconds <= MAX_EPOCH ? seconds : undefined;
}

/** An unset shell variable gives an empty value, which is never what was meant. */
export function nonEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("Give a value that is not empty.");
  return text;
}

/** `values` has the value of each flag, under its name. */
export function requireAllOrNone(values: Record<string, unknown>, hint: string): void {
  if (new Set(Object.values(values).map((value) => value === undefined)).size === 1) return;
  throw new StarError("USAGE", `${Object.keys(values).join(" and ")} go together`, hint);
}

/** `s3://bucket` would name a local folder `s3:`. A flag's own parser would repeat the URL, and any password. */
function refuseFolderUrls(command: Command): void {
  for (const option of command.options.filter(({ flags }) => flags.endsWith("<DIR>"))) {
    const name = option.attributeName();
    if (![command.getOptionValue(name)].flat().some((path) => URL_START.test(path))) continue;
    throw new StarError(
      "USAGE",
      `${command.getOptionValueSource(name) === "env" ? option.envVar : option.long} is a URL, and star uses only folders`,
      "name a folder on this machine; a bucket must be mounted, or copied to and from one",
    );
  }
}

/** A command with a summary for the list, a description and an example for its help, and `--quiet`. */
export function define(name: string, summary: string, description: string, example: string): Command {
  return new Command(name)
    .summary(summary)
    .description(description)
    .addHelpText("after", `\nExample:\n${example.replace(/^/gm, "  ")}`)
    .addOption(new Option("-q, --quiet", "print only errors, and warnings about the data"))
    .hook("preAction", (command) => {
      setQuiet(command.opts().quiet === true);
      refuseFolderUrls(command);
    });
}

export const dirOption = (): Option =>
  new Option("--dir <DIR>", "the folder of the key files").env("STAR_DIR").default(".", "the current folder");

export const outputOption = (): Option =>
  new Option("-o, --output <FILE>", "write here, replacing the file only on success").argParser(nonEmpty);

export const jobsOption = (): Option =>
  new Option(
    "-j, --jobs <N>",
    "threads to use (default: one for each core, as far as memory allows)",
  ).argParser(wholeNumber(1, 256));

export const seedOption = (description = "make the output repeat, for fixtures"): Option =>
  new Option("--seed <TEXT>", description).argParser(nonEmpty);

/** `[FILE...]`, `-o` and `--dir`. */
export function addStreams(command: Command, what: string): Command {
  return command
    .argument("[FILE...]", `${what}; - or no FILE means standard input`)
    .addOption(outputOption())
    .addOption(dirOption());
}

export const PARAMETER_GROUP = "Round parameters:";

const PARAMETER_FLAGS = {
  threshold: ["--threshold <N>", "how many clients must send a value before it is revealed"],
  field: ["--field <NAME>", "the field of the secret sharing, f129 or f255"],
  padBytes: ["--pad-bytes <N>", "pad each measurement to a multiple of N bytes"],
  auxBytes: ["--aux-bytes <N>", "the bytes for attached data (aux) in every report"],
  harden: ["--harden <KDF>", "slow down guessing: none, pbkdf2:ITERATIONS or scrypt:LOG2N"],
  layers: ["--layers <N>", "nest measurements of N attributes, 2 to 16, to reveal common prefixes"],
  collection: ["--collection <NAME>", "the name that keeps these rounds apart from others"],
} as const;

export type ParameterFlags = Partial<Pick<Parameters, keyof typeof PARAMETER_FLAGS>>;

export const flagName = (name: keyof ParameterFlags): string => PARAMETER_FLAGS[name][0].split(" ")[0];

/** The flags have no defaults of their own, so that a command can tell which were given. */
export function addParameters(command: Command, { collection = false, defaults = false } = {}): Command {
  for (const name of Object.keys(PARAMETER_FLAGS) as (keyof ParameterFlags)[]) {
    if (name === "collection" && !collection) continue;
    const [flags, description] = PARAMETER_FLAGS[name];
    const fallback =
      defaults && name in DEFAULTS ? ` (default: ${DEFAULTS[name as keyof typeof DEFAULTS]})` : "";
    command.addOption(
      new Option(flags, description + fallback).argParser(parameter(name)).helpGroup(PARAMETER_GROUP),
    );
  }
  return command;
}

/** Only the parameters that were given. */
export function givenParameters(flags: ParameterFlags): ParameterFlags {
  return Object.fromEntries(
    Object.entries(flags).filter(([name, value]) => name in PARAMETER_FLAGS && value !== undefined),
  );
}

/** Flags outrank `star.json`, which outranks the defaults. */
export function chooseParameters(
  flags: ParameterFlags,
  published: Parameters | undefined,
  collection = "lite",
): Parameters {
  return { ...DEFAULTS, collection, ...published, ...givenParameters(flags) };
}

/** Makes `parent`, which comes from `define`, a command that only holds others. */
export function withSubcommands(parent: Command, children: readonly Command[]): Command {
  for (const child of children) parent.addCommand(child);
  return parent
    .enablePositionalOptions()
    .helpCommand("help [COMMAND]", "show a command's help")
    .hook("preSubcommand", (_parent, child) => {
      if (parent.opts().quiet) child.setOptionValue("quiet", true);
    });
}

export interface MemoryFlags {
  readonly memory?: number;
  readonly tmpDir?: string;
}

/** K, M and G are powers of 1,024 here, however they are spelled. */
function size(text: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/i.exec(text) ?? [];
  if (count === undefined) throw new InvalidArgumentError("Give a size such as 256M or 2G.");
  return Math.floor(Number(count) * 1024 ** " KMGT".indexOf(unit?.toUpperCase() ?? " "));
}

/** A wrong folder should show now, not on the day when the input first outgrows the memory. `define` refuses a URL. */
function folder(path: string): string {
  const stats = ifPossible(() => statSync(path));
  if (URL_START.test(path) || stats?.isDirectory()) return path;
  throw new InvalidArgumentError(stats ? "Give a folder, not a file." : "Give a folder that exists.");
}

export function addMemoryOptions(command: Command): Command {
  return command
    .option(
      "--memory <SIZE>",
      "the memory for reports; the rest spill to --tmp-dir (default: up to 384M)",
      size,
    )
    .option("--tmp-dir <DIR>", "where to spill reports (default: the system's temporary folder)", folder)
    .addOption(jobsOption());
}
