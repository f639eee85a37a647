import * as library from "@exodus/bytes/base64.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ifPossible } from "../errors.js";
import { fromBase64url, toBase64url } from "./web-base64.js";

test("it writes what the library writes, and reads that back", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 300, size: "max" }), (bytes) => {
    expect(toBase64url(bytes)).toBe(library.toBase64url(bytes));
    expect(fromBase64url(toBase64url(bytes))).toEqual(bytes);
  });
  fc.assert(property);
});

test("it refuses just what the library refuses", () => {
  const text = fc.string({ unit: fc.constantFrom(..."AABQgw-_+/= \né"), maxLength: 6 });
  const property = fc.property(text, (each) => {
    expect(ifPossible(() => fromBase64url(each))).toEqual(ifPossible(() => library.fromBase64url(each)));
  });
  fc.assert(property, { numRuns: 2000 });
});
