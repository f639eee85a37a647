import * as base64 from "@exodus/bytes/base64.js";
import { ifPossible } from "../errors.js";

export const toBase64url = (bytes: Uint8Array): string => base64.toBase64url(bytes);

/** Decodes the one unpadded spelling of some bytes, `length` of them if that is given. Anything else gives `undefined`. */
export function fromBase64url(text: unknown, length?: number): Uint8Array | undefined {
  const bytes = typeof text === "string" ? ifPossible(() => base64.fromBase64url(text)) : undefined;
  return length === undefined || bytes?.length === length ? bytes : undefined;
}
