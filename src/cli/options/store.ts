// The flags that `serve gateway` and `collect` share, and which must agree between them.

import { type Command, Option } from "commander";
import { DEFAULT_LATE } from "../../formats/store/store.js";
import { nonEmpty, wholeNumber } from "./common.js";
import { serverUrl } from "./network.js";

export interface StoreFlags {
  readonly store: string;
  readonly accept: readonly string[];
  readonly late: number;
}

export function addStoreOptions(command: Command): Command {
  return command
    .addOption(new Option("--store <DIR>", "the gateway's folder of reports").argParser(nonEmpty))
    .addOption(
      new Option("--accept <FILE|URL>", "a collection's star.json; repeat it for each collection").argParser(
        (text: string, earlier: string[] = []) => [...earlier, nonEmpty(text)],
      ),
    )
    .option(
      "--late <N>",
      "how many closed epochs of a store still take reports",
      wholeNumber(1, 10_000),
      DEFAULT_LATE,
    );
}

export function acceptedSources({ accept }: Pick<StoreFlags, "accept">): (string | URL)[] {
  return accept.map((text) => (/^\w+:\/\//.test(text) ? serverUrl(text, "--accept") : text));
}
