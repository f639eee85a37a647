export function toBase64url(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64url");
}

/** Decodes unpadded base64url, of `length` bytes if that is given. Anything else gives `undefined`. */
export function fromBase64url(text: unknown, length?: number): Buffer | undefined {
  if (typeof text !== "string") return undefined;
  const bytes = Buffer.from(text, "base64url");
  // Node skips what it does not like, so only the round trip shows that there was one spelling.
  if (bytes.toString("base64url") !== text) return undefined;
  return length === undefined || bytes.length === length ? bytes : undefined;
}
