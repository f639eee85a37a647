import fc from "fast-check";
import { AEAD_AES_128_GCM, CipherSuite, KDF_HKDF_SHA256, KEM_DHKEM_X25519_HKDF_SHA256 } from "hpke";
import { expect, test, vi } from "vitest";
import { HEADER_LENGTH, requestInfo } from "../../protocol/ohttp/encapsulation.js";
import { damaged, hex, toHex } from "../../testing/wire.js";
import { nativeHpke } from "./hpke.js";
import { keySchedule, openBase, sealBase } from "./hpke-batch.js";

test("the key schedule gives the key and the nonce of RFC 9180 A.1.1", () => {
  const skR = nativeHpke.importPrivateKey(
    hex("4612c550263fc8ad58375df3f557aac531d26850903e55a9f23f21d8534e8ac8"),
  );
  const enc = hex("37fda3567bdbd628e88668c3c8d7e97d1d1253b6d4ea6d44c150f741f1bf4431");
  const schedule = keySchedule(skR.pkm, Buffer.from("Ode on a Grecian Urn"));
  const { key, nonce } = schedule(skR.dh(nativeHpke.importPublicKey(enc)), enc);
  expect([key, nonce].map(toHex)).toEqual(["4531685d41d65f03dc48f6b8302c05b0", "56d890e5accaaf011cff4b7d"]);
});

// RFC 9458 Appendix A.
const SK_R = hex("3c168975674b2fa8e465970b79c8dcf09f1c741626480bd4c6162fc5b6a98e1a");
const SK_E = hex("bc51d5e930bda26589890ac7032f70ad12e4ecb37abb1b65b1256c9c48999c73");
const REQUEST = hex("00034745540568747470730b6578616d706c652e636f6d012f");
const MESSAGE = hex(`
  01002000010001 4b28f881333e7c164ffc499ad9796f877f4e1051ee6d31bad19dec96c208b472
  6374e469135906992e1268c594d2a10c695d858c40a026e7965e7d86b83dd440b2c0185204b4d63525`).subarray(
  HEADER_LENGTH,
);
const seal = sealBase(nativeHpke.importPrivateKey(SK_R).pkm, requestInfo(1));
const open = openBase(SK_R, requestInfo(1));

test("seals and opens the example of RFC 9458", () => {
  vi.spyOn(nativeHpke, "generatePrivateKey").mockReturnValueOnce(nativeHpke.importPrivateKey(SK_E));
  expect(toHex(seal(REQUEST))).toBe(toHex(MESSAGE));
  expect(toHex(open(MESSAGE))).toBe(toHex(REQUEST));
});

test("each message has its own ephemeral key", () => {
  expect(seal(REQUEST).subarray(0, 32)).not.toEqual(seal(REQUEST).subarray(0, 32));
});

test("opens what the library seals, and seals what it opens", async () => {
  const stock = new CipherSuite(KEM_DHKEM_X25519_HKDF_SHA256, KDF_HKDF_SHA256, AEAD_AES_128_GCM);
  const bytes = (minLength, maxLength) => fc.uint8Array({ minLength, maxLength, size: "max" });
  const property = fc.asyncProperty(bytes(32, 32), bytes(0, 200), bytes(0, 700), async (ikm, info, pt) => {
    const pair = await stock.DeriveKeyPair(ikm, true);
    const { encapsulatedSecret, ciphertext } = await stock.Seal(pair.publicKey, pt, { info });
    const opener = openBase(await stock.SerializePrivateKey(pair.privateKey), info);
    expect(toHex(opener(Buffer.concat([encapsulatedSecret, ciphertext])))).toBe(toHex(pt));
    const own = new Uint8Array(sealBase(await stock.SerializePublicKey(pair.publicKey), info)(pt));
    expect(await stock.Open(pair, own.slice(0, 32), own.slice(32), { info })).toEqual(pt);
  });
  await fc.assert(property, { numRuns: 50 });
});

test("no changed message opens, nor one with a key of low order, and none throws", () => {
  const property = fc.property(fc.oneof(fc.uint8Array(), damaged(MESSAGE)), (bytes) => {
    fc.pre(toHex(bytes) !== toHex(MESSAGE));
    expect(open(bytes)).toBeUndefined();
  });
  fc.assert(property, { numRuns: 500, examples: [[MESSAGE.slice().fill(0, 0, 32)]] });
});

test("an info that is too long is refused, and not cut", () => {
  expect(() => openBase(SK_R, new Uint8Array(256))).toThrow(RangeError);
});
