// Finds the machine's own browser. Nothing is downloaded.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The program that the environment's `variable` names, or else the first of `names` on the path. */
export function findExecutable(variable: string, names: readonly string[]): string {
  const { [variable]: chosen, PATH = "" } = process.env;
  const places = (name: string): string[] => PATH.split(delimiter).map((folder) => join(folder, name));
  const found = (chosen ? [chosen, ...places(chosen)] : names.flatMap(places)).find(existsSync);
  if (found) return found;
  const cause = chosen ? `${variable} names ${chosen}, which does not exist` : `${names[0]} is not on PATH`;
  throw new Error(`${cause}; install it, or set ${variable} to its executable`);
}
