// Holds the built CLI against the peer: its pipe stages, its gateway.pub, its servers and `submit`.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { check, FRAMINGS, JSON_TYPE, type Sealed, TARGET, toBytes, toText } from "./check.js";
import type { Peer } from "./peer.js";
import { bytesOf, linesIn, postSealed, type RunningServer, star, startServer } from "./star.js";

interface Round {
  readonly peer: Peer;
  readonly dir: string;
  /** One for each framing. */
  readonly reports: readonly string[];
}

async function openWithPeer(peer: Peer, sealed: string): Promise<{ report: string; exchange: number }> {
  const { request, exchange } = await peer.call<{ request: Record<string, string>; exchange: number }>({
    op: "open-request",
    sealed,
  });
  assert.deepEqual([request.method, request.path, request.headers], ["POST", "/report", [JSON_TYPE]]);
  return { report: Buffer.from(request.content, "base64url").toString(), exchange };
}

async function sealWithPeer({ peer, reports }: Round, keys: Uint8Array): Promise<Sealed[]> {
  const request = { op: "seal-request", keys: toText(keys), ...TARGET, headers: [JSON_TYPE] };
  const all: Sealed[] = [];
  for (const [index, framing] of FRAMINGS.entries()) {
    all.push(await peer.call({ ...request, ...framing, content: toText(Buffer.from(reports[index])) }));
  }
  return all;
}

async function peerAsGateway({ peer, dir, reports }: Round): Promise<void> {
  const { keys } = await peer.call<{ keys: string }>({ op: "keygen", keyIds: [7] });
  writeFileSync(join(dir, "peer.pub"), toBytes(keys));

  await check("the peer opens what star ohttp seal writes", async () => {
    const opened = [];
    for (const line of linesIn(await star(dir, "ohttp seal --gateway peer.pub reports.ndjson"))) {
      opened.push((await openWithPeer(peer, JSON.parse(line).sealed)).report);
    }
    assert.deepEqual(opened, reports);
  });

  await check("star submit reaches the peer through star serve relay, and reads each framing", async () => {
    const received: string[] = [];
    const gateway = createServer(async (request, response) => {
      const { report, exchange } = await openWithPeer(peer, toText(await buffer(request)));
      const framing = FRAMINGS[received.push(report) - 1];
      const { sealed } = await peer.call<Sealed>({ op: "seal-response", exchange, status: 204, ...framing });
      response.writeHead(200, { "content-type": "message/ohttp-res" }).end(toBytes(sealed));
    });
    await once(gateway.listen(0, "127.0.0.1"), "listening");
    let relay: RunningServer | undefined;
    try {
      relay = await startServer(
        dir,
        `relay --to http://127.0.0.1:${(gateway.address() as AddressInfo).port}`,
      );
      await star(
        dir,
        `submit --relay ${relay.url} --gateway peer.pub --retries 0 --concurrency 1 reports.ndjson`,
      );
    } finally {
      await relay?.stop();
      gateway.close();
    }
    assert.deepEqual(received.sort(), reports.toSorted());
  });
}

async function peerAsClient(round: Round): Promise<void> {
  const { peer, dir, reports } = round;
  await star(dir, "ohttp keygen");
  const published = readFileSync(join(dir, "gateway.pub"));

  await check(
    "star ohttp relay and open read what the peer seals to gateway.pub, in each framing",
    async () => {
      const lines = (await sealWithPeer(round, published)).map((each) => `${JSON.stringify(each)}\n`);
      writeFileSync(join(dir, "sealed.ndjson"), lines.join(""));
      await star(dir, "ohttp relay --strict sealed.ndjson -o mixed.ndjson");
      assert.deepEqual(
        linesIn(await star(dir, "ohttp open --strict mixed.ndjson")).sort(),
        reports.toSorted(),
      );
    },
  );

  await check(
    "the peer takes its keys from star serve gateway, and is acknowledged in each framing",
    async () => {
      const gateway = await startServer(dir, "gateway -o stored.ndjson");
      try {
        const keys = await bytesOf(await fetch(`${gateway.url}/.well-known/ohttp-gateway`));
        assert.deepEqual(Buffer.from(keys), published);
        for (const { sealed, exchange } of await sealWithPeer(round, keys)) {
          const answer = toText(await bytesOf(await postSealed(gateway.url, toBytes(sealed))));
          const opened = await peer.call({ op: "open-response", exchange, sealed: answer });
          assert.deepEqual(opened, { response: { status: 200, headers: [], content: "", trailers: [] } });
        }
      } finally {
        await gateway.stop();
      }
      assert.deepEqual(linesIn(readFileSync(join(dir, "stored.ndjson"), "utf8")), reports);
    },
  );
}

export async function checkCommands(peer: Peer): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), "star-interop-"));
  try {
    await star(dir, `sample --count ${FRAMINGS.length} -o measurements.ndjson`);
    await star(dir, "encode --lite --threshold 2 measurements.ndjson -o reports.ndjson");
    const round = { peer, dir, reports: linesIn(readFileSync(join(dir, "reports.ndjson"), "utf8")) };
    await peerAsGateway(round);
    await peerAsClient(round);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
