import fc from "fast-check";

/** Bytes from hexadecimal, in which white space is ignored. */
export function hex(text: string): Uint8Array {
  return new Uint8Array(Buffer.from(text.replace(/\s/g, ""), "hex"));
}

export function toHex(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("hex");
}

/** `valid` with a few bytes replaced and its end cut, which gets deeper into a parser than noise does. */
export function damaged(valid: Uint8Array): fc.Arbitrary<Uint8Array> {
  const edits = fc.array(fc.tuple(fc.nat(valid.length - 1), fc.nat(255)), { maxLength: 3 });
  const end = fc.option(fc.nat(valid.length), { nil: undefined, freq: 2 });
  return fc.tuple(edits, end).map(([changes, length]) => {
    const bytes = new Uint8Array(valid);
    for (const [index, byte] of changes) bytes[index] = byte;
    return bytes.subarray(0, length);
  });
}
