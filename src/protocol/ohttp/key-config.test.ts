import fc from "fast-check";
import { expect, test } from "vitest";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { damaged, hex, toHex } from "../../testing/wire.js";
import { decodeKeyConfigs, encodeKeyConfigs, generateGatewayKey, keyConfigOf } from "./key-config.js";
import { portableHpke } from "./portable-hpke.js";
import { MalformedError } from "./wire.js";

// From RFC 9458 Appendix A.
const PRIVATE_KEY = "3c168975674b2fa8e465970b79c8dcf09f1c741626480bd4c6162fc5b6a98e1a";
const PUBLIC_KEY = "31e1f05a740102115220e9af918f738674aec95f54db6e04eb705aae8e798155";
const EXAMPLE = `002d 01 0020 ${PUBLIC_KEY} 0008 00010001 00010003`;

const CONFIG = { keyId: 1, publicKey: hex(PUBLIC_KEY) };
const UNKNOWN_KEM = "0006 02 7777 aabbcc";
const CHACHA_ONLY = `0029 03 0020 ${PUBLIC_KEY} 0004 00010003`;

test("reads the RFC's configuration, and derives it from the private key", () => {
  expect(decodeKeyConfigs(hex(EXAMPLE))).toEqual([CONFIG]);
  for (const hpke of [portableHpke, nativeHpke])
    expect(keyConfigOf({ keyId: 1, privateKey: hex(PRIVATE_KEY) }, hpke)).toEqual(CONFIG);
});

test("writes each configuration after its length", () => {
  const bytes = encodeKeyConfigs([CONFIG, { ...CONFIG, keyId: 255 }]);
  expect(bytes).toEqual(
    hex(`0029 01 0020 ${PUBLIC_KEY} 0004 00010001 0029 ff 0020 ${PUBLIC_KEY} 0004 00010001`),
  );
  expect(decodeKeyConfigs(bytes).map(({ keyId }) => keyId)).toEqual([1, 255]);
});

test("a key identifier has to fit in a byte", () => {
  expect(() => encodeKeyConfigs([{ ...CONFIG, keyId: 256 }])).toThrow();
});

test("skips configurations for other suites", () => {
  expect(decodeKeyConfigs(hex(UNKNOWN_KEM + CHACHA_ONLY + EXAMPLE))).toEqual([CONFIG]);
  expect(decodeKeyConfigs(hex(UNKNOWN_KEM))).toEqual([]);
});

test.each([
  ["nothing", ""],
  ["no length prefix", EXAMPLE.slice(4)],
  ["a byte after a good configuration", `${EXAMPLE} 00`],
  ["an empty configuration", `${EXAMPLE} 0000`],
  ["no algorithms", `0025 01 0020 ${PUBLIC_KEY} 0000`],
  ["half an algorithm pair", `002b 01 0020 ${PUBLIC_KEY} 0006 00010001 0001`],
  ["bytes after the algorithms", `002d 01 0020 ${PUBLIC_KEY} 0004 00010001 00010001`],
])("refuses a list with %s", (_, bytes) => {
  expect(() => decodeKeyConfigs(hex(bytes))).toThrow(MalformedError);
});

test("generated keys differ", () => {
  const [first, second] = [generateGatewayKey(7), generateGatewayKey(7)];
  expect(first.privateKey).toHaveLength(32);
  expect(toHex(first.privateKey)).not.toBe(toHex(second.privateKey));
});

test("any bytes are either malformed or a list of 32-byte keys", () => {
  const property = fc.property(fc.oneof(fc.uint8Array(), damaged(hex(UNKNOWN_KEM + EXAMPLE))), (bytes) => {
    try {
      return decodeKeyConfigs(bytes).every(({ publicKey }) => publicKey.length === 32);
    } catch (error) {
      return error instanceof MalformedError;
    }
  });
  fc.assert(property, { numRuns: 3000 });
});
