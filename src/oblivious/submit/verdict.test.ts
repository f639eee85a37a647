import { assert, expect, test } from "vitest";
import { KEY_PROBLEM } from "../../protocol/ohttp/encapsulation.js";
import { encodeKeyConfigs, generateGatewayKey, keyConfigOf } from "../../protocol/ohttp/key-config.js";
import { portableHpke } from "../../protocol/ohttp/portable-hpke.js";
import { createSealer, createUnsealer } from "../../protocol/ohttp/sealed-report.js";
import { judgeAnswer } from "./verdict.js";

const key = generateGatewayKey(1);
const seal = await createSealer(encodeKeyConfigs([keyConfigOf(key, portableHpke)]), portableHpke);
const request = await seal(new TextEncoder().encode("{}"));
const unsealed = await (await createUnsealer([key], portableHpke))(request.sealed);

test.each([
  [200, { kind: "acknowledged" }],
  [400, { kind: "refused", status: 400 }],
  [503, { kind: "try-again", status: 503, retryAfterMs: 2000 }],
])("the gateway's sealed %i is %j", async (status, verdict) => {
  assert(unsealed.kind === "report");
  const body = await unsealed.sealResponse(status, [["retry-after", "2"]]);
  const answer = {
    status: 200,
    headers: { "content-type": "Message/OHTTP-res; a=b", "retry-after": "9" },
    body,
  };
  expect(await judgeAnswer(request, answer)).toMatchObject(verdict);
});

test.each([
  [200, "message/ohttp-res", "forged", "try-again", 0],
  [200, null, "", "blocked", 9000],
  [307, null, "", "blocked", 9000],
  [400, "application/json", "{}", "blocked", 9000],
  [400, "application/problem+json", JSON.stringify({ type: KEY_PROBLEM }), "stale-key", 9000],
  [429, null, "", "try-again", 9000],
])("the relay's %i of type %s with %j is %s", async (status, contentType, text, kind, retryAfterMs) => {
  const answer = {
    status,
    headers: { "content-type": contentType, "retry-after": "9" },
    body: new TextEncoder().encode(text),
  };
  expect(await judgeAnswer(request, answer)).toMatchObject({ kind, status, retryAfterMs });
});
