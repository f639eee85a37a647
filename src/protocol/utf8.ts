import { ifPossible } from "../errors.js";

const ENCODER = /* @__PURE__ */ new TextEncoder();
const DECODER = /* @__PURE__ */ new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const NOT_ASCII = /[\u0080-\uffff]/;

export const toUtf8 = (text: string): Uint8Array => ENCODER.encode(text);

export function writeUtf8(text: string, target: Uint8Array): void {
  ENCODER.encodeInto(text, target);
}

/** `undefined` if the bytes are not UTF-8. A byte order mark is kept. */
export const fromUtf8 = (bytes: Uint8Array): string | undefined => ifPossible(() => DECODER.decode(bytes));

/** The length of `toUtf8(text)`, without its allocation. `text` must have no lone surrogate. */
export function utf8Length(text: string): number {
  let bytes = text.length;
  if (!NOT_ASCII.test(text)) return bytes;
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    // Each half of a surrogate pair stands for two of its four bytes.
    if (unit >= 0x80) bytes += unit < 0x800 || (unit & 0xf800) === 0xd800 ? 1 : 2;
  }
  return bytes;
}
