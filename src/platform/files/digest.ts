import { createHash } from "node:crypto";

/** The SHA-256 of all the pieces together, in hex. */
export async function digestOf(
  pieces: Iterable<string | Uint8Array> | AsyncIterable<Uint8Array>,
): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of pieces) hash.update(piece);
  return hash.digest("hex");
}
