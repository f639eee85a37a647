/** Bytes that break their format. The message is a fixed phrase, and never quotes the input. */
export class MalformedError extends Error {
  override readonly name = "MalformedError";
}

/** Reads forward through bytes, checking every length. What it returns are views, not copies. */
export class Reader {
  readonly #bytes: Uint8Array;
  #offset = 0;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.#offset;
  }

  bytes(length: number): Uint8Array {
    this.#advance(length);
    return this.#bytes.subarray(this.#offset - length, this.#offset);
  }

  uint8(): number {
    this.#advance(1);
    return this.#bytes[this.#offset - 1];
  }

  uint16(): number {
    return this.uint8() * 256 + this.uint8();
  }

  /** RFC 9000 §16. A value past 2^53 is rounded, which leaves it too large for any use. */
  varint(): number {
    const first = this.uint8();
    let value = first & 0x3f;
    for (let more = (1 << (first >> 6)) - 1; more > 0; more--) value = value * 256 + this.uint8();
    return value;
  }

  /** Bytes that follow their length as a variable-length integer. */
  prefixed(): Uint8Array {
    return this.bytes(this.varint());
  }

  #advance(length: number): void {
    if (length > this.remaining) throw new MalformedError("truncated");
    this.#offset += length;
  }
}

export function uint8(value: number): Uint8Array {
  if (value !== (value & 0xff)) throw new RangeError("does not fit its field");
  return Uint8Array.of(value);
}

export const uint16 = (value: number): Uint8Array => Uint8Array.of(...uint8(value >> 8), value);

/** The shortest encoding (RFC 9000 §16) of a value below 2^30. */
export function varint(value: number): Uint8Array {
  if (value < 2 ** 6) return Uint8Array.of(value);
  if (value < 2 ** 14) return Uint8Array.of(0x40 | (value >> 8), value);
  if (value < 2 ** 30) return Uint8Array.of(0x80 | (value >> 24), value >> 16, value >> 8, value);
  throw new RangeError("too long for a Binary HTTP message");
}
