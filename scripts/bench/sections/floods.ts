// Each server's peak memory at its default limits, while a thousand connections on loopback send and read nothing.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { nativeHpke } from "../../../src/kernels/native/hpke.js";
import { GATEWAY_KEY_HEADER, MAIL_LIMITS, MAIL_MEDIA_TYPE } from "../../../src/protocol/mail.js";
import { digestOfKey } from "../../../src/protocol/ohttp/key-digest.js";
import { createSealer } from "../../../src/protocol/ohttp/sealed-report.js";
import { type RunningServer, star, startServer } from "../../../src/testing/servers.js";
import { memoryCells, paragraphs, table } from "../markdown.js";
import { type Options, scaled } from "../options.js";
import { peakBytes } from "../usage.js";

const LIMIT_MIB = 256;
const SECONDS = 6;

const head = (line: string, fields = ""): string => `${line} HTTP/1.1\r\nhost:a\r\n${fields}\r\n`;
const filling = (text: string, bytes = 65_000): string => text.repeat(Math.max(1, bytes / text.length));

/** What each connection sends, by name. `bodies` are long ones that the route has to work on. */
function floodsOf(path: string, bodies: Record<string, Uint8Array>): Record<string, Buffer> {
  const post = (fields: string): string =>
    head(`POST ${path}`, `content-type:message/ohttp-req\r\n${fields}\r\n`);
  const whole = (body: Uint8Array): Buffer =>
    Buffer.concat([Buffer.from(post(`content-length:${body.length}`)), body]);
  const byteByByte = filling("1\r\na\r\n");
  return {
    "pipelined requests": Buffer.from(filling(head("GET /health"))),
    "many headers": Buffer.from(filling(head("GET /health", `a:${"b".repeat(70)}\r\n`.repeat(95)))),
    "a body in one-byte chunks": Buffer.from(post("transfer-encoding:chunked") + byteByByte),
    "a body in 32-byte chunks": Buffer.from(
      post("transfer-encoding:chunked") + filling(`20\r\n${"a".repeat(32)}\r\n`),
    ),
    "one-byte chunks, for no route": Buffer.from(
      head("GET /health", "transfer-encoding:chunked\r\n") + byteByByte,
    ),
    "unfinished bodies": whole(Buffer.alloc(128_000)).subarray(0, -1),
    ...Object.fromEntries(Object.entries(bodies).map(([name, body]) => [name, whole(body)])),
  };
}

function mailFloods(gatewayPub: Buffer): Record<string, Buffer> {
  const { bytes } = MAIL_LIMITS;
  const fields = `content-type:${MAIL_MEDIA_TYPE}\r\n${GATEWAY_KEY_HEADER}:${digestOfKey(gatewayPub)}\r\n`;
  const post = head("POST /web/mail/0", `${fields}content-length:${bytes}\r\n`);
  const longest = (text: string): Buffer => Buffer.from(post + filling(text, bytes).padEnd(bytes));
  return {
    "the longest mail, in short lines": longest("a\n"),
    "the longest mail, as one line of brackets": longest("["),
    "unfinished mail": longest("a").subarray(0, -1),
  };
}

async function peakUnder(server: RunningServer, flood: Buffer, connections: number): Promise<number> {
  const sockets = [];
  try {
    while (sockets.length < connections) {
      const socket = connect(Number(new URL(server.url).port), "127.0.0.1").pause();
      sockets.push(socket.on("error", () => {}));
      await once(socket, "connect");
    }
    for (const socket of sockets) socket.write(flood);
    await sleep(1000 * SECONDS);
    for (const socket of sockets) socket.destroy();
    // The server must have got through it all.
    const health = (): Promise<boolean> =>
      fetch(`${server.url}/health`).then(
        ({ ok }) => ok,
        () => false,
      );
    for (let tries = 0; !(await health()); tries++) await sleep(1000, assert.ok(tries < 60));
    return peakBytes(server);
  } finally {
    await server.stop("SIGKILL");
  }
}

export async function floods(options: Options): Promise<string> {
  const { dir } = options;
  await star(dir, "keygen --collection web");
  await star(dir, "ohttp keygen");
  await star(dir, "sample --count 1 -o one");
  const request = JSON.parse(await star(dir, "blind --state state one"));
  const json = (members: object): Buffer => Buffer.from(JSON.stringify({ ...request, ...members }));
  const seal = await createSealer(readFileSync(join(dir, "gateway.pub")), nativeHpke);
  const { sealed } = await seal(Buffer.from(filling("[],", 500_000)));
  const evaluating = floodsOf("/eval", {
    "full batches": json({ blinded: Array(1024).fill(request.blinded[0]) }),
    "requests padded with objects": json({ padding: Array(40_000).fill({}) }),
  });
  const oblivious = floodsOf("/", { "the longest sealed bodies": sealed });
  const gateway = await startServer(dir, "gateway -o behind-relay");
  const rows = [];
  try {
    for (const [command, all] of [
      ["randomness --quota 100000000 -j 2", evaluating],
      ["randomness --mailbox mail --quota 10 -j 2", mailFloods(readFileSync(join(dir, "gateway.pub")))],
      ["gateway --store store --accept star.json", oblivious],
      [`relay --to ${gateway.url}`, oblivious],
    ] as const) {
      for (const [name, flood] of Object.entries(all)) {
        const peak = await peakUnder(await startServer(dir, command), flood, scaled(options, 1000));
        rows.push([command.split(" ")[0], name, ...memoryCells(peak, LIMIT_MIB)]);
      }
    }
  } finally {
    await gateway.stop();
  }
  return paragraphs(
    `${scaled(options, 1000)} connections send at once, and read nothing for ${SECONDS} seconds. The randomness server has two threads.`,
    table(["server", "each connection sends", "peak", "target"], rows),
  );
}
