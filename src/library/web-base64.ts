// Takes the place of `@exodus/bytes/base64.js` in the bundle of `star/client`. That library is far faster, but has 3 kB.

export function toBase64url(bytes: Uint8Array): string {
  const binary = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  return btoa(binary).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export function fromBase64url(text: string): Uint8Array {
  const binary = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  const bytes = Uint8Array.from(binary, (character) => character.charCodeAt(0));
  // `atob` forgives spaces, padding and spare bits.
  if (toBase64url(bytes) !== text) throw new SyntaxError("not base64url");
  return bytes;
}
