import fc from "fast-check";
import { AEAD_AES_128_GCM, CipherSuite, KDF_HKDF_SHA256, KEM_DHKEM_X25519_HKDF_SHA256 } from "hpke";
import { expect, test } from "vitest";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { cipherSuite, type HpkePrimitives, sealBase } from "./hpke.js";
import { portableHpke } from "./portable-hpke.js";

const BOTH: HpkePrimitives[] = [portableHpke, nativeHpke];
const stock = new CipherSuite(KEM_DHKEM_X25519_HKDF_SHA256, KDF_HKDF_SHA256, AEAD_AES_128_GCM);

test("the portable suite, the native one and the library's WebCrypto one each open what any seals", async () => {
  const suites = [...BOTH.map(cipherSuite), stock as CipherSuite];
  const seed = fc.uint8Array({ minLength: 32, maxLength: 32 });
  const property = fc.asyncProperty(seed, fc.uint8Array(), fc.uint8Array(), async (ikm, pt, extra) => {
    const options = { info: extra, aad: extra };
    const { privateKey, publicKey } = await stock.DeriveKeyPair(ikm, true);
    const [skm, pkm] = [
      await stock.SerializePrivateKey(privateKey),
      await stock.SerializePublicKey(publicKey),
    ];
    for (const hpke of BOTH) expect(hpke.importPrivateKey(skm).pkm).toEqual(pkm);
    for (const sender of suites) {
      const sent = await sender.Seal(await sender.DeserializePublicKey(pkm), pt, options);
      for (const recipient of suites) {
        const skR = await recipient.DeserializePrivateKey(skm, true);
        expect(await recipient.Open(skR, sent.encapsulatedSecret, sent.ciphertext, options)).toEqual(pt);
      }
    }
  });
  await fc.assert(property, { numRuns: 25 });
});

test.each(BOTH)("the library's own suite opens a message of sealBase (%#)", async (primitives) => {
  const property = fc.asyncProperty(fc.uint8Array(), fc.uint8Array(), async (info, pt) => {
    const { privateKey, publicKey } = await stock.GenerateKeyPair(true);
    const sealed = await sealBase(primitives, await stock.SerializePublicKey(publicKey), info, pt);
    expect(await stock.Open(privateKey, sealed.slice(0, 32), sealed.slice(32), { info })).toEqual(pt);
  });
  await fc.assert(property, { numRuns: 25 });
});

test.each(BOTH)("a shortened tag does not authenticate (%#)", async ({ seal, open }) => {
  const [key, nonce, empty] = [new Uint8Array(16), new Uint8Array(12), new Uint8Array()];
  const tag = await seal(key, nonce, empty, empty);
  expect(await open(key, nonce, empty, tag)).toEqual(empty);
  await expect(open(key, nonce, empty, tag.subarray(0, 12))).rejects.toThrow();
});
