import fc from "fast-check";
import { assert, describe, expect, test, vi } from "vitest";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { damaged, hex, toHex } from "../../testing/wire.js";
import { type ClientExchange, createDecapsulator, createEncapsulator } from "./encapsulation.js";
import type { HpkePrimitives } from "./hpke.js";
import { generateGatewayKey, keyConfigOf } from "./key-config.js";
import { portableHpke } from "./portable-hpke.js";

// RFC 9458 Appendix A.
const KEY = { keyId: 1, privateKey: hex("3c168975674b2fa8e465970b79c8dcf09f1c741626480bd4c6162fc5b6a98e1a") };
const EPHEMERAL_KEY = hex("bc51d5e930bda26589890ac7032f70ad12e4ecb37abb1b65b1256c9c48999c73");
const REQUEST = hex("00034745540568747470730b6578616d706c652e636f6d012f");
const ENC_REQUEST = hex(`
  01002000010001 4b28f881333e7c164ffc499ad9796f877f4e1051ee6d31bad19dec96c208b472
  6374e469135906992e1268c594d2a10c695d858c40a026e7965e7d86b83dd440b2c0185204b4d63525`);
const RESPONSE = hex("0140c8");
const ENC_RESPONSE = hex("c789e7151fcba46158ca84b04464910d 86f9013e404feea014e7be4a441f234f857fbd");

describe.each<[string, HpkePrimitives]>([
  ["portable", portableHpke],
  ["native", nativeHpke],
])("with the %s primitives", async (_, hpke) => {
  const encapsulate = await createEncapsulator(keyConfigOf(KEY, hpke), hpke);
  const decapsulate = await createDecapsulator([generateGatewayKey(0), KEY], hpke);

  function exampleExchange(): Promise<ClientExchange> {
    vi.spyOn(hpke, "generatePrivateKey").mockReturnValueOnce(hpke.importPrivateKey(EPHEMERAL_KEY));
    return encapsulate(REQUEST);
  }

  test("the client reproduces the RFC's example", async () => {
    const exchange = await exampleExchange();
    expect(exchange.encRequest).toEqual(ENC_REQUEST);
    expect(await exchange.decapsulateResponse(ENC_RESPONSE)).toEqual(RESPONSE);
  });

  test("the gateway reproduces the RFC's example, from shared memory that is then reused", async () => {
    const buffer = new Uint8Array(new SharedArrayBuffer(ENC_REQUEST.length));
    buffer.set(ENC_REQUEST);
    const exchange = await decapsulate(buffer);
    buffer.fill(0);
    assert(exchange.kind === "decapsulated");
    expect(exchange.request).toEqual(REQUEST);
    expect(await exchange.encapsulateResponse(RESPONSE, ENC_RESPONSE.subarray(0, 16))).toEqual(ENC_RESPONSE);
  });

  test("each request has its own context, and each response its own nonce", async () => {
    const [first, second] = [await encapsulate(REQUEST), await encapsulate(REQUEST)];
    expect(first.encRequest.subarray(7, 39)).not.toEqual(second.encRequest.subarray(7, 39));

    const exchange = await decapsulate(first.encRequest);
    assert(exchange.kind === "decapsulated");
    const encResponse = await exchange.encapsulateResponse(RESPONSE);
    expect(await exchange.encapsulateResponse(RESPONSE)).not.toEqual(encResponse);
    expect(await first.decapsulateResponse(encResponse)).toEqual(RESPONSE);
    expect(await second.decapsulateResponse(encResponse)).toBeUndefined();
  });

  test.each([
    ["truncated", false, ENC_REQUEST.subarray(0, 54)],
    ["unknown key identifier", true, ENC_REQUEST.with(0, 9)],
    ["unsupported algorithms", true, ENC_REQUEST.with(2, 0x10)],
    ["unsupported algorithms", true, ENC_REQUEST.with(6, 3)],
    ["cannot be decrypted", true, ENC_REQUEST.with(0, 0)],
    ["cannot be decrypted", true, ENC_REQUEST.slice().fill(0, 7, 39)],
  ])("leaves a request unopened: %s", async (reason, keyProblem, bytes) => {
    expect(await decapsulate(bytes)).toEqual({ kind: "unopened", reason, keyProblem });
  });

  test("refuses two keys under one identifier", async () => {
    await expect(createDecapsulator([KEY, generateGatewayKey(1)], hpke)).rejects.toThrow(RangeError);
  });

  test("no changed request opens, and none throws", async () => {
    const property = fc.asyncProperty(fc.oneof(fc.uint8Array(), damaged(ENC_REQUEST)), async (bytes) => {
      fc.pre(toHex(bytes) !== toHex(ENC_REQUEST));
      expect((await decapsulate(bytes)).kind).toBe("unopened");
    });
    await fc.assert(property, { numRuns: 500 });
  });

  test("no changed response opens, and none throws", async () => {
    const exchange = await exampleExchange();
    const property = fc.asyncProperty(fc.oneof(fc.uint8Array(), damaged(ENC_RESPONSE)), async (bytes) => {
      fc.pre(toHex(bytes) !== toHex(ENC_RESPONSE));
      expect(await exchange.decapsulateResponse(bytes)).toBeUndefined();
    });
    await fc.assert(property, { numRuns: 500 });
  });
});
