// Where the key files are, and how anyone reads star.json. Only its owner opens a secret one.

import { basename, join } from "node:path";
import { readIfPresent, readRequired } from "../../platform/files/files.js";
import { parseAs } from "../../protocol/own-files.js";
import { type PublicParameters, parseParameters } from "../../protocol/public-parameters.js";

export const publicPath = (dir: string): string => join(dir, "star.json");
export const secretPath = (dir: string): string => join(dir, "star.key");
export const gatewayKeyPath = (dir: string): string => join(dir, "gateway.key");
export const gatewayPubPath = (dir: string): string => join(dir, "gateway.pub");
export const collectorTokenPath = (dir: string): string => join(dir, "collector.token");

/** By its name alone, in whatever folder. */
export function isKeyFile(path: string): boolean {
  return [publicPath, secretPath, gatewayKeyPath, gatewayPubPath, collectorTokenPath].some(
    (pathIn) => pathIn("") === basename(path),
  );
}

export function findPublished(dir: string): PublicParameters | undefined {
  const text = readIfPresent(publicPath(dir));
  return text === undefined ? undefined : parseAs("star.json", parseParameters, text, publicPath(dir));
}

export function readPublished(dir: string, alternative = ""): PublicParameters {
  const hint = `copy it from the key holder, name its folder with --dir, or make keys with star keygen${alternative}`;
  return parseAs("star.json", parseParameters, readRequired(publicPath(dir), hint), publicPath(dir));
}
