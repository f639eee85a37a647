// The hash is slow to load, so this file is kept out of `public-parameters.ts`, which every command loads.

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { canonicalize, MAX_DEPTH } from "./canonical.js";
import { formatParameters, type PublicParameters } from "./public-parameters.js";
import { toUtf8 } from "./utf8.js";

/** The same for any two copies of `star.json` that mean the same, however they are spelled. */
export function fingerprint(published: PublicParameters): string {
  const text = canonicalize(JSON.parse(formatParameters(published)), { normalize: false, depth: MAX_DEPTH });
  return bytesToHex(sha256(toUtf8(text))).slice(0, 32);
}
