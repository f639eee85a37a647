// Finds a collection's folder among the results.

import { readdirSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { epochsOf, formsPath, readEpochSummary } from "../collector/results.js";
import { ifPossible, StarError } from "../errors.js";
import { attempt } from "../platform/files/system-error.js";

/** Without locks and temporary files, which are hidden. */
const visibleNamesIn = (folder: string): string[] =>
  attempt(`read ${folder}`, () => readdirSync(folder))
    .filter((name) => !name.startsWith("."))
    .sort();

const hasResults = (folder: string): boolean => epochsOf(folder).length > 0;

/** Whether it is as `collect` leaves a collection's folder until the first epoch closes. */
const isNew = (folder: string): boolean =>
  visibleNamesIn(folder).every((name) => join(folder, name) === formsPath(folder));

/** `results` holds a folder for each collection, or is one of those folders. */
export function findCollection(results: string, wanted?: string): { folder: string; collection: string } {
  const those = (test: (folder: string) => unknown): string[] =>
    visibleNamesIn(results).filter((name) => ifPossible(() => test(join(results, name))));
  const started = those(hasResults);
  const [first] = epochsOf(results);
  if (first !== undefined && !started.some((name) => name === wanted)) {
    const own = readEpochSummary(results, first)?.collection as string;
    if (wanted === undefined || wanted === own) return { folder: results, collection: own };
    throw new StarError(
      "USAGE",
      `${results} holds the results of ${own}, not of ${wanted}`,
      "leave --collection out",
    );
  }
  if (started.length === 0 && isNew(results))
    return { folder: results, collection: wanted ?? basename(resolve(results)) };

  // An empty folder among other folders is no sign of a collection.
  const waiting = those(isNew);
  const names = started.length > 0 || waiting.length < those(visibleNamesIn).length ? started : waiting;
  const name = wanted ?? (names.length === 1 ? names[0] : undefined);
  if (name !== undefined && [...started, ...waiting].includes(name))
    return { folder: join(results, name), collection: name };
  if (names.length === 0)
    throw new StarError(
      "MISSING",
      `${results} holds no results`,
      "name the folder that star collect --results writes to",
    );
  throw new StarError(
    "USAGE",
    `${results} holds ${wanted === undefined ? "several collections" : `no collection ${wanted}`}`,
    `give --collection one of ${names.join(", ")}`,
  );
}
