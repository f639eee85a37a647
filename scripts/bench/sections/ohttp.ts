// The oblivious path: how fast the pipe stages are, and how many bytes one client puts on each hop.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { linesIn, type RunningServer, star, startServer } from "../../../src/testing/servers.js";
import { grouped } from "../../../src/words.js";
import { mailClient } from "../mail.js";
import { paragraphs, table, whole } from "../markdown.js";
import { type Options, scaled } from "../options.js";
import { type Tap, tap } from "../tap.js";

const PAPER_CLIENT_BYTES = 1148;
const AUX_BYTES = [0, 64, 256];

async function stages(dir: string, count: number): Promise<string> {
  const lines = (name: string): string[] => linesIn(readFileSync(join(dir, name), "latin1"));
  async function rates(command: string, check: () => void): Promise<string[]> {
    const perSecond = [];
    for (const jobs of [availableParallelism(), 1]) {
      const start = performance.now();
      await star(dir, `ohttp ${command} -j ${jobs}`);
      perSecond.push(count / ((performance.now() - start) / 1000));
      check();
    }
    return [`\`star ohttp ${command.split(" ")[0]}\``, ...perSecond.map(whole)];
  }

  await star(dir, "ohttp keygen");
  await star(dir, `sample --count ${count} --seed bench -o measurements`);
  await star(dir, "encode --lite --threshold 100 measurements -o reports");
  const reports = lines("reports").sort();
  return paragraphs(
    `Reports a second, over ${grouped(count)} reports from file to file, start-up included:`,
    table(
      ["stage", `all cores (${availableParallelism()})`, "one core"],
      [
        await rates("seal reports -o sealed", () => assert.equal(new Set(lines("sealed")).size, count)),
        await rates("relay --strict sealed -o mixed", () => assert.equal(lines("mixed").length, count)),
        await rates("open --strict mixed -o opened", () => assert.deepEqual(lines("opened").sort(), reports)),
      ],
    ),
  );
}

/** Takes one measurement through all three servers. Gives its report, and each hop's request and response. */
async function oneClient(dir: string, auxBytes: number): Promise<{ report: string; messages: Buffer[] }> {
  const servers: RunningServer[] = [];
  const taps: Tap[] = [];
  async function tapped(command: string): Promise<Tap> {
    servers.push(await startServer(dir, command));
    taps.push(await tap(servers[servers.length - 1]));
    return taps[taps.length - 1];
  }
  try {
    await star(dir, `keygen --force --aux-bytes ${auxBytes}`);
    await star(dir, `sample --count 1 --aux-bytes ${auxBytes} -o one`);
    const randomness = await tapped("randomness --quota none");
    const gateway = await tapped(`gateway -o stored-${auxBytes}`);
    const relay = await tapped(`relay --to ${gateway.url}`);
    await star(dir, `encode --server ${randomness.url} one -o report`);
    await star(dir, "rotate");
    await star(dir, `submit --retries 0 --relay ${relay.url} report`);
    const report = readFileSync(join(dir, "report"), "utf8");
    assert.equal(readFileSync(join(dir, `stored-${auxBytes}`), "utf8"), report);
    return {
      report: report.trim(),
      messages: [randomness, relay, gateway].flatMap((each) => each.messages()),
    };
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
    for (const each of taps) each.close();
  }
}

/** The bodies' bytes, and in brackets all the bytes. */
function sizes(messages: readonly Buffer[]): string {
  const all = messages.reduce((sum, message) => sum + message.length, 0);
  const heads = messages.reduce((sum, message) => sum + message.indexOf("\r\n\r\n") + 4, 0);
  return `${grouped(all - heads)} (${grouped(all)})`;
}

async function hops(dir: string): Promise<string> {
  const clients: Awaited<ReturnType<typeof oneClient>>[] = [];
  for (const auxBytes of AUX_BYTES) clients.push(await oneClient(dir, auxBytes));
  const hop = (name: string, ...indices: number[]): string[] => [
    name,
    ...clients.map(({ messages }) => sizes(indices.map((index) => messages[index]))),
  ];
  return paragraphs(
    `Bytes for one client with one 256-bit measurement: bodies, and in brackets with HTTP/1.1 headers, without TLS. The paper counts ${grouped(PAPER_CLIENT_BYTES)} for a client.`,
    table(
      ["hop", ...AUX_BYTES.map((bytes) => `\`--aux-bytes ${bytes}\``)],
      [
        hop("client to randomness server", 0),
        hop("randomness server to client", 1),
        hop("client to relay", 2),
        hop("relay to gateway", 4),
        hop("gateway to relay", 5),
        hop("relay to client", 3),
        ["the report, unsealed", ...clients.map(({ report }) => grouped(report.length))],
        hop("**sent by the client**", 0, 2),
        hop("**sent and received by the client**", 0, 1, 2, 3),
      ],
    ),
  );
}

async function mailHops(dir: string): Promise<string> {
  const clients: Buffer[][] = [];
  for (const auxBytes of AUX_BYTES) clients.push(await mailClient(join(dir, `mail-${auxBytes}`), auxBytes));
  const hop = (name: string, ...indices: number[]): string[] => [
    name,
    ...clients.map((messages) => sizes(indices.map((index) => messages[index]))),
  ];
  return paragraphs(
    "The same for one `star client flush` to a mailbox:",
    table(
      ["exchange", ...AUX_BYTES.map((bytes) => `\`--aux-bytes ${bytes}\``)],
      [
        hop("fetching `star.json`", 0, 1),
        hop("the randomness", 2, 3),
        hop("posting the sealed report", 4, 5),
        hop("**sent by the client**", 0, 2, 4),
        hop("**sent and received by the client**", 0, 1, 2, 3, 4, 5),
      ],
    ),
  );
}

export async function ohttp(options: Options): Promise<string> {
  const { dir, full } = options;
  return paragraphs(
    await stages(dir, scaled(options, full ? 100_000 : 10_000)),
    await hops(dir),
    await mailHops(dir),
  );
}
