import { assert, expect, test } from "vitest";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { hex } from "../../testing/wire.js";
import { createDecapsulator } from "./encapsulation.js";
import { encodeKeyConfigs, generateGatewayKey, keyConfigOf } from "./key-config.js";
import { portableHpke } from "./portable-hpke.js";
import { MAX_REPORT_BYTES, MAX_SEALED_BYTES } from "./report-message.js";
import { createSealer, createUnsealer } from "./sealed-report.js";

const key = generateGatewayKey(5);
const seal = await createSealer(encodeKeyConfigs([keyConfigOf(key, nativeHpke)]), portableHpke);
const open = await createUnsealer([key], nativeHpke);
const REPORT = new TextEncoder().encode('{"round":"r"}');

test("a report reaches the gateway, and its answer the client", async () => {
  const { sealed, openResponse } = await seal(REPORT);
  const opened = await open(sealed);
  assert(opened.kind === "report");
  expect(opened.report).toEqual(REPORT);
  const answer = await opened.sealResponse(503, [["retry-after", "2"]]);
  expect(await openResponse(answer)).toMatchObject({ status: 503, headers: [["retry-after", "2"]] });
});

test("ordinary reports have one sealed length, and the longest is within the limit", async () => {
  for (const length of [250, 351, 450]) expect((await seal(new Uint8Array(length))).sealed).toHaveLength(636);
  expect((await seal(new Uint8Array(MAX_REPORT_BYTES))).sealed.length).toBeLessThan(MAX_SEALED_BYTES);
});

test("a refusal is encapsulated, and as long as an acceptance", async () => {
  const { sealed, openResponse } = await seal(new Uint8Array());
  const opened = await open(sealed);
  assert(opened.kind === "refused");
  expect(await openResponse(await opened.sealResponse(opened.status))).toMatchObject({ status: 400 });
  expect(await openResponse(await opened.sealResponse(405))).toMatchObject({ headers: [["allow", "POST"]] });
  for (const status of [204, 400, 405]) expect(await opened.sealResponse(status)).toHaveLength(96);
});

test("another gateway cannot open a report", async () => {
  const other = await createUnsealer([generateGatewayKey(5)], nativeHpke);
  expect(await other((await seal(REPORT)).sealed)).toMatchObject({ kind: "unopened", keyProblem: true });
});

test("a forged or malformed answer is an ordinary result", async () => {
  const { sealed, openResponse } = await seal(REPORT);
  expect(await openResponse(new Uint8Array(96))).toEqual({ kind: "invalid", reason: "cannot be decrypted" });
  const exchange = await (await createDecapsulator([key], nativeHpke))(sealed);
  assert(exchange.kind === "decapsulated");
  expect(await openResponse(await exchange.encapsulateResponse(hex("01")))).toEqual({
    kind: "invalid",
    reason: "invalid Binary HTTP: truncated",
  });
});

test.each([
  ["truncated", hex("0029 01")],
  ["none offers X25519", hex("0003 01 7777")],
  ["invalid public key", encodeKeyConfigs([{ keyId: 1, publicKey: new Uint8Array(32) }])],
])("unusable keys are a bad file: %s", async (reason, keys) => {
  for (const hpke of [portableHpke, nativeHpke])
    await expect(createSealer(keys, hpke)).rejects.toMatchObject({
      code: "BAD_FILE",
      message: expect.stringContaining(reason),
    });
});
