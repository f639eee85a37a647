// Holds src/ohttp and the built CLI against the Rust `ohttp` and `bhttp` crates, each side as client and as gateway.

import assert from "node:assert/strict";
import { nativeHpke } from "../../src/kernels/native/hpke.js";
import {
  decodeKeyConfigs,
  encodeKeyConfigs,
  generateGatewayKey,
  keyConfigOf,
} from "../../src/protocol/ohttp/key-config.js";
import { portableHpke } from "../../src/protocol/ohttp/portable-hpke.js";
import { createSealer, createUnsealer } from "../../src/protocol/ohttp/sealed-report.js";
import { check, FRAMINGS, JSON_TYPE, type Sealed, TARGET, toBytes, toText } from "./check.js";
import { checkCommands } from "./commands.js";
import { startPeer } from "./peer.js";

/** Either side of each point where a length takes more bytes, an ordinary report and a very long one. */
const REPORT_LENGTHS = [63, 64, 351, 16_383, 16_384, 400_000];

const reportOf = (length: number): Uint8Array => Buffer.from(`{"a":"${"x".repeat(length - 8)}"}`);

const peer = startPeer();

async function starAsClient(): Promise<void> {
  const { keys } = await peer.call<{ keys: string }>({ op: "keygen", keyIds: [200, 3] });
  await check("star reads the peer's list of keys", async () => {
    const keyIds = decodeKeyConfigs(toBytes(keys)).map(({ keyId }) => keyId);
    assert.deepEqual(keyIds, [200, 3]);
  });

  const seal = await createSealer(toBytes(keys), portableHpke);
  for (const framing of FRAMINGS) {
    await check(`star seals, the peer opens and answers ${JSON.stringify(framing)}`, async () => {
      for (const length of REPORT_LENGTHS) {
        const content = toText(reportOf(length));
        const { sealed, openResponse } = await seal(reportOf(length));
        const { request, exchange } = await peer.call<{ request: object; exchange: number }>({
          op: "open-request",
          sealed: toText(sealed),
        });
        const target = { method: "POST", scheme: "https", authority: "star.invalid", path: "/report" };
        assert.deepEqual(request, { ...target, headers: [JSON_TYPE], content, trailers: [] });

        const sent = { status: 429, headers: [["retry-after", "3"]], content, trailers: [["a", "b"]] };
        const answer = await peer.call<Sealed>({ op: "seal-response", exchange, ...sent, ...framing });
        const response = await openResponse(toBytes(answer.sealed));
        assert(response.kind === "response");
        assert.deepEqual({ ...response, content: toText(response.content) }, { kind: "response", ...sent });
      }
    });
  }

  await check("the peer refuses a changed request", async () => {
    const { sealed } = await seal(reportOf(351));
    sealed[100] ^= 1;
    await assert.rejects(peer.call({ op: "open-request", sealed: toText(sealed) }), /peer: /);
  });
}

async function starAsGateway(): Promise<void> {
  const gatewayKeys = [generateGatewayKey(0), generateGatewayKey(255)];
  const keys = toText(encodeKeyConfigs(gatewayKeys.map((key) => keyConfigOf(key, nativeHpke))));
  const open = await createUnsealer(gatewayKeys, nativeHpke);
  const sealWithPeer = (parts: object): Promise<Sealed> =>
    peer.call({ op: "seal-request", keys, ...TARGET, headers: [JSON_TYPE], ...parts });
  const expectStatus = async (exchange: number, answer: Uint8Array, status: number): Promise<void> => {
    const opened = await peer.call({ op: "open-response", exchange, sealed: toText(answer) });
    assert.deepEqual(opened, { response: { status, headers: [], content: "", trailers: [] } });
  };

  for (const framing of FRAMINGS) {
    await check(`the peer seals, star opens and answers ${JSON.stringify(framing)}`, async () => {
      for (const length of REPORT_LENGTHS) {
        const content = toText(reportOf(length));
        const { sealed, exchange } = await sealWithPeer({ content, ...framing });
        const opened = await open(toBytes(sealed));
        assert(opened.kind === "report");
        assert.equal(toText(opened.report), content);
        await expectStatus(exchange, await opened.sealResponse(204), 204);
      }
    });
  }

  await check("the peer reads star's encapsulated refusal", async () => {
    const { sealed, exchange } = await sealWithPeer({ path: "/elsewhere", indeterminate: true });
    const opened = await open(toBytes(sealed));
    assert(opened.kind === "refused");
    await expectStatus(exchange, await opened.sealResponse(opened.status), 404);
  });

  await check("star leaves a request for another gateway unopened", async () => {
    const { sealed } = await sealWithPeer(await peer.call({ op: "keygen", keyIds: [9] }));
    const expected = { kind: "unopened", reason: "unknown key identifier", keyProblem: true };
    assert.deepEqual(await open(toBytes(sealed)), expected);
  });
}

try {
  await starAsClient();
  await starAsGateway();
  await checkCommands(peer);
} finally {
  await peer.close();
}
