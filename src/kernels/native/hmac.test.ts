import { createHmac, hkdfSync } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { binary, hkdf, hmac } from "./hmac.js";

const bytes = (maxLength) => fc.uint8Array({ maxLength, size: "max" });
const ascii = (maxLength) => fc.string({ maxLength, size: "max" });

test("HMAC equals OpenSSL's, for keys shorter and longer than a block", () => {
  fc.assert(
    fc.property(bytes(200), bytes(256), (key, message) => {
      expect(hmac(binary(key), binary(message))).toBe(
        createHmac("sha256", key).update(message).digest("binary"),
      );
    }),
    { seed: 2104 },
  );
});

test("HKDF equals OpenSSL's, for one block and for several", () => {
  const length = fc.integer({ min: 1, max: 100 });
  fc.assert(
    fc.property(bytes(64), ascii(200), ascii(30), length, (ikm, salt, info, length) => {
      expect(hkdf(ikm, salt, info, length)).toEqual(
        new Uint8Array(hkdfSync("sha256", ikm, salt, info, length)),
      );
    }),
    { seed: 5869 },
  );
});

test("a message that does not fit is refused, not cut", () => {
  expect(() => hmac("key", "x".repeat(257))).toThrow("too long");
});
