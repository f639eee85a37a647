import { type Command, Option } from "commander";
import type { Rotated } from "../../../randomness/key-store.js";
import { define, jobsOption, nonEmpty } from "../../options/common.js";
import { allowOriginOption, quotaOption } from "../../options/network.js";
import { warnOfRefusal } from "../../terminal/advice.js";
import { note, warn } from "../../terminal/messages.js";
import { addServerOptions, type ServerFlags, serve } from "./server.js";

interface Flags extends ServerFlags {
  readonly dir: readonly string[];
  readonly rotate?: boolean;
  readonly quota?: number;
  readonly tokens?: string;
  readonly trustProxy?: readonly string[];
  readonly jobs?: number;
}

const HERE: readonly string[] = ["."];

const dirsOption = (): Option =>
  new Option("--dir <DIR>", "the folder of a collection's key files; repeat it for more")
    .env("STAR_DIR")
    .default(HERE, "the current folder")
    .argParser((dir, earlier: readonly string[]) => (earlier === HERE ? [dir] : [...earlier, dir]));

function onRotated({ old, keys, repaired, countsError }: Rotated): void {
  const { collection, epoch } = keys;
  if (countsError) warn(`${countsError.message}; the next rotation removes the old quota counts`);
  if (repaired) warn(`finished a half-done rotation of ${collection}`);
  if (epoch === old.epoch) return;
  warnOfRefusal(old, keys);
  note(`epoch ${epoch} of ${collection} is open${old.queued ? ", with the queued parameters" : ""}`);
  if (keys.seeds[epoch] !== old.seeds[epoch])
    warn(`every seed of ${collection} is new, so every client needs the new star.json`);
}

function run(flags: Flags): Promise<void> {
  return serve(flags, async (onError) => {
    const { randomnessService } = await import("../../../randomness/service.js");
    return randomnessService({ ...flags, dirs: flags.dir, onRotated, onError });
  });
}

export function randomness(): Command {
  const server = define(
    "randomness",
    "answer randomness requests over HTTP",
    "Serves POST /eval for every collection and GET /star.json for the last --dir, and both for each one under /COLLECTION. It follows star rotate as it happens. SIGHUP reads the tokens again.",
    "star serve randomness --listen 127.0.0.1:8080 --rotate --quota 10 --tokens tokens.txt",
  )
    .addOption(dirsOption())
    .option("--rotate", "close each epoch when its period ends")
    .addOption(quotaOption("allow each token, or else each address, this many elements an epoch"))
    .option("--tokens <FILE>", "serve only the bearer tokens in this file, one to a line", nonEmpty)
    .option(
      "--trust-proxy <RANGES>",
      "believe X-Forwarded-For from these addresses and ranges, with commas between",
      (text, earlier: string[] = []) => [...earlier, ...text.split(",").map((range) => range.trim())],
    )
    .addOption(allowOriginOption())
    .addOption(jobsOption());
  return addServerOptions(server, 8080).action(run);
}
